"""The velocity evidence of a run, beside that of linear theory from the same galaxies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from manticore.analysis.evidence import (
    MARGIN,
    Fit,
    GriddedField,
    Prediction,
    VelocityTest,
    marginal_over_fields,
)
from manticore.analysis.linear_flow import LinearFlow
from manticore.analysis.querying import Ensemble, query
from manticore.analysis.radial import constrained_radius
from manticore.analysis.tracers import Tracers
from manticore.defaults import EVIDENCE_SAMPLES
from manticore.errors import require
from manticore.parallel import ALONE, Ranks
from manticore.runs import Run
from manticore.survey.sky import angles

SMOOTHINGS = (2.0, 3.0, 4.0, 5.5, 7.5, 10.0, 14.0)  # Mpc/h


@dataclass(frozen=True)
class Comparison:
    """tracers, max_distance: how many were used, and their limit [Mpc/h].
    fits: by model. "posterior" is Π_i mean_s L_is, and "linear theory" has the best `smoothing`
        [Mpc/h].
    samples: each sample's own fit.
    over_fields: ln mean_s Π_i L_is.
    by_smoothing: the log-evidence of linear theory at each smoothing.
    """

    tracers: int
    max_distance: float
    smoothing: float
    fits: dict[str, Fit]
    samples: list[Fit]
    over_fields: float
    by_smoothing: dict[float, float]


def velocity_evidence(
    run: Run,
    tracers: Tracers,
    *,
    max_distance: float | None = None,
    given: str = "indicator",
    samples: int = EVIDENCE_SAMPLES,
    fields: Mapping[str, GriddedField] | None = None,
    predicted: Mapping[str, ArrayLike] | None = None,
    resimulations: Ensemble | None = None,
    ranks: Ranks = ALONE,
) -> Comparison:
    """max_distance: in Mpc/h; by default the run's constrained radius.
    given: see `VelocityTest`.
    fields: other fields to test, by name.
    predicted: other models' radial velocities [km/s], one for each row of the tracers' table. They
        are compared with those of `query`, in the same form.
    resimulations: to test their fields in place of the run's own.
    ranks: they share the samples and the smoothings.
    """
    source: Ensemble = resimulations or run
    which, grid = ranks.on_root(lambda: source.saved(samples)), run.grid
    mean = GriddedField(source.grid, source.mean("density"), source.mean("velocity"))
    if max_distance is None:
        radius = constrained_radius(run.mean("density"), run.std("density"), grid)
        require(
            radius, "The run's signal-to-noise ratio is below 1 at every radius. Give max_distance."
        )
        max_distance = min(radius, grid.box - grid.reach - MARGIN)
        require(max_distance > 0, "The evidence needs a box that reaches all around the observer.")
    test = VelocityTest(tracers, run.cosmology, max_distance, given)
    test.require_memory(len(which))

    others = {
        name: test.fit(test.along_sightlines(field)) for name, field in (fields or {}).items()
    }
    if predicted:
        others |= _at_tracers(run, source, test, predicted)

    def predict(index: object) -> Prediction:
        density, velocity = (next(source.samples(x, [index])) for x in ("density", "velocity"))
        return test.along_sightlines(GriddedField(source.grid, density, velocity))

    predictions = ranks.map(predict, which)
    each = ranks.map(test.fit, predictions)

    flow = LinearFlow(run.read("survey/positions"), run.read("survey/uniform_counts"), grid)
    linear_fits = ranks.map(
        lambda s: test.fit(test.along_sightlines(flow.field(s)), fit_beta=True), SMOOTHINGS
    )
    linear = dict(zip(SMOOTHINGS, linear_fits, strict=True))
    smoothing = max(linear, key=lambda s: linear[s].log_evidence)
    fits = {
        "posterior": test.fit(*predictions),
        "posterior mean field": test.fit(test.along_sightlines(mean)),
        "linear theory": linear[smoothing],
        "no field": test.fit(test.at_tracers([0.0] * len(test.tracers))),
    }
    require(not fits.keys() & others.keys(), f"These names are taken: {', '.join(fits)}.")
    return Comparison(
        len(test.tracers),
        max_distance,
        smoothing,
        fits | others,
        each,
        marginal_over_fields(each),
        {s: fit.log_evidence for s, fit in linear.items()},
    )


def _at_tracers(
    run: Run, source: Ensemble, test: VelocityTest, predicted: Mapping[str, ArrayLike]
) -> dict[str, Fit]:
    velocities = {name: np.asarray(values)[test.tracers.rows] for name, values in predicted.items()}
    sky = angles(test.tracers.directions)
    queried = query(run, *sky, test.tracers.z, resimulations=source, web=None)
    velocities["query"] = queried["velocity"]
    return {
        f"{name}, at each tracer": test.fit(test.at_tracers(v)) for name, v in velocities.items()
    }
