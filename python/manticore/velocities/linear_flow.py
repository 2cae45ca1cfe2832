"""The baseline for velocity fields: linear theory, straight from the galaxies (Carrick et al.
2015)."""

import numpy as np

from manticore.analysis.cosmography import interpolate
from manticore.analysis.smoothing import gaussian_window
from manticore.arrays import Array
from manticore.devices import get_device
from manticore.forward.gravity.linear import potential_flow
from manticore.fourier import Isotropic
from manticore.grid import Grid
from manticore.velocities.evidence import GriddedField

SMOOTHING = 4.0
"""That of Carrick et al., in Mpc/h."""

_CONTROL_SMOOTHING = 2.0  # about the least that the grid resolves
_TYPICAL_POWER = 5000.0  # (Mpc/h)³: where shot noise passes it, the contrast is shrunk
_FINE_SPACING, _LARGEST_GRID = 3.0, 128
_BETAS, _STEP_SMOOTHING = (0.15, 0.3, 0.45, 0.45), 5.0  # for the steps to real space


class LinearFlow:
    """The density and velocity that linear theory infers from galaxies alone.

    positions: the galaxies' own, in redshift space [Mpc/h], shape (galaxies, 3).
    uniform_counts: the count that a uniform universe would give in each voxel of `grid`.

    Each galaxy is weighted by the inverse of the selection, and moved to real space in a few steps.
    Where there are no data, the contrast is 0.
    """

    def __init__(self, positions: Array, uniform_counts: Array, grid: Grid) -> None:
        fine = min(int(np.ceil(grid.box / _FINE_SPACING / 8)) * 8, _LARGEST_GRID)
        self._grid = Grid(max(grid.n, fine), grid.box, grid.centre)
        self._isotropic = Isotropic(self._grid.n, np.float32, get_device("cpu"))

        selection, shrinkage = uniform_counts / grid.spacing**3, 1 / _TYPICAL_POWER
        self._weights = (
            1 / (interpolate(selection, grid, positions) + shrinkage) / self._grid.spacing**3
        )
        at_nodes = interpolate(selection, grid, self._grid.positions(np.arange(self._grid.size)))
        self._uniform = (at_nodes / (at_nodes + shrinkage)).reshape(self._grid.shape)

        self._contrast = self._as_observed = self._painted(positions)
        outward = positions / np.linalg.norm(positions, axis=1, keepdims=True)
        moved = positions
        for beta in _BETAS:
            flow = self.field(_STEP_SMOOTHING).velocity
            radial = sum(interpolate(flow[i], self._grid, moved) * outward[:, i] for i in range(3))
            moved = positions - outward * (beta / 100 * np.asarray(radial))[:, None]
            self._contrast = self._painted(moved)

    def field(self, smoothing: float = SMOOTHING) -> GriddedField:
        """The galaxies' real-space contrast δ, and the velocity [km/s] with ∇·v = −β H₀ δ for β =
        1.

        The contrast is first smoothed with a Gaussian of deviation `smoothing` [Mpc/h].
        """
        contrast = self._smoothed(self._contrast, smoothing)
        return GriddedField(
            self._grid, contrast, 100 * potential_flow(contrast, self._grid, self._isotropic)
        )

    def control(self) -> GriddedField:
        """The galaxies where their redshifts put them, with no velocity. A test that favours this
        field is rewarding the tracers for being among those galaxies."""
        contrast = self._smoothed(self._as_observed, _CONTROL_SMOOTHING)
        return GriddedField(self._grid, contrast, np.zeros((3, *self._grid.shape), np.float32))

    def _smoothed(self, contrast: Array, width: float) -> Array:
        return np.asarray(self._isotropic.filter(contrast, gaussian_window(self._grid, width)))

    def _painted(self, positions: Array) -> Array:
        voxels = self._grid.voxels(positions)
        sums = np.bincount(voxels[voxels >= 0], self._weights[voxels >= 0], self._grid.size)
        # The mean of the surveyed volume is taken for the cosmic one.
        uniform = self._uniform * (sums.sum() / self._uniform.sum())
        return np.asarray(sums.reshape(self._grid.shape) - uniform, np.float32)
