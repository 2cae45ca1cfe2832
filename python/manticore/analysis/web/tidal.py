"""The cosmic web by the tidal tensor (Hahn et al. 2007)."""

import numpy as np

from manticore.analysis.smoothing import gaussian_window, require_smoothing
from manticore.arrays import Array
from manticore.defaults import TIDAL_THRESHOLD, WEB_SMOOTHING
from manticore.devices import get_device
from manticore.errors import require
from manticore.fourier import Isotropic, wavenumbers
from manticore.grid import Grid

CLASSES = ("void", "sheet", "filament", "cluster")


def tidal_classes(
    density: Array, grid: Grid, smoothing: float = WEB_SMOOTHING, threshold: float = TIDAL_THRESHOLD
) -> Array:
    """Each voxel's index in `CLASSES`: how many eigenvalues of ∂ᵢ∂ⱼ∇⁻²δ are above `threshold`.

    The contrast δ is first smoothed with a Gaussian of that deviation [Mpc/h].
    """
    require(np.isfinite(threshold), f"The tidal threshold must be a number, not {threshold}.")
    require(np.shape(density) == grid.shape, f"The density must have shape {grid.shape}.")
    require_smoothing(grid, smoothing)
    k = 2 * np.pi / grid.n * wavenumbers(grid.n)  # per voxel
    green = np.append(0, -gaussian_window(grid, smoothing)[1:] / k[1:] ** 2)
    isotropic = Isotropic(grid.n, np.float32, get_device("cpu"))
    tensor = isotropic.second_derivatives(np.asarray(density, np.float32), green)
    tensor[:3] -= np.float32(threshold)
    xx, yy, zz, xy, yz, xz = tensor
    minors = yy * zz - yz**2
    pairs = xx * (yy + zz) - xy**2 - xz**2 + minors
    determinant = xx * minors - xy * (xy * zz - 2 * xz * yz) - xz**2 * yy

    # The roots are real, so by Descartes's rule the changes of sign count the positive ones.
    signs = np.False_, xx + yy + zz > 0, pairs < 0, determinant > 0
    return np.asarray(sum((signs[i] ^ signs[i + 1]).view(np.uint8) for i in range(3)))
