"""What a run says about objects on the sky, with every source of error."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import ndtri

from manticore.analysis.radial import constrained_at
from manticore.analysis.statistics.unresolved import OuterFlow, voxel_dispersion
from manticore.analysis.web.probabilities import Web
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
from manticore.survey.redshifts import LOWEST_REDSHIFT, in_cmb_frame, is_heliocentric_frame
from manticore.survey.sky import unit_vectors
from manticore.survey.sky_columns import as_quantity
from manticore.tables.values import as_texts, number
from manticore.velocities.beyond import FlowBeyond
from manticore.velocities.objects import Sightlines, at_objects, cosmological_redshift

MAX_COVARIANCE_OBJECTS = 30_000
LEVELS = {"low95": 0.025, "low68": 0.158655, "high68": 0.841345, "high95": 0.975}
_WEB = Web()

_SAME_PLACE = np.radians(10 / 3600)
_SAME_DISTANCE = 3.0  # Mpc/h, or 300 km/s
_WIDEST_GROUP = 30.0  # Mpc/h


class Ensemble(Protocol):
    """Samples of today's `density` and `velocity`: a run's own, or its resimulations'."""

    @property
    def grid(self) -> Grid:
        """The grid on which the fields lie."""

    def saved(self, most: int | None = None) -> Sequence[Any]:
        """A label for each sample, or for `most` of them, evenly spread."""

    def samples(self, field: str, which: Any = None) -> Iterator[Array]:
        """Yields the "density" contrast or the "velocity" [km/s] of each sample, or of those whose
        labels are in `which`."""

    def mean(self, field: str) -> Array:
        """The mean over the samples of the "density" contrast or the "velocity" [km/s]."""


