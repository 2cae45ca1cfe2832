"""Gaussian smoothing in a periodic box. A width is the Gaussian's deviation [Mpc/h]."""

import numpy as np

from manticore.arrays import Array
from manticore.devices import get_device
from manticore.errors import require
from manticore.fourier import Isotropic, wavenumbers
from manticore.grid import Grid


def gaussian_window(grid: Grid, width: float) -> Array:
    """A table for `Isotropic`."""
    return np.asarray(np.exp(-0.5 * (wavenumbers(grid.n) * grid.fundamental * width) ** 2))


def smoothed(field: Array, grid: Grid, width: float) -> Array:
    isotropic = Isotropic(grid.n, field.dtype, get_device("cpu"))
    return np.asarray(isotropic.filter(field, gaussian_window(grid, width)))


def require_smoothing(grid: Grid, width: float) -> None:
    require(
        0 <= width <= grid.box / 4,
        f"The smoothing must be from 0 to {grid.box / 4:g} Mpc/h, not {width}.",
    )
