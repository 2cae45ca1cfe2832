"""Voids in the initial conditions, moved to today: section 5.4 of Lavaux & Jasche (2016).

They follow DIVA (Lavaux & Wandelt 2010). A void is a watershed basin of the smoothed linear
density, cut off where that rises to a threshold.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from threading import Lock

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from manticore.arrays import Array
from manticore.compiled import core
from manticore.cosmology import Cosmology
from manticore.errors import require, require_choice
from manticore.forward import LPT, ForwardModel
from manticore.fourier import wavenumbers
from manticore.grid import Grid

SMOOTHING = 5.0  # Mpc/h
RULES = ("most", "any")
_WIDEST_BASIN = 10  # smoothing lengths


@dataclass(frozen=True)
class Voids:
    """Deepest first. Lengths are in Mpc/h.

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
    """For white noise on `grid`. `smoothing` is a Gaussian's deviation [Mpc/h], and `threshold` the
    smoothed linear contrast, scaled to today, at which a void ends."""

    def __init__(
        self,
        grid: Grid,
        cosmology: Cosmology,
        smoothing: float = SMOOTHING,
        threshold: float = 0.0,
    ) -> None:
        require(np.isfinite(threshold), f"The voids' threshold must be a number, not {threshold}.")
        self._grid, self._threshold, self._smoothing = grid, threshold, smoothing
        self._model = ForwardModel(grid, cosmology, LPT(2), lattice="node")
        self._filter = self._model.amplitude * gaussian_window(grid, smoothing)

    def voids(self, noise: ArrayLike) -> Voids:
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

    def today(self, noise: ArrayLike, rule: str = RULES[0]) -> Array:
        """Whether `most` of each voxel's particles come from voids, or as in the paper `any`. An
        empty voxel counts too.

        Each initial voxel has eight particles, which move by the grid's 2LPT displacement. Together
        the basins are all that lies below the threshold, so this needs no watershed.
        """
        require_choice("void rule", rule, RULES)
        n, members = self._grid.n, self._smoothed(noise) < self._threshold
        displacement = self._model.particles(noise)["displacement"] / self._grid.spacing
        modes = fft.rfftn(displacement, axes=(1, 2, 3), workers=core.thread_count())
        counts, lock = np.zeros((n, n, n, 2), np.int32), Lock()

        def count(offset: tuple[float, ...]) -> None:
            x, y, z = (_shift(n, part) for part in offset)
            phases = x[:, None, None] * (y[:, None] * z[: n // 2 + 1])
            voxel = np.zeros((n, n, n), np.intp)
            for component, site, part in zip(modes, np.ogrid[:n, :n, :n], offset, strict=True):
                cells = fft.irfftn(component * phases, (n, n, n), overwrite_x=True)
                cells += (site + part + 0.5).astype(np.float32)
                voxel *= n
                voxel += np.arange(n).take(np.floor(cells).astype(np.intp), mode="wrap")
            with lock:
                np.add.at(counts.ravel(), (2 * voxel + members).ravel(), np.int32(1))

        with ThreadPoolExecutor(core.thread_count()) as pool:
            list(pool.map(count, product((-0.25, 0.25), repeat=3)))
        others, of_voids = np.moveaxis(counts, -1, 0)
        return np.asarray((of_voids > (others if rule == "most" else 0)) | (others == 0))

    def _smoothed(self, noise: ArrayLike) -> Array:
        model = self._model
        field = model.device.as_field("The noise", noise, self._grid.shape, model.dtype)
        return np.asarray(model.isotropic.filter(field, self._filter))


def gaussian_window(grid: Grid, smoothing: float) -> Array:
    """A table for `Isotropic`."""
    require(
        0 <= smoothing <= grid.box / 4,
        f"The smoothing must be from 0 to {grid.box / 4:g} Mpc/h, not {smoothing}.",
    )
    return np.asarray(np.exp(-0.5 * (wavenumbers(grid.n) * grid.fundamental * smoothing) ** 2))


def _shift(n: int, cells: float) -> Array:
    """The factors that evaluate a field so far along one axis."""
    phases = np.exp(2j * np.pi * np.fft.fftfreq(n) * cells)
    return np.where(2 * np.arange(n) == n, phases.real, phases).astype(np.complex64)
