"""The cosmic web by the tidal tensor (Hahn et al. 2007)."""

import numpy as np
from scipy import fft

from manticore.analysis.smoothing import gaussian_window, require_smoothing
from manticore.arrays import Array
from manticore.compiled import core
from manticore.defaults import TIDAL_THRESHOLD, WEB_SMOOTHING
from manticore.errors import require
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
    n, workers = grid.n, core.thread_count()
    k = np.fft.fftfreq(n, 1 / n).round().astype(np.int32)
    axes = np.meshgrid(k, k, k[: n // 2 + 1], indexing="ij", sparse=True)
    window = gaussian_window(grid, smoothing)
    green = np.append(0, window[1:] / np.arange(1, len(window))).astype(np.float32)
    potential = fft.rfftn(np.asarray(density, np.float32), workers=workers)
    potential *= green[axes[0] ** 2 + axes[1] ** 2 + axes[2] ** 2]

    def component(i: int, j: int) -> Array:
        odd = [axes[a] * ((2 * axes[a] != -n) | (i == j)) for a in (i, j)]
        modes = potential * (odd[0] * odd[1]).astype(np.float32)
        return np.asarray(fft.irfftn(modes, grid.shape, overwrite_x=True, workers=workers))

    xx, yy, zz = (component(i, i) - np.float32(threshold) for i in range(3))
    xy, xz, yz = component(0, 1), component(0, 2), component(1, 2)
    minors = yy * zz - yz**2
    pairs = xx * (yy + zz) - xy**2 - xz**2 + minors
    determinant = xx * minors - xy * (xy * zz - 2 * xz * yz) - xz**2 * yy

    # The roots are real, so by Descartes's rule the changes of sign count the positive ones.
    signs = np.False_, xx + yy + zz > 0, pairs < 0, determinant > 0
    return np.asarray(sum((signs[i] ^ signs[i + 1]).view(np.uint8) for i in range(3)))