class _OnDemand(Mapping[str, Array]):
    """Arrays that are too large to make unless they are asked for."""

    def __init__(self, **makers: Callable[[], Array]) -> None:
        self._makers = {name: cache(make) for name, make in makers.items()}

    def __getitem__(self, name: str) -> Array:
        return self._makers[name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


@dataclass(frozen=True)
class Query:
    """The result of `query`. Indexing it with a name gives that entry of `columns`.

    `columns` has one value for each object, and `samples` one for each object and sample.
    Velocities are radial, in km/s, and distances are comoving, in Mpc/h.

    An object with a missing or impossible position has NaN throughout. `depths` are the distances
    [Mpc/h] that were given, or those of the redshifts.
    """

    columns: dict[str, Array]
    samples: Mapping[str, Array]
    outer_flow: OuterFlow | None
    directions: Array
    in_box: Array
    depths: Array

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def covariance(self, groups: ArrayLike | None = None) -> Array:
        """The covariance [km²/s²] of the radial velocities, shape (objects, objects). Its diagonal
        is the square of `velocity_error`.

        Rows within 10″ and 3 Mpc/h of each other are one object, and have a correlation of 1. So do
        those with the same label in `groups`, unless that is blank or negative.
        """
        require_covariance_fits(len(self.in_box))
        rows = _representatives(self.directions, self.depths, groups)
        offsets = np.nan_to_num(self.samples["velocity"] - self["velocity"][:, None])[rows]
        result = offsets @ (offsets.T / offsets.shape[1])
        if self.outer_flow:
            distances, beyond = np.where(self.in_box, self["distance"], 0), ~self.in_box[rows]
            outer = self.outer_flow.covariance(self.directions[rows], distances[rows])
            outer[beyond] = outer[:, beyond] = 0
            result += outer
        error = self["velocity_error"]
        np.copyto(result, error[rows] ** 2, where=rows == rows[:, None])
        result *= error / error[rows]
        result *= (error / error[rows])[:, None]
        return np.asarray(result)


def require_covariance_fits(objects: int) -> None:
    """Refuses the covariance of so many `objects`, if they are too many or it would not fit."""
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
    redshift_frame: str = "cmb",
    samples: int = QUERY_SAMPLES,
    dispersion: float = GALAXY_DISPERSION,
    outer_flow: bool = True,
    resimulations: Ensemble | None = None,
    web: Web | None = _WEB,
) -> Query:
    """The density, radial velocity, distance and place in the cosmic web of objects, with errors.

    The objects lie at ICRS `ra` and `dec` [degrees], and have either an observed redshift `z` or a
    comoving `distance` [Mpc/h].

    Astropy quantities are converted. Masked values, and placeholders such as −99, are missing.

    redshift_frame: "cmb" or "heliocentric".
    samples: the most to use, spread evenly over the chains.
    dispersion: the objects' own motions [km/s], beyond those of the matter within a voxel.
    outer_flow: whether to add the flow from modes larger than the box to the errors, where the
        samples lack it.
    resimulations: to use their fields in place of the run's own.
    web: how to classify the run's own samples, or None to leave those probabilities out.
    """
    require((z is None) != (distance is None), "Give redshifts or distances, but not both.")
    require(0 <= dispersion <= 1000, f"dispersion must be from 0 to 1000 km/s, not {dispersion}.")
    source: Ensemble = resimulations or run
    grid, cosmology = source.grid, run.cosmology
    valid, depth, lines = _sightlines(ra, dec, z, distance, cosmology, redshift_frame)
    which = source.saved(samples)
    require(len(which) >= 2, f"Errors need at least 2 samples, but there are {len(which)} to use.")

    directions = lines.directions
    in_box = valid & grid.contains(directions * lines.coefficients[:, :1])

    fields = zip(source.samples("density", which), source.samples("velocity", which), strict=True)
    # A run without redshift space has put the galaxies' structures at their redshift distances.
    in_fields = [1, 1, 1] if run.settings["rsd"] else [1, 0, 0]
    inside = Sightlines(directions[in_box], lines.coefficients[in_box] * in_fields)
    found = at_objects(fields, grid, inside, dispersion, len(which))
    is_periodic, lacking = bool(resimulations) or run.is_periodic, OuterFlow(cosmology, grid.box)
    flow = lacking if outer_flow and is_periodic else None
    extra = flow.deviation if flow else 0.0
    beyond = FlowBeyond.nowhere(len(valid), len(which))
    if not is_periodic:
        distances = np.where(valid, lines.coefficients[:, 0], np.nan)
        beyond = FlowBeyond.of(run, which, directions, distances)

    def placed(within: Array, elsewhere: float = 0.0, around: Array | None = None) -> Array:
        values = np.full((len(valid), *within.shape[1:]), elsewhere, float)
        values[in_box], values[~valid] = within, np.nan
        values[beyond.reached] = elsewhere if around is None else around
        return values

    densities, velocities, around = found.density, found.velocity, beyond.velocities
    density_variance, anywhere = _variances_anywhere(source, dispersion, not is_periodic)
    anywhere += lacking.deviation**2 if flow or not is_periodic else 0
    velocity = placed(velocities.mean(axis=1, dtype=np.float64), 0, around.mean(axis=1))
    variance_around = around.var(axis=1) + max(anywhere - beyond.variance, dispersion**2)
    error = np.sqrt(placed(found.velocity_variance() + extra**2, anywhere, variance_around))
    columns = {
        "density": placed(densities.mean(axis=1, dtype=np.float64)),
        "density_error": np.sqrt(placed(found.density_variance, density_variance)),
        "velocity": velocity,
        "velocity_error": error,
    }
    quantiles = found.velocity_quantiles(list(LEVELS.values()), extra)
    del found  # its chances are large
    for (name, level), values in zip(LEVELS.items(), quantiles, strict=True):
        columns[f"velocity_{name}"] = limit = velocity + ndtri(level) * error
        limit[in_box] = values

    exact = np.where(valid, cosmology.redshift(depth), np.nan) if z is None else None

    def redshifts() -> Iterator[Array]:
        for each, outside in zip(velocities.T, around.T, strict=True):
            yield cosmological_redshift(depth, placed(each, 0, outside)) if exact is None else exact

    columns["z_cosmological"] = np.asarray(sum(redshifts()) / len(which))
    columns["z_cosmological_error"] = error * (0 if z is None else (1 + depth) / SPEED_OF_LIGHT)
    columns["distance"] = lines.distances(velocity)
    columns["distance_error"] = error * abs(lines.coefficients[:, 1])

    positions = inside.positions(velocity[in_box])
    columns["constrained"] = in_box.copy()
    columns["constrained"][in_box] = constrained_at(run, positions)
    if web:
        places = repeat(positions) if resimulations else map(inside.positions, velocities.T)
        chances = web.at(run, run.saved(samples), places)
        columns |= {name: placed(values, np.nan) for name, values in chances.items()}
    each_sample = _OnDemand(
        density=partial(placed, densities),
        velocity=partial(placed, velocities, 0.0, around),
        z_cosmological=lambda: np.column_stack(list(redshifts())),
    )
    depths = np.where(valid, lines.coefficients[:, 0], np.nan)
    return Query(columns, each_sample, flow, directions, in_box, depths)


