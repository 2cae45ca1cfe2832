"""The velocity evidence of a run, beside that of linear theory from the same galaxies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from manticore.analysis.radial import constrained_radius
from manticore.arrays import Array
from manticore.defaults import EVIDENCE_SAMPLES
from manticore.errors import require
from manticore.parallel import ALONE, Ranks
from manticore.runs import Run
from manticore.survey.sky import angles
from manticore.tables.quantities import as_numbers
from manticore.velocities.evidence import (
    MARGIN,
    Fit,
    GriddedField,
    Prediction,
    VelocityTest,
    marginal_over_fields,
)
from manticore.velocities.linear_flow import SMOOTHING, LinearFlow
from manticore.velocities.querying import Ensemble, query
from manticore.velocities.tracers import Tracers

CONTROL = "zero-velocity control"
_OWN_MODELS = ("posterior", "posterior mean field", "linear theory", CONTROL, "no field")


@dataclass(frozen=True)
class EvidenceComparison:
    """The evidences that one catalogue of distances gives several models of the velocity field.

    tracers, max_distance: how many were used, and their limit [Mpc/h].
    left_out: how many rows were not, by cause.
    given: see `VelocityTest`. With "indicator", the fits of fields that were made from the
        tracers' own redshifts are scores, and not evidences.
    smoothing: that of linear theory [Mpc/h].
    fits: by model. That of the "posterior" is the marginal over its samples, mean_s Π_i L_is.
    samples: each sample's own fit.
    over_fields: the posterior's log-evidence.
    score_by_tracer: ln Π_i mean_s L_is, which is not an evidence.
    """

    tracers: int
    left_out: dict[str, int]
    max_distance: float
    given: str
    smoothing: float
    fits: dict[str, Fit]
    samples: list[Fit]
    over_fields: float
    score_by_tracer: float


def velocity_evidence(
    run: Run,
    tracers: Tracers,
    *,
    max_distance: float | None = None,
    given: str = "redshift",
    samples: int = EVIDENCE_SAMPLES,
    fields: Mapping[str, GriddedField] | None = None,
    predicted: Mapping[str, ArrayLike] | None = None,
    resimulations: Ensemble | None = None,
    ranks: Ranks = ALONE,
) -> EvidenceComparison:
    """Tests a run's velocities on distance `tracers`, beside linear theory and two controls.

    Every model is fitted in the same `VelocityTest`. At most `samples` samples are used.

    max_distance: in Mpc/h; by default the run's constrained radius.
    given: see `VelocityTest`.
    fields: other fields to test, by name.
    predicted: other models' radial velocities [km/s], one for each row of the tracers' table. They
        are compared with those of `query`, in the same form. A row that lacks one is left out.
    resimulations: to test their fields in place of the run's own.
    ranks: they share the samples.
    """
    require(
        not set(_OWN_MODELS) & set(fields or {}),
        f"These names are taken: {', '.join(_OWN_MODELS)}.",
    )
    velocities = {name: as_numbers(v, "km/s", name) for name, v in (predicted or {}).items()}
    for name, values in velocities.items():
        require(
            values.ndim == 1 and (tracers.rows < len(values)).all(),
            f"{name} must have one velocity for each row of the tracers' table.",
        )
        tracers = tracers.without(~np.isfinite(values[tracers.rows]), f"with no {name}")

    source: Ensemble = resimulations or run
    which, grid = ranks.on_root(lambda: source.saved(samples)), run.grid
    mean = GriddedField(source.grid, source.mean("density"), source.mean("velocity"))
    if max_distance is None:
        radius = constrained_radius(run)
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
    if velocities:
        others |= _at_tracers(run, source, test, velocities)

    def predict(index: object) -> Prediction:
        density, velocity = (next(source.samples(x, [index])) for x in ("density", "velocity"))
        return test.along_sightlines(GriddedField(source.grid, density, velocity))

    predictions = ranks.map(predict, which)
    each = ranks.map(test.fit, predictions)

    flow = LinearFlow(run.read("survey/positions"), run.read("survey/uniform_counts"), grid)
    posterior = marginal_over_fields(each)
    own = (
        posterior,
        test.fit(test.along_sightlines(mean)),
        test.fit(test.along_sightlines(flow.field()), fit_beta=True),
        test.fit(test.along_sightlines(flow.control())),
        test.fit(test.at_tracers(np.zeros(len(test.tracers)))),
    )
    return EvidenceComparison(
        tracers=len(test.tracers),
        left_out=dict(test.tracers.left_out),
        max_distance=test.max_distance,
        given=given,
        smoothing=SMOOTHING,
        fits=dict(zip(_OWN_MODELS, own, strict=True)) | others,
        samples=each,
        over_fields=posterior.log_evidence,
        score_by_tracer=test.score_by_tracer(predictions),
    )


def _at_tracers(
    run: Run, source: Ensemble, test: VelocityTest, predicted: Mapping[str, Array]
) -> dict[str, Fit]:
    velocities = {name: values[test.tracers.rows] for name, values in predicted.items()}
    sky = angles(test.tracers.directions)
    queried = query(run, *sky, test.tracers.z, resimulations=source, web=None)
    velocities["query"] = queried["velocity"]
    return {
        f"{name}, at each tracer": test.fit(test.at_tracers(v)) for name, v in velocities.items()
    }
