"""The posterior of the density and the peculiar velocity at given objects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import ndtr

from manticore.analysis.statistics.unresolved import voxel_dispersion
from manticore.arrays import Array
from manticore.compiled import core
from manticore.cosmology import Cosmology
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.grid import Grid
from manticore.machine import require_memory

_LEAST_DISPERSION = 30.0  # km/s
_FASTEST = 4000.0  # km/s: the largest peculiar velocity that is tried
_EVEN = 800.0  # km/s: trials are evenly spaced up to here, and then ever wider
_LEAST_DENSITY = 1e-3
_ROWS = 16_384


@dataclass(frozen=True)
class Sightlines:
    """An object with peculiar velocity v [km/s] lies c₀ + c₁v + c₂v² [Mpc/h] along its unit vector.

    Both arrays have shape (objects, 3).
    """

    directions: Array
    coefficients: Array

    @classmethod
    def at_distances(cls, directions: Array, distances: Array) -> Sightlines:
        """For objects at known comoving `distances` [Mpc/h], which no velocity changes."""
        return cls(directions, np.outer(distances, [1, 0, 0]))

    @classmethod
    def at_redshifts(cls, directions: Array, z: Array, cosmology: Cosmology) -> Sightlines:
        """For objects with observed CMB-frame redshifts `z`.

        The quadratic gives the exact distance at v = 0 and at ±2000 km/s.
        """
        step = _FASTEST / 2
        below, middle, above = (
            cosmology.comoving_distance(cosmological_redshift(z, v)) for v in (-step, 0, step)
        )
        slope, bend = (above - below) / (2 * step), (above + below - 2 * middle) / (2 * step**2)
        return cls(directions, np.stack([middle, slope, bend], axis=-1))

    def distances(self, velocity: Array) -> Array:
        """Each object's comoving distance [Mpc/h], if it has that radial `velocity` [km/s]."""
        c0, c1, c2 = self.coefficients.T
        return np.asarray(c0 + velocity * (c1 + velocity * c2))

    def positions(self, velocity: Array) -> Array:
        """Each object's ICRS position [Mpc/h] for that radial `velocity` [km/s], shape (objects,
        3)."""
        return np.asarray(self.directions * self.distances(velocity)[:, None])


def cosmological_redshift(observed: Array, velocity: Array | float) -> Array:
    """z_cos in 1 + z_observed = (1 + z_cos)(1 + v/c), for a radial peculiar `velocity` [km/s]."""
    return np.asarray((1 + observed) / (1 + velocity / SPEED_OF_LIGHT) - 1)


@dataclass(frozen=True)
class ObjectPosterior:
    """The density contrast and the radial velocity [km/s] at each object.

    velocity, density: each sample's means along the line of sight, shape (objects, samples).
    density_variance: over samples and distances, shape (objects,).
    trials: the radial velocities that were tried, in rising order.
    chances: the probability of each trial, over all samples, shape (objects, trials).
    """

    velocity: Array
    density: Array
    density_variance: Array
    trials: Array
    chances: Array

    def velocity_variance(self) -> Array:
        """The variance [km²/s²] of each object's radial velocity, over samples and distances."""
        powers = self.trials[:, None] ** [1, 2]
        mean, square = np.vstack([block @ powers for block in _blocks(self.chances)]).T
        return np.asarray(np.maximum(square - mean**2, 0))

    def velocity_quantiles(self, levels: Sequence[float], extra: float) -> Array:
        """The radial velocities [km/s] at cumulative probabilities `levels`, shape (levels,
        objects).

        A normal error of deviation `extra` [km/s] is added first.
        """
        edges = np.interp(
            np.arange(2 * len(self.trials) - 1) / 2, np.arange(len(self.trials)), self.trials
        )
        # Each trial stands for a range, so it is blurred by at least a third of its width.
        blur = np.maximum(extra, np.gradient(self.trials) / 3)
        steps = ndtr((edges - self.trials[:, None]) / blur[:, None]).astype(np.float32)
        rising = (block @ steps for block in _blocks(self.chances))
        return np.hstack([[_crossing(below, edges, level) for level in levels] for below in rising])


