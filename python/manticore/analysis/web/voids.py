"""Voids in the initial conditions, moved to today: section 5.4 of Lavaux & Jasche (2016).

They follow DIVA (Lavaux & Wandelt 2010). A void is a watershed basin of the smoothed linear
density, cut off where that rises to a threshold.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from manticore.analysis.smoothing import gaussian_window, require_smoothing
from manticore.analysis.web.subparticles import count_subparticles
from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.defaults import VOID_RULE, VOID_THRESHOLD, WEB_SMOOTHING
from manticore.errors import require, require_choice
from manticore.forward import LPT, ForwardModel
from manticore.grid import Grid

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
        smoothing: float = WEB_SMOOTHING,
        threshold: float = VOID_THRESHOLD,
    ) -> None:
        require(np.isfinite(threshold), f"The voids' threshold must be a number, not {threshold}.")
        require_smoothing(grid, smoothing)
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

    def today(self, noise: ArrayLike, rule: str = VOID_RULE) -> Array:
        """Whether `most` of each voxel's particles come from voids, or as in the paper `any`. An
        empty voxel counts too.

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
