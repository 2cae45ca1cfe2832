"""Fourier operations that depend on |k| alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import spherical_jn

from manticore.arrays import Array, Field
from manticore.devices import Device
from manticore.parallel import ALONE, Ranks

if TYPE_CHECKING:
    from manticore.compiled.generic import _Isotropic


@dataclass(frozen=True, eq=False)
class Band:
    """A filter whose result lies on a grid of n³, and its table for that grid.

    A grid coarser than the field's holds the modes below its Nyquist frequency on each axis. Each
    mode keeps its power, so white noise stays white.
    """

    n: int
    table: Array

    @classmethod
    def whole(cls, n: int) -> Band:
        """The band that passes, unchanged, every mode that a grid of n³ can hold."""
        return cls(n, np.ones_like(wavenumbers(n)))


@dataclass(frozen=True)
class Modes:
    """A field in Fourier space, so that one transform serves many operations. Only the `Isotropic`
    that made it knows the array's layout."""

    array: Field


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
        self._gain = np.sinc(np.fft.fftfreq(n)) ** -deconvolve if deconvolve else None
        self._core: _Isotropic = device.compiled("Isotropic", dtype)(slabs, n)
        self._band_tables: WeakKeyDictionary[Band, object] = WeakKeyDictionary()

    def modes(self, field: Field) -> Modes:
        """The field's unnormalised Fourier transform, for this object's other methods."""
        array = self.device.empty((self._core.modes_size,), self.dtype)
        self._core.to_modes(*map(self.device.expose, (field, array)))
        return Modes(array)

    def field(self, modes: Modes, table: Array | None = None) -> Field:
        """The field that has those modes, each times table[k²] if a table is given."""
        expose, result = self.device.expose, self.device.empty(self.slabs.shape(self.n), self.dtype)
        self._core.to_field(expose(modes.array), self._exposed(table), expose(result))
        return result

    def combine(self, modes: Modes, other: Modes, tables: Array | None = None) -> None:
        """Adds `other` to `modes`. With two `tables`, each is first filtered by its own."""
        expose = self.device.expose
        self._core.combine(expose(modes.array), expose(other.array), self._exposed(tables))

    def filter(self, field: Field, table: Array) -> Field:
        """The filtered field irfftn(rfftn(field) · table[k²]). A filter is its own adjoint."""
        expose, result = self.device.expose, self.device.empty(field.shape, self.dtype)
        self._core.filter(expose(field), self._exposed(table), expose(result))
        return result

    def gradient(self, field: Field, table: Array) -> Field:
        """The gradient of the filtered field, per voxel, with shape (3, planes, n, n)."""
        return self._derivatives(field, table, 1)

    def second_derivatives(self, field: Field, table: Array) -> Field:
        """The derivatives xx, yy, zz, xy, yz and zx of the filtered field, per voxel squared.

        They have shape (6, planes, n, n). With the table −1/k², for k in radians per voxel, they
        are the field's tidal tensor.
        """
        return self._derivatives(field, table, 2)

    def divergence(self, vectors: Field, table: Array) -> Field:
        """The divergence, per voxel, of filtered vectors. It is minus the adjoint of `gradient`."""
        expose, result = self.device.expose, self.device.empty(vectors.shape[1:], self.dtype)
        self._core.divergence(expose(vectors), self._exposed(table), expose(result))
        return result

    def split(self, field: Field | Modes, bands: Sequence[Band]) -> list[Field]:
        """The field through each band's filter, on that band's grid."""
        parts = [self.device.empty(self.slabs.shape(band.n), self.dtype) for band in bands]
        self._core.split(self._source(field), self._exposed(self._gain), self._rows(bands, parts))
        return parts

    def merge_into(self, modes: Modes, parts: Sequence[Field], bands: Sequence[Band]) -> None:
        """Adds to `modes`, in place, the transform of what `merge` gives."""
        self._core.merge(self._rows(bands, parts), self.device.expose(modes.array))

    def merge(self, parts: Sequence[Field], bands: Sequence[Band]) -> Field:
        """The adjoint of `split`: the sum of the parts, each filtered and put on the n³ grid."""
        modes = Modes(self.device.empty((self._core.modes_size,), self.dtype))
        modes.array[...] = 0
        self.merge_into(modes, parts, bands)
        return self.field(modes)

    def coarse(self, field: Field | Modes, band: Band) -> Array:
        """The field through one band's filter. Its whole small grid comes to every rank's host."""
        return self.slabs.whole(self.device.to_host(self.split(field, [band])[0]))

    def own_part(self, values: Array) -> Field:
        """This rank's slab of a whole small grid, on the device, as `merge` takes it."""
        return self.device.upload(values[self.slabs.planes(len(values))])

    def power(self, field: Field | Modes, other: Field | Modes | None = None) -> Array:
        """Σ |fftn(field)|² / n³ over the modes of each k², or the cross power with `other`.

        It sums to Σ field·other.
        """
        second = None if other is None else self._source(other)
        return self._core.power(self._source(field), second, self._exposed(self._gain))

    def _derivatives(self, field: Field, table: Array, order: int) -> Field:
        result = self.device.empty((3 * order, *field.shape), self.dtype)
        expose = self.device.expose
        self._core.derivatives(expose(field), self._exposed(table), order, expose(result))
        return result

    def _source(self, field: Field | Modes) -> tuple[object, bool]:
        is_modes = isinstance(field, Modes)
        return self.device.expose(field.array if is_modes else field), is_modes

    def _exposed(self, table: Array | None) -> object:
        return None if table is None else self.device.expose(self.device.upload(table))

    def _rows(
        self, bands: Sequence[Band], parts: Sequence[Field]
    ) -> list[tuple[int, object, object]]:
        tables, pairs = self._band_tables, zip(bands, parts, strict=True)
        tables.update({band: self._exposed(band.table) for band in bands if band not in tables})
        return [(band.n, tables[band], self.device.expose(x)) for band, x in pairs]


def largest_modes(isotropic: Isotropic, field: Field) -> Array:
    """The 27 modes up to one fundamental along each axis, as the values on a 3³ grid."""
    return isotropic.coarse(field, Band.whole(min(isotropic.n, 3))).ravel()


def sphere_window(x: Array) -> Array:
    """The mean of a wave over a sphere, for x = kR > 0."""
    return np.asarray(3 * spherical_jn(1, x) / x)


def wavenumbers(n: int) -> Array:
    """The |k| of each entry of a table for n³ fields, in units of the fundamental 2π/L."""
    return np.sqrt(np.arange(3 * (n // 2) ** 2 + 1))


def mode_counts(n: int) -> Array:
    """How many modes have each k². Both k and −k count, so these are real degrees of freedom."""
    squares = np.fft.fftfreq(n, 1 / n).round().astype(np.int64) ** 2
    in_plane = np.bincount((squares[:, None] + squares).ravel())
    counts = np.zeros(len(wavenumbers(n)), np.int64)
    for square in squares:
        counts[square : square + len(in_plane)] += in_plane
    return counts
