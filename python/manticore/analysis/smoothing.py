"""Gaussian smoothing in a periodic box. A width is the Gaussian's deviation [Mpc/h]."""

import numpy as np

from manticore.arrays import Array
from manticore.devices import get_device
from manticore.errors import require
from manticore.fourier import Isotropic, wavenumbers
from manticore.grid import Grid


def gaussian_window(grid: Grid, width: float) -> Array:
    """The window exp(−k²·width²/2) for a `width` in Mpc/h, as a table for `Isotropic.filter`."""
    return np.asarray(np.exp(-0.5 * (wavenumbers(grid.n) * grid.fundamental * width) ** 2))


def smoothed(field: Array, grid: Grid, width: float) -> Array:
    """A periodic `field`, shape (n, n, n), convolved with a Gaussian of deviation `width`
    [Mpc/h]."""
    isotropic = Isotropic(grid.n, field.dtype, get_device("cpu"))
    return np.asarray(isotropic.filter(field, gaussian_window(grid, width)))


def require_smoothing(grid: Grid, width: float) -> None:
    """Refuses a smoothing `width` [Mpc/h] that is negative, or over a quarter of the box."""
    require(
        0 <= width <= grid.box / 4,
        f"The smoothing must be from 0 to {grid.box / 4:g} Mpc/h, not {width}.",
    )
