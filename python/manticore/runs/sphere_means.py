"""The bulk flow and the mean density around the box's centre, in linear theory, for the trace."""

from __future__ import annotations

import numpy as np

from manticore.arrays import Array
from manticore.fourier import sphere_window
from manticore.posterior.target import Draw, Target
from manticore.separable import LongestModes

RADII = (0.075, 0.15, 0.3)
"""Those of the spheres, over the box's side."""
_REACH = 10  # fundamentals


class SphereMeans:
    """They are sums over a draw's longest modes, so they need no simulation."""

    def __init__(self, posterior: Target) -> None:
        model, grid = posterior.model, posterior.model.grid
        self._posterior, reach = posterior, min(_REACH, grid.n // 3)
        self._longest = LongestModes(grid.n, reach, model.slabs)
        self._radii = grid.box * np.array(RADII)
        self._speed = 100 * float(model.cosmology.growth.rates(1.0)[0])
        axis = np.arange(-reach, reach + 1) * grid.fundamental
        k = np.sqrt(sum(np.ix_(*[axis**2] * 3)))
        safe = np.maximum(k, grid.fundamental)
        to_potential = (k > 0) * np.sqrt(model.cosmology.linear_power(safe) / grid.box**3) / safe**2
        self._of_noise = self._weights(axis) * to_potential
        self._of_waves: Array | None = None

    def __call__(self, draw: Draw) -> dict[str, Array]:
        """`mean_density`, a contrast for each radius, and `bulk_flow` [km/s], shape (radii, 3)."""
        noise, waves = self._posterior.linear_waves(draw)
        means = np.einsum("rqijk,ijk->rq", self._of_noise, self._longest(noise))
        if waves is not None:
            if self._of_waves is None:
                self._of_waves = self._weights(waves.k)
            means += np.einsum("rqijk,ijk->rq", self._of_waves, waves.potential)
        return {"mean_density": means[:, 0], "bulk_flow": means[:, 1:]}

    def _weights(self, axis: Array) -> Array:
        """From a potential to the contrast and the velocity in each sphere."""
        components = np.array(np.meshgrid(axis, axis, axis, indexing="ij"))
        squared = np.square(components).sum(axis=0, keepdims=True)
        x = np.maximum(np.multiply.outer(self._radii, np.sqrt(squared)), 1e-9)
        return np.asarray(sphere_window(x) * [*squared, *self._speed * components])
