"""What a run says about objects on the sky, with every source of error."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from manticore.analysis.objects import BLUEST, Sightlines, at_objects, cosmological_redshift
from manticore.analysis.radial import is_constrained
from manticore.analysis.unresolved import OuterFlow, voxel_dispersion
from manticore.analysis.web import Web
from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.defaults import GALAXY_DISPERSION, QUERY_SAMPLES
from manticore.errors import require
from manticore.grid import Grid
from manticore.machine import require_memory
from manticore.runs import Run
from manticore.survey.catalogue import require_sky
from manticore.survey.sky import unit_vectors

MAX_COVARIANCE_OBJECTS = 30_000
LEVELS = {"low95": 0.025, "low68": 0.158655, "high68": 0.841345, "high95": 0.975}
_WEB = Web()


class Ensemble(Protocol):
    """Samples of today's `density` and `velocity`: a run's own, or its resimulations'."""

    @property
    def grid(self) -> Grid: ...
    def saved(self, most: int | None = None) -> Sequence[Any]: ...
    def samples(self, field: str, which: Any = None) -> Iterator[Array]: ...
    def mean(self, field: str) -> Array: ...


@dataclass(frozen=True)
class Query:
    """`columns` has one value for each object, and `samples` one for each object and sample.

    An object with a missing or impossible position has NaN throughout.
    """

    columns: dict[str, Array]
    samples: dict[str, Array]
    outer_flow: OuterFlow | None
    directions: Array
    in_box: Array

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def covariance(self) -> Array:
        """Of the radial velocities [km²/s²]. Its diagonal is the square of `velocity_error`."""
        require_covariance_fits(len(self.in_box))
        offsets = np.nan_to_num(self.samples["velocity"] - self["velocity"][:, None])
        result = offsets @ (offsets.T / offsets.shape[1])
        if self.outer_flow:
            distances = np.where(self.in_box, self["distance"], 0)
            outer = self.outer_flow.covariance(self.directions, distances)
            outer[~self.in_box] = outer[:, ~self.in_box] = 0
            result += outer
        missing = np.isnan(self["velocity"])
        result[missing] = result[:, missing] = np.nan
        np.fill_diagonal(result, self["velocity_error"] ** 2)
        return np.asarray(result)


def require_covariance_fits(objects: int) -> None:
    require(
        objects <= MAX_COVARIANCE_OBJECTS,
        f"A covariance can have up to {MAX_COVARIANCE_OBJECTS:,} objects, not {objects:,}.",
    )
    require_memory(24 * objects**2, "The covariance", advice="Use fewer objects.")


