"""Averages in shells and spheres around the observer, and the volume that the data constrain.

A place is constrained where the samples agree on its density. Samples also agree where a chain has
not yet moved, so their agreement counts only where the survey has galaxies to offer.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter

from manticore.analysis.cosmography import interpolate
from manticore.arrays import Array
from manticore.errors import require
from manticore.grid import Grid
from manticore.runs import Run

_LEAST_RATIO = 0.6
_SMOOTHING, _SMOOTHING_VOXELS = 10.0, 1.5  # Mpc/h; the larger counts

_LEAST_GALAXIES = 1.0
_LEAST_EXPLORED = 0.8


class RadialShells:
    """Spherical shells around the observer, in which to average any field on `grid`.

    Each voxel belongs to the shell that holds its centre.

    edges: in Mpc/h, from 0. By default they are a voxel apart, out to the farthest face of the
        box. Only the part of a shell that is in the box counts.
    into_corners: whether the edges may pass that face.
    """

    def __init__(
        self, grid: Grid, edges: ArrayLike | None = None, into_corners: bool = False
    ) -> None:
        every_voxel = np.append(0, np.arange(1.5, grid.reach / grid.spacing - 1e-9)) * grid.spacing
        self.edges = every_voxel if edges is None else np.asarray(edges, dtype=float)
        limit = np.inf if into_corners else grid.reach
        require(
            self.edges[0] == 0 and (np.diff(self.edges) > 0).all() and self.edges[-1] <= limit,
            f"The shells' edges must rise from 0 to at most {limit:g} Mpc/h.",
        )
        count = len(self.edges) - 1
        shell = np.digitize(grid.radii().ravel(), self.edges) - 1
        self._voxels = np.flatnonzero(shell < count)
        self._shell, self._grid = shell[self._voxels], grid
        self._counts = np.bincount(self._shell, minlength=count)

    def in_shells(self, field: Array) -> Array:
        """The mean of `field` in each shell, or NaN for a shell that has no voxel.

        A field of shape (..., n, n, n) gives shape (..., shells).
        """
        return self.sums(field) / np.where(self._counts, self._counts, np.nan)

    def in_spheres(self, field: Array) -> Array:
        """The mean of `field` within each shell's outer edge, shape (..., shells).

        For a velocity field, that is the bulk flow.
        """
        counts = self._counts.cumsum()
        return np.asarray(self.sums(field).cumsum(axis=-1) / np.where(counts, counts, np.nan))

    def sums(self, field: Array) -> Array:
        """The sum over each shell's voxels. A field of shape (..., n, n, n) gives (..., shells)."""
        require(
            field.shape[-3:] == self._grid.shape, f"The field must end in shape {self._grid.shape}."
        )
        rows = field.reshape(-1, self._grid.size)
        sums = [np.bincount(self._shell, row[self._voxels], len(self._counts)) for row in rows]
        return np.reshape(sums, (*field.shape[:-3], len(self._counts)))


def signal_to_noise(mean: Array, std: Array, shells: RadialShells) -> Array:
    """⟨|mean|⟩/⟨std⟩ in each shell, from the posterior mean and deviation of the density
    contrast."""
    return np.asarray(shells.in_shells(abs(mean)) / shells.in_shells(std))


def signal_radius(mean: Array, std: Array, grid: Grid) -> float:
    """The radius [Mpc/h] at which `signal_to_noise` first falls through 1 beyond its peak.

    It is 0 if the ratio never reaches 1.
    """
    shells = RadialShells(grid)
    ratio = signal_to_noise(mean, std, shells)
    if not (ratio >= 1).any():
        return 0.0
    peak = int(np.nanargmax(ratio))
    return float(shells.edges[peak + np.append(ratio[peak:] >= 1, False).argmin()])


def has_signal(mean: Array, std: Array, grid: Grid, positions: Array) -> Array:
    """Whether the signal-to-noise ratio around each ICRS position [Mpc/h] is at least 1.

    The ratio is |mean| over `std`, each smoothed by a Gaussian of 10 Mpc/h or 1.5 voxels.

    Within the constrained radius a lower one will do, since a well-measured region can have little
    contrast. That leaves out the gaps in a survey of part of the sky.
    """
    width = max(_SMOOTHING / grid.spacing, _SMOOTHING_VOXELS)
    signal, noise = (
        interpolate(
            gaussian_filter(abs(x).astype(np.float32), width, mode="wrap", truncate=3),
            grid,
            positions,
        )
        for x in (mean, std)
    )
    within = np.linalg.norm(positions, axis=-1) < signal_radius(mean, std, grid)
    return np.asarray(signal >= noise * np.where(within, _LEAST_RATIO, 1))


def constrained_at(run: Run, positions: Array) -> Array:
    """Whether the run's data constrain each ICRS position [Mpc/h], given with shape (places, 3).

    Besides `has_signal`, the survey must expect a galaxy near by. A place that it does
    not see, as behind the Milky Way, also needs chains that have explored the prior.
    """
    grid, mean, std = run.grid, run.mean("density"), run.std("density")
    expected = run.read("survey/uniform_counts").astype(np.float32)
    width = max(_SMOOTHING / grid.spacing, _SMOOTHING_VOXELS)
    near = gaussian_filter(expected, width, mode="wrap", truncate=3) * (2 * np.pi * width**2) ** 1.5
    found = has_signal(mean, std, grid, positions)
    found &= interpolate(near, grid, positions) >= _LEAST_GALAXIES
    if _explored(mean, std, near < _LEAST_GALAXIES) < _LEAST_EXPLORED:
        found &= interpolate(np.sign(expected), grid, positions) > 0.999
    return found


def constrained_radius(run: Run) -> float:
    """The radius [Mpc/h] within which the run's data constrain the density.

    That is where the signal-to-noise ratio falls to 1, or where the survey ends if that is nearer.
    """
    radius = signal_radius(run.mean("density"), run.std("density"), run.grid)
    shells = RadialShells(run.grid)
    seen = np.flatnonzero(shells.sums(run.read("survey/uniform_counts")))
    return min(radius, float(shells.edges[seen[-1] + 1])) if len(seen) else 0.0


def _explored(mean: Array, std: Array, unseen: Array) -> float:
    """The share of the density's variance in `unseen` voxels that lies between the samples. It is
    near 1 for chains that have mixed, and near 0 for one that has not moved."""
    between, shared = (float((x[unseen] ** 2).sum()) for x in (std, mean))
    return between / (between + shared) if between else 0.0