def _sightlines(
    ra: ArrayLike,
    dec: ArrayLike,
    z: ArrayLike | None,
    distance: ArrayLike | None,
    cosmology: Cosmology,
    frame: str,
) -> tuple[Array, Array, Sightlines]:
    """Which positions are possible, and their redshifts or distances. The others are put at 0."""
    columns = {"ra": ra, "dec": dec, "z": z, "distance": distance}
    given = [
        np.atleast_1d(as_quantity(k, x, cosmology.h)) for k, x in columns.items() if x is not None
    ]
    shapes = {x.shape for x in given}
    require(shapes == {(given[0].size,)}, "The columns must be equally long lists.")
    require_sky(given[1], None if z is None else given[2])
    if is_heliocentric_frame(frame):
        require(z is not None, "A redshift frame is for redshifts, not for distances.")
        given[2] = in_cmb_frame(*given)
    farthest = cosmology.comoving_distance(MAX_REDSHIFT)
    lowest, highest = (0, farthest) if z is None else (LOWEST_REDSHIFT, MAX_REDSHIFT)
    valid = (abs(given[0]) <= 360) & np.isfinite(given[1])
    valid &= (given[2] >= lowest) & (given[2] <= highest)
    longitude, latitude, depth = (np.where(valid, x, 0) for x in given)
    directions = unit_vectors(longitude, latitude)
    if z is None:
        return valid, depth, Sightlines.at_distances(directions, depth)
    return valid, depth, Sightlines.at_redshifts(directions, depth, cosmology)


def _variances_anywhere(
    source: Ensemble, dispersion: float, has_drift: bool
) -> tuple[float, float]:
    """The variances of the density and of an object's velocity, where the run knows nothing. The
    latter lacks the flow of the box as a whole."""
    contrast, velocity = next(source.samples("density")), next(source.samples("velocity"))
    velocity = velocity - velocity.mean(axis=(1, 2, 3), keepdims=True) * has_drift
    mass = np.maximum(1 + contrast, 0)
    squared = (velocity**2).mean(axis=0) + voxel_dispersion(mass, source.grid.spacing) ** 2
    return float(contrast.var()), float(np.average(squared, weights=mass)) + dispersion**2


def _representatives(directions: Array, distances: Array, groups: Any = None) -> Array:
    """For each row, the index of the one that stands for all that share its velocity: that in the
    middle, by distance. A row whose distance [Mpc/h] is NaN stands alone.

    groups: a label for each row. It names no group if it is blank or negative, or if it is 0 and
        the rows that have it lie far apart.
    """
    count, rows = len(distances), np.flatnonzero(np.isfinite(distances))
    points = np.column_stack([directions / _SAME_PLACE, distances / _SAME_DISTANCE])[rows]
    places, first, place = np.unique(points, axis=0, return_index=True, return_inverse=True)
    near = KDTree(places).query_pairs(1, output_type="ndarray")
    links = [np.array([rows, rows[first][place.ravel()]]), rows[first][near].T]
    if groups is not None:
        require(np.shape(groups) == (count,), "There must be one group for each object.")
        labels = np.array(list(map(_label, as_texts(_with_mask(groups)))))[rows]
        zeros = (directions * distances[:, None])[rows[labels == "0"]]
        if len(zeros) and np.ptp(zeros, axis=0).max() > _WIDEST_GROUP:
            labels[labels == "0"] = ""
        members = rows[labels != ""]
        _, first, group = np.unique(labels[labels != ""], return_index=True, return_inverse=True)
        links.append(np.array([members, members[first][group]]))
    pairs = np.hstack(links)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
    family = connected_components(graph, directed=False)[1]
    sizes = np.bincount(family)
    return np.asarray(
        np.lexsort((distances, family))[(sizes.cumsum() - sizes + sizes // 2)[family]]
    )


def _with_mask(groups: Any) -> Any:
    return groups if isinstance(groups, np.ndarray) else np.array(list(groups), object)


def _label(text: str) -> str:
    try:
        value = number(text)
    except ValueError:
        return "" if text == "<NA>" else text.strip()
    return text.strip() if value > 0 else "0" if value == 0 else ""
