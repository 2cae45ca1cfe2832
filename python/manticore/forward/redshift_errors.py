"""Redshift errors, as a Gaussian blur along the lines of sight."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ive

from manticore.arrays import Array, Field, namespace
from manticore.cosmology import Cosmology
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.errors import require
from manticore.forward.light_cone import when_seen
from manticore.forward.solver import Setup

if TYPE_CHECKING:
    from manticore.compiled.generic import _RadialBlur

MAX_ERROR, MAX_VOXELS = 0.2, 100
_LARGEST_SQUARE = 3 * 2.5**2  # a bound on the compiled differences' k²
_SERIES_ERROR = 1e-3
_FIELDS = 10


def distance_error(error: float, distance: Array, cosmology: Cosmology) -> Array:
    """The error c σ_z / H [Mpc/h] of each distance [Mpc/h], for σ_z = `error` (1 + z)."""

    def at(a: Array) -> Array:
        return np.asarray(error * SPEED_OF_LIGHT / (100 * a * cosmology.growth.expansion_rate(a)))

    return when_seen(at, distance, cosmology)


class RedshiftErrors:
    """Blurs a field along the lines of sight, by the set-up's `redshift_error`.

    The blur is the diffusion exp ∇·(½ σ² r̂ r̂·∇), where σ is the `distance_error` at each place. It
    keeps the mass, leaves a uniform field as it is, and is its own adjoint.
    """

    def __init__(self, setup: Setup) -> None:
        self._grid, self._device, self._dtype = setup.grid, setup.device, setup.dtype
        self._error, self._cosmology = setup.redshift_error, setup.cosmology
        self._slabs = setup.slabs
        require(
            0 < self._error <= MAX_ERROR,
            f"redshift_error is σ_z/(1 + z), from 0 to {MAX_ERROR}, not {self._error}.",
        )
        widest = self._in_voxels(np.linspace(0, self._grid.farthest, 4096)).max()
        require(
            widest <= MAX_VOXELS,
            f"The redshift errors span {widest:.0f} voxels; the limit is {MAX_VOXELS}.",
        )
        self._rate = _LARGEST_SQUARE * widest**2 / 4
        self.bytes = _FIELDS * setup.field_bytes

    def __call__(self, field: Field) -> Field:
        """The blurred field, of the same shape. A vector's components are blurred one by one."""
        if field.ndim > 3:
            return namespace(field).stack([self(field[axis, ...]) for axis in range(3)])
        (core, weight), expose = self._compiled, self._device.expose
        result = self._device.empty(field.shape, self._dtype)
        core.apply(expose(field), expose(weight), self._series, expose(result))
        return result

    def _in_voxels(self, distance: Array) -> Array:
        return distance_error(self._error, distance, self._cosmology) / self._grid.spacing

    @cached_property
    def _series(self) -> list[float]:
        """exp(rate (M − 1)) in Chebyshev polynomials of M."""
        terms = ive(np.arange(10 + 6 * self._rate**0.5), self._rate)
        terms[1:] *= 2
        count = np.searchsorted(np.cumsum(terms), 1 - _SERIES_ERROR) + 2
        return list(terms[:count] / terms[:count].sum())

    @cached_property
    def _compiled(self) -> tuple[_RadialBlur, Field]:
        radii = self._grid.radii(self._slabs.planes(self._grid.n))
        squares = np.maximum(radii / self._grid.spacing, 0.5) ** 2
        weight = self._in_voxels(radii) ** 2 / (2 * squares * self._rate)
        core = self._device.compiled("RadialBlur", self._dtype)(
            self._slabs, self._grid.n, self._grid.observer.tolist()
        )
        return core, self._device.upload(weight.astype(self._dtype))
