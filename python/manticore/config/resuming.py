"""What a run keeps when it is resumed, though its preset or a default has since changed."""

from __future__ import annotations

import re
import sys
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from manticore.config.derived import derived_defaults
from manticore.config.laws import PAPER_BIAS, PAPER_LIKELIHOOD, is_pooled
from manticore.config.loading import config_values, load_config, validated
from manticore.config.schema import Config
from manticore.cosmology import Cosmology
from manticore.cosmology.spectra import SOLVERS
from manticore.errors import InputError, require
from manticore.presets import PRESETS, RELATIVES
from manticore.runs import Run, files
from manticore.runs.directory import leaves

# These may change when a run is resumed, so they are never taken from the run.
_FREE = ("device", "parallel", "forward.memory_gib", "sampler.samples", "sampler.target_ess")
_TOLERANCES = ("max_empty_fraction", "max_outside_fraction", "max_repeated_fraction")


def config_for_run(
    source: str | Path, directory: str | Path, changes: Sequence[str] = ()
) -> Config:
    """As `load_config`, unless `source` is a preset whose run is already in `directory`. Then the
    `changes` apply to the config that the run stored."""
    config, directory = load_config(source, changes), Path(directory)
    if Path(source).is_file() or not files.header_path(directory).is_file():
        return config
    if not (text := Run(directory).config):
        return config

    def difference(preset: str) -> list[str]:
        now = config_values(load_config(preset, changes))
        return _differing(now, _resumed(text, now, changes))

    if not (kept := difference(str(source))):
        return config
    # A run does not record its preset. It is of the one that it is most like, on the same data.
    if "survey.catalogue" in kept:
        return config
    nearest = min(len(kept), len(difference(RELATIVES.get(str(source), str(source)))))
    for other in PRESETS.keys() - {RELATIVES.get(str(source))}:
        with suppress(InputError):
            if len(difference(other)) < nearest:
                return config
    print(
        f"The run keeps its own {', '.join(kept)}, where the preset {source} differs.",
        file=sys.stderr,
    )
    return validated(_resumed(text, config_values(config), changes))


def as_stored(config: Config, run: Run) -> Config:
    """With the run's epoch, footprints and kind of galaxy model. Its survey was checked once, when
    it began."""
    values = config_values(config)
    survey, stored = values["survey"], tomllib.loads(run.config).get("survey", {})
    survey |= dict.fromkeys(_TOLERANCES, 1.0)
    if run.has_initial_conditions:
        values["forward"].setdefault("scale_factor", run.settings["scale_factor"])
    if "likelihood" in run.settings and is_pooled(config):
        values["galaxies"] |= {"bias": PAPER_BIAS, "likelihood": PAPER_LIKELIHOOD}
        # The default length comes with a target, so a length without one is the user's own.
        has_length = config.sampler.target_ess is None
        for section, defaults in derived_defaults(config, has_length).items():
            for key in (key for key in defaults if values[section].get(key) == defaults[key]):
                _copy(tomllib.loads(run.config), values, [section, key])
    if is_pooled(config) and "thin" not in config.sampler.model_fields_set:
        values["sampler"]["thin"] = run.plan.thin  # its default depends on `samples`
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


def _resumed(stored: str, now: dict[str, Any], changes: Sequence[str]) -> dict[str, Any]:
    values = tomllib.loads(stored)
    for key in (*_FREE, *(change.partition("=")[0].strip() for change in changes)):
        _copy(now, values, key.split("."))
    return config_values(validated(values))


def _copy(source: Any, target: Any, keys: list[str]) -> None:
    """The entry that `keys` lead to, or its absence."""
    key = int(keys[0]) if isinstance(source, list) else keys[0]
    ours, theirs = (dict(enumerate(x)) if isinstance(x, list) else x for x in (source, target))
    if keys[1:] and key in ours and key in theirs:
        _copy(source[key], target[key], keys[1:])
    elif isinstance(target, list):
        target[:] = source
    elif key in source:
        target[key] = source[key]
    else:
        target.pop(key, None)


def _differing(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    """The dotted keys, with a list named once."""
    one, other = dict(leaves(first)), dict(leaves(second))
    keys = (key for key in one | other if one.get(key) != other.get(key))
    return list(dict.fromkeys(re.split(r"\.\d+(?:\.|$)", key)[0] for key in keys))
