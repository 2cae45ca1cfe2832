"""Fourier operations that depend on |k| alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from manticore.arrays import Array, Field
from manticore.devices import Device
from manticore.parallel import ALONE, Ranks

if TYPE_CHECKING:
    from manticore.compiled.generic import _Isotropic


@dataclass(frozen=True)
class Band:
    """A filter whose result lies on a grid of n³, and its table for that grid.

    A grid coarser than the field's holds the modes below its Nyquist frequency on each axis. Each
    mode keeps its power, so white noise stays white.
    """

    n: int
    table: Array

    @classmethod
    def whole(cls, n: int) -> Band:
        return cls(n, np.ones_like(wavenumbers(n)))


class Isotropic:
    """Filters and power sums for n³ fields of one precision, on one device.

    Their tables are on the host, and are indexed by the integer k² = kx² + ky² + kz², in units of
    the fundamental.

    deconvolve: `split` and `power` first divide out the window of a mass assignment of this order:
        1 for NGP, 2 for CIC and 3 for TSC.
    slabs: the ranks among which every field is divided.
    """

    def __init__(
        self, n: int, dtype: DTypeLike, device: Device, deconvolve: int = 0, slabs: Ranks = ALONE
    ) -> None:
        self.n, self.dtype, self.device, self.slabs = n, dtype, device, slabs
        self._gain = (
            device.upload(np.sinc(np.fft.fftfreq(n)) ** -deconvolve) if deconvolve else None
        )
        self._core: _Isotropic = device.compiled("Isotropic", dtype)(slabs, n)

    def filter(self, field: Field, table: Array) -> Field:
        """irfftn(rfftn(field) · table[k²]), which is its own adjoint."""
        device = self.device
        result = device.empty(field.shape, self.dtype)
        self._core.filter(*map(device.expose, (field, device.upload(table), result)))
        return result

    def gradient(self, field: Field, table: Array) -> Field:
        """That of `filter`'s result, per voxel, with shape (3, ...)."""
        device = self.device
        result = device.empty((3, *field.shape), self.dtype)
        self._core.gradient(*map(device.expose, (field, device.upload(table), result)))
        return result

    def split(self, field: Field, bands: Sequence[Band]) -> list[Field]:
        """The field through each band's filter, on that band's grid."""
        parts = [self.device.empty(self.slabs.shape(band.n), self.dtype) for band in bands]
        self._core.split(self.device.expose(field), self._exposed_gain(), self._rows(bands, parts))
        return parts

    def merge(self, parts: Sequence[Field], bands: Sequence[Band]) -> Field:
        """The adjoint of `split`."""
        result = self.device.empty(self.slabs.shape(self.n), self.dtype)
        self._core.merge(self._rows(bands, parts), self.device.expose(result))
        return result

    def coarse(self, field: Field, band: Band) -> Array:
        """`split` for one small grid, which comes whole to every rank's host."""
        return self.slabs.whole(self.device.to_host(self.split(field, [band])[0]))

    def from_coarse(self, values: Array, band: Band) -> Field:
        """The adjoint of `coarse`."""
        return self.merge([self.device.upload(values[self.slabs.planes(band.n)])], [band])

    def power(self, field: Field, other: Field | None = None) -> Array:
        """Σ |fftn(field)|² / n³ over the modes of each k², or the cross power with `other`.

        It sums to Σ field·other.
        """
        first = self.device.expose(field)
        second = first if other is None else self.device.expose(other)
        return self._core.power(first, second, self._exposed_gain())

    def _exposed_gain(self) -> object:
        return None if self._gain is None else self.device.expose(self._gain)

    def _rows(
        self, bands: Sequence[Band], parts: Sequence[Field]
    ) -> list[tuple[int, object, object]]:
        expose, upload = self.device.expose, self.device.upload
        pairs = zip(bands, parts, strict=True)
        return [(band.n, expose(upload(band.table)), expose(part)) for band, part in pairs]


def largest_modes(isotropic: Isotropic, field: Field) -> Array:
    """The 27 modes up to one fundamental along each axis, as the values on a 3³ grid."""
    return isotropic.coarse(field, Band.whole(min(isotropic.n, 3))).ravel()


def wavenumbers(n: int) -> Array:
    """|k| of each table entry, in units of the fundamental."""
    return np.sqrt(np.arange(3 * (n // 2) ** 2 + 1))


def mode_counts(n: int) -> Array:
    """How many modes have each k². Both k and −k count, so these are real degrees of freedom."""
    squares = np.fft.fftfreq(n, 1 / n).round().astype(np.int64) ** 2
    in_plane = np.bincount((squares[:, None] + squares).ravel())
    counts = np.zeros(len(wavenumbers(n)), np.int64)
    for square in squares:
        counts[square : square + len(in_plane)] += in_plane
    return counts
