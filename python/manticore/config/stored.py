"""What a run that is being resumed decides for itself, where its config leaves that open."""

import tomllib

import numpy as np

from manticore.config.loading import config_values, validated
from manticore.config.schema import Config
from manticore.cosmology import Cosmology
from manticore.cosmology.spectra import SOLVERS
from manticore.errors import require
from manticore.runs import Run

_TOLERANCES = ("max_empty_fraction", "max_outside_fraction", "max_repeated_fraction")


def as_stored(config: Config, run: Run) -> Config:
    """With the run's epoch and footprints. Its survey was checked once, when it began."""
    values = config_values(config)
    survey, stored = values["survey"], tomllib.loads(run.config).get("survey", {})
    survey |= dict.fromkeys(_TOLERANCES, 1.0)
    if not run.is_ares:
        values["forward"].setdefault("scale_factor", run.settings["scale_factor"])
    skies = ([x.get("distance_bins", {}), *x.get("flux_bins", ())] for x in (survey, stored))
    for ours, theirs in zip(*skies, strict=False):
        if "randoms" in ours and "trace_edges" not in theirs.get("randoms", ["trace_edges"]):
            ours["randoms"]["trace_edges"] = False  # that run also ignored their weights
            ours["randoms"]["columns"].pop("weight", None)
    return validated(values)


def require_same_spectrum(cosmology: Cosmology, run: Run) -> None:
    """Settings know a table by its hash, but a run may have read the same bytes in other units."""
    digest = cosmology.describe()["spectrum"]
    if digest in SOLVERS or digest != run.settings["cosmology"]["spectrum"]:
        return
    k = run.grid.fundamental * np.arange(1, run.grid.n // 2 + 1)
    ratios = cosmology.linear_power(k) / run.cosmology.linear_power(k)
    is_rescaled = cosmology.describe() != run.settings["cosmology"]  # which is refused by name
    require(
        is_rescaled or np.allclose(ratios, 1, rtol=1e-3),
        f"The run in {run.directory} read {cosmology.spectrum} as k [h/Mpc] and P [(Mpc/h)³] "
        "today, against the table's own headings. Start a new run in another directory.",
    )