def query(
    run: Run,
    ra: ArrayLike,
    dec: ArrayLike,
    z: ArrayLike | None = None,
    *,
    distance: ArrayLike | None = None,
    samples: int = QUERY_SAMPLES,
    dispersion: float = GALAXY_DISPERSION,
    outer_flow: bool = True,
    resimulations: Ensemble | None = None,
    web: Web | None = _WEB,
) -> Query:
    """At ICRS `ra` and `dec` [degrees], and a CMB-frame redshift or a comoving `distance` [Mpc/h].

    samples: the most to use, spread evenly over the chains.
    dispersion: the objects' own motions [km/s], beyond those of the matter within a voxel.
    outer_flow: whether errors include the flow from modes larger than the box.
    resimulations: to use their fields in place of the run's own.
    web: how to classify the run's own samples, or None to leave those probabilities out.
    """
    require((z is None) != (distance is None), "Give redshifts or distances, but not both.")
    require(0 <= dispersion <= 1000, f"dispersion must be from 0 to 1000 km/s, not {dispersion}.")
    source: Ensemble = resimulations or run
    grid, cosmology = source.grid, run.cosmology
    valid, depth, lines = _sightlines(ra, dec, z, distance, cosmology)
    which = source.saved(samples)
    require(len(which) >= 2, f"Errors need at least 2 samples, but there are {len(which)} to use.")

    directions = lines.directions
    in_box = valid & grid.contains(directions * lines.coefficients[:, :1])

    fields = zip(source.samples("density", which), source.samples("velocity", which), strict=True)
    # A run without redshift space has put the galaxies' structures at their redshift distances.
    in_fields = lines.coefficients * (1 if run.settings["rsd"] else [1, 0, 0])
    inside = Sightlines(directions[in_box], in_fields[in_box])
    found = at_objects(fields, grid, inside, dispersion)
    flow = OuterFlow(cosmology, grid.box) if outer_flow else None
    extra = flow.deviation if flow else 0.0

    def placed(within: Array, beyond: float) -> Array:
        values = np.full((len(valid), *within.shape[1:]), beyond)
        values[in_box], values[~valid] = within, np.nan
        return values

    each = {"density": placed(found.density, 0.0), "velocity": placed(found.velocity, 0.0)}
    density_variance, velocity_variance = _variances_anywhere(source, dispersion)
    velocity = each["velocity"].mean(axis=1)
    error = np.sqrt(placed(found.velocity_variance(), velocity_variance) + extra**2)
    columns = {
        "density": each["density"].mean(axis=1),
        "density_error": np.sqrt(placed(found.density_variance, density_variance)),
        "velocity": velocity,
        "velocity_error": error,
    }
    quantiles = found.velocity_quantiles(list(LEVELS.values()), extra)
    anywhere = np.sqrt(velocity_variance + extra**2)
    for (name, level), values in zip(LEVELS.items(), quantiles, strict=True):
        columns[f"velocity_{name}"] = placed(values, ndtri(level) * anywhere)

    if z is None:
        exact = np.where(valid, cosmology.redshift(depth), np.nan)
        each["z_cosmological"] = np.broadcast_to(exact[:, None], each["velocity"].shape)
    else:
        each["z_cosmological"] = cosmological_redshift(depth[:, None], each["velocity"])
    columns["z_cosmological"] = each["z_cosmological"].mean(axis=1)
    columns["z_cosmological_error"] = error * (0 if z is None else (1 + depth) / SPEED_OF_LIGHT)
    columns["distance"] = lines.distances(velocity)
    columns["distance_error"] = error * abs(lines.coefficients[:, 1])

    mean, std = run.mean("density"), run.std("density")
    positions = inside.positions(velocity[in_box])
    columns["constrained"] = in_box.copy()
    columns["constrained"][in_box] = is_constrained(mean, std, run.grid, positions)
    if web:
        places = repeat(positions) if resimulations else map(inside.positions, found.velocity.T)
        chances = web.at(run, run.saved(samples), places)
        columns |= {name: placed(values, np.nan) for name, values in chances.items()}
    return Query(columns, each, flow, directions, in_box)


def _sightlines(
    ra: ArrayLike,
    dec: ArrayLike,
    z: ArrayLike | None,
    distance: ArrayLike | None,
    cosmology: Cosmology,
) -> tuple[Array, Array, Sightlines]:
    """Which positions are possible, and their redshifts or distances. The others are put at 0."""
    given = [np.atleast_1d(np.asarray(x, float)) for x in (ra, dec, distance if z is None else z)]
    shapes = {x.shape for x in given}
    require(shapes == {(given[0].size,)}, "The columns must be equally long lists.")
    require_sky(given[1], None if z is None else given[2])
    farthest = cosmology.comoving_distance(MAX_REDSHIFT)
    lowest, highest = (0, farthest) if z is None else (BLUEST, MAX_REDSHIFT)
    valid = (abs(given[0]) <= 360) & np.isfinite(given[1])
    valid &= (given[2] >= lowest) & (given[2] <= highest)
    longitude, latitude, depth = (np.where(valid, x, 0) for x in given)
    directions = unit_vectors(longitude, latitude)
    if z is None:
        return valid, depth, Sightlines.at_distances(directions, depth)
    return valid, depth, Sightlines.at_redshifts(directions, depth, cosmology)


def _variances_anywhere(source: Ensemble, dispersion: float) -> tuple[float, float]:
    """Of the density and of an object's velocity, at a place about which the run knows nothing."""
    contrast, velocity = next(source.samples("density")), next(source.samples("velocity"))
    mass = np.maximum(1 + contrast, 0)
    squared = (velocity**2).mean(axis=0) + voxel_dispersion(mass, source.grid.spacing) ** 2
    return float(contrast.var()), float(np.average(squared, weights=mass)) + dispersion**2