def at_objects(
    samples: Iterable[tuple[Array, Array]],
    grid: Grid,
    lines: Sightlines,
    dispersion: float,
    count: int | None = None,
) -> ObjectPosterior:
    """The posterior of the density and the radial velocity of the objects along `lines`.

    `samples` yields pairs of a density contrast and a velocity [km/s] on `grid`, all of equal
    weight. Given their `count`, only a few are held at a time.

    Objects trace the matter. Their velocities scatter about the field's by `voxel_dispersion`, and
    by `dispersion` [km/s] more. Every distance that can give an object's redshift counts.
    """
    floor = max(dispersion, _LEAST_DISPERSION)
    step = 0.75 * min(floor, 150) / _EVEN
    reach = int(np.arcsinh(_FASTEST / _EVEN) / step)
    trials = _EVEN * np.sinh(step * np.arange(-reach, reach + 1))

    # Neighbours on the grid go together, for the cache.
    order = np.argsort(grid.voxels(lines.directions * lines.coefficients[:, :1]), kind="stable")
    if count is None:
        count = len(samples := list(samples))
    velocity, density = np.empty((2, count, len(order)), np.float32)
    pooled, squared = np.zeros((len(order), len(trials)), np.float32), np.zeros(len(order))
    nodes, done = _central_cube(grid, lines), 0
    observer, widths = (grid.observer - nodes.start).tolist(), np.gradient(trials)
    for lanes, interleaved in _batches(samples, nodes, grid.spacing, floor):
        for rows in _blocks(order):
            directions, chances = lines.directions[rows].astype(np.float32), pooled[rows]
            in_cells = (lines.coefficients[rows] / grid.spacing).astype(np.float32)
            means = core.weigh_trials(
                interleaved, observer, lanes, directions, in_cells, trials, widths, chances
            )[..., :lanes]
            pooled[rows] = chances
            velocity[done : done + lanes, rows] = means[:, 0].T
            density[done : done + lanes, rows] = means[:, 1].T
            squared[rows] += means[:, 2].sum(axis=1, dtype=np.float64)
        done += lanes

    variance = squared / count - density.mean(axis=0, dtype=np.float64) ** 2
    pooled /= count
    density -= 1
    return ObjectPosterior(velocity.T, density.T, np.maximum(variance, 0), trials, pooled)


def _blocks(values: Array) -> list[Array]:
    """Views of successive rows, so that no large array is copied. There is at least one."""
    return [values[start : start + _ROWS] for start in range(0, len(values) or 1, _ROWS)]


def _central_cube(grid: Grid, lines: Sightlines) -> range:
    """The nodes along each axis that the lines of sight can reach."""
    farthest = lines.distances(np.full(len(lines.directions), -_FASTEST))
    reach = (abs(lines.directions).max(axis=1) * farthest).max(initial=0) / grid.spacing
    margin = max(int(grid.n - grid.reach / grid.spacing - reach) - 2, 0)
    return range(margin, grid.n - margin)


def _batches(
    samples: Iterable[tuple[Array, Array]], nodes: range, spacing: float, floor: float
) -> Iterator[tuple[int, Array]]:
    """How many samples there are, and their velocity, density and dispersion, one in each lane."""
    n, kept = len(nodes), slice(nodes.start, nodes.stop)
    require_memory(
        36 * core.FLOAT_LANES * n**3, "The query", advice="Leave out the farthest objects."
    )
    interleaved = np.empty((n, n, n, 5, core.FLOAT_LANES), np.float32)
    plane, stream = np.ones((core.FLOAT_LANES, 5, n, n), np.float32), iter(samples)
    while batch := [
        [x[..., kept, kept, kept].astype(np.float32) for x in pair]
        for pair in islice(stream, len(plane))
    ]:
        for x in range(n):  # a plane at a time stays in the cache
            for lane, (contrast, velocity) in zip(plane, batch, strict=False):
                lane[:3], lane[3] = velocity[:, x], np.maximum(1 + contrast[x], _LEAST_DENSITY)
            plane[:, 4] = np.sqrt(voxel_dispersion(plane[:, 3], spacing) ** 2 + floor**2)
            interleaved[x] = plane.transpose(2, 3, 1, 0)
        yield len(batch), interleaved
        batch.clear()


def _crossing(below: Array, edges: Array, level: float) -> Array:
    """Where each rising row of `below` passes `level`."""
    after = np.clip((below < level).sum(axis=1), 1, len(edges) - 1)
    low, high = (below[np.arange(len(below)), index] for index in (after - 1, after))
    share = np.clip((level - low) / np.maximum(high - low, 1e-12), 0, 1)
    return np.asarray(edges[after - 1] + share * np.diff(edges)[after - 1])
