"""Voids in the initial conditions, moved to today: section 5.4 of Lavaux & Jasche (2016).

They follow DIVA (Lavaux & Wandelt 2010). A void is a watershed basin of the smoothed linear
density, cut off where that rises to a threshold.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Lock

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from manticore.analysis.smoothing import gaussian_window, require_smoothing
from manticore.arrays import Array
from manticore.compiled import core
from manticore.cosmology import Cosmology
from manticore.defaults import VOID_RULE, VOID_THRESHOLD, WEB_SMOOTHING
from manticore.errors import require, require_choice
from manticore.forward import LPT, ForwardModel
from manticore.grid import Grid

RULES = ("most", "any")
_WIDEST_BASIN = 10  # smoothing lengths

_OFFSETS = (-0.25, 0.25)  # of the particles from their node along each axis, in voxels
_BLOCK_VOXELS = 2**16  # so that a block's work stays in the processor's cache


@dataclass(frozen=True)
class Voids:
    """The voids of one set of initial conditions, deepest first. Lengths are in Mpc/h.

    labels: the number of each initial voxel's void, from 1, or 0 for none.
    depth: the smoothed linear contrast at each void's minimum, scaled to today.
    position: where that minimum is today, shape (voids, 3).
    initial_radius: that of a sphere of the void's initial volume.
    """

    labels: Array
    depth: Array
    position: Array
    initial_radius: Array


class VoidFinder:
    """Finds the voids that white noise on `grid` gives rise to.

    smoothing: the deviation [Mpc/h] of the Gaussian that smooths the linear density.
    threshold: the smoothed linear contrast, scaled to today, at which a void ends.
    """

    def __init__(
        self,
        grid: Grid,
        cosmology: Cosmology,
        smoothing: float = WEB_SMOOTHING,
        threshold: float = VOID_THRESHOLD,
    ) -> None:
        require(np.isfinite(threshold), f"The voids' threshold must be a number, not {threshold}.")
        require_smoothing(grid, smoothing)
        self._grid, self._threshold, self._smoothing = grid, threshold, smoothing
        self._model = ForwardModel(grid, cosmology, LPT(2), lattice="node")
        self._filter = self._model.amplitude * gaussian_window(grid, smoothing)

    def voids(self, noise: ArrayLike) -> Voids:
        """The catalogue of voids for white `noise`, shape (n, n, n).

        Each local minimum below the threshold has one void, and 2LPT moves that minimum to today.
        """
        from skimage.segmentation import watershed

        grid, field = self._grid, self._smoothed(noise)
        inside = field < self._threshold
        minima = np.flatnonzero(inside & (field == ndimage.minimum_filter(field, 3, mode="wrap")))
        minima = minima[np.argsort(field.ravel()[minima], kind="stable")]
        markers = np.zeros(grid.shape, np.int32)
        markers.ravel()[minima] = 1 + np.arange(len(minima))

        # The watershed is not periodic, so it gets a margin that is.
        margin = min(int(_WIDEST_BASIN * max(self._smoothing / grid.spacing, 1)), grid.n)
        image, seeds, mask = (np.pad(x, margin, "wrap") for x in (field, markers, inside))
        labels = watershed(image, seeds, connectivity=3, mask=mask)[(slice(margin, -margin),) * 3]

        moved = self._model.particles(noise)["displacement"].reshape(3, -1)[:, minima].T
        corner = grid.axes[:, 0]
        position = (grid.positions(minima) + moved - corner) % grid.box + corner
        volume = np.bincount(labels.ravel(), minlength=len(minima) + 1)[1:] * grid.spacing**3
        return Voids(labels, field.ravel()[minima], position, np.cbrt(volume * 3 / (4 * np.pi)))

    def today(self, noise: ArrayLike, rule: str = VOID_RULE) -> Array:
        """Whether each voxel is in a void today, shape (n, n, n), for white `noise` of that shape.

        It is if "most" of the particles that end there come from voids, or with the paper's `rule`
        if "any" do. A voxel that no particle reaches is in a void too.

        Each initial voxel has eight particles, which move by the grid's 2LPT displacement. Together
        the basins are all that lies below the threshold, so this needs no watershed.
        """
        require_choice("void rule", rule, RULES)
        members = self._smoothed(noise) < self._threshold
        displacement = self._model.particles(noise)["displacement"]
        displacement /= self._grid.spacing
        others, of_voids = count_subparticles(displacement, members)
        return np.asarray((of_voids > (others if rule == "most" else 0)) | (others == 0))

    def _smoothed(self, noise: ArrayLike) -> Array:
        model = self._model
        field = model.device.as_field("The noise", noise, self._grid.shape, model.dtype)
        return np.asarray(model.isotropic.filter(field, self._filter))


def count_subparticles(displacement: Array, marked: Array) -> Array:
    """Moves eight particles from each voxel, and counts how many end in each voxel.

    The result has shape (2, n, n, n): those from unmarked voxels, and those from `marked` ones.

    The displacement, in voxels and with shape (3, n, n, n), is interpolated by Fourier shifts.
    They are made one axis at a time, so that particles share those along x and y.
    """
    n, threads = len(marked), core.thread_count()
    counts, lock = np.zeros((2, n, n, n), np.int32), Lock()
    shifts, nodes = {offset: _shift(n, offset) for offset in _OFFSETS}, np.arange(n, dtype="f4")
    planes = max(_BLOCK_VOXELS // n**2, 1)

    def count(along_x: Array, dx: float, block: slice) -> None:
        modes = fft.rfft2(along_x[:, block])
        kinds = marked[block] * np.intp(n**3)
        for dy in _OFFSETS:
            along_y = fft.ifft(modes * shifts[dy][:, None], axis=2, overwrite_x=True)
            for dz in _OFFSETS:
                cells = fft.irfft(along_y * shifts[dz][: n // 2 + 1], n, overwrite_x=True)
                cells[0] += nodes[block, None, None] + (dx + 0.5)
                cells[1] += nodes[:, None] + (dy + 0.5)
                cells[2] += nodes + (dz + 0.5)
                slots = kinds + _periodic_voxels(cells, n)
                with lock:
                    np.add.at(counts.ravel(), slots.ravel(), np.int32(1))

    modes = fft.rfft(np.asarray(displacement, np.float32), axis=1, workers=threads)
    blocks = [slice(start, start + planes) for start in range(0, n, planes)]
    with ThreadPoolExecutor(threads) as pool:
        for dx in _OFFSETS:
            shifted = modes * shifts[dx][: n // 2 + 1, None, None]
            along_x = fft.irfft(shifted, n, axis=1, overwrite_x=True, workers=threads)
            list(pool.map(partial(count, along_x, dx), blocks))
    return counts


def _periodic_voxels(cells: Array, n: int) -> Array:
    """The flat indices of positions (3, ...), which it overwrites."""
    whole = np.floor(cells, out=cells).astype(np.int32)
    whole -= whole // n * n  # NumPy vectorises this, but not the remainder
    x, y, z = whole
    return np.asarray((x * n + y) * np.intp(n) + z)


def _shift(n: int, cells: float) -> Array:
    """The factors that evaluate a field so far along one axis."""
    phases = np.exp(2j * np.pi * np.fft.fftfreq(n) * cells)
    return np.where(2 * np.arange(n) == n, phases.real, phases).astype(np.complex64)
