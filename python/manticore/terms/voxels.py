"""The values of a field in a list of voxels."""

import numpy as np

from manticore.arrays import Array, Field, namespace, take
from manticore.devices import Device


class Entries:
    """`voxels` has any shape, and may list a voxel many times. The fields are on `device`, and so
    are the values unless they go `to_host`."""

    def __init__(
        self, voxels: Array, field_size: int, device: Device, to_host: bool = True
    ) -> None:
        distinct, of_entry = np.unique(voxels.ravel(), return_inverse=True)
        is_listed = np.zeros(field_size, bool)
        is_listed[distinct] = True
        self._device, self._is_listed = device, device.upload(is_listed)
        self._groups = None if to_host else _Groups(of_entry, device)
        self._taken = device.upload((distinct if to_host else voxels.ravel()).astype(np.intp))
        self._of_entry = of_entry.reshape(voxels.shape)

    def of(self, field: Field) -> Field:
        values = take(field, self._taken)
        if self._groups:
            return namespace(values).reshape(values, self._of_entry.shape)
        return np.take(self._device.to_host(values), self._of_entry)

    def adjoint(self, cotangent: Field, like: Field) -> Field:
        if self._groups:
            sums = self._groups.sums(cotangent)
        else:
            sums = self._device.upload(np.bincount(self._of_entry.ravel(), cotangent.ravel()))
        xp = namespace(like)
        field = xp.zeros_like(self._is_listed, dtype=like.dtype)
        field[self._is_listed] = xp.astype(sums, like.dtype)
        return xp.reshape(field, like.shape)


class _Groups:
    """NumPy's `bincount` for any device. It adds in a fixed order: the first entry of every group,
    then the second of each that has one, and so on."""

    def __init__(self, of_entry: Array, device: Device) -> None:
        sizes, in_groups = np.bincount(of_entry), np.argsort(of_entry, kind="stable")
        largest_first = np.argsort(-sizes, kind="stable")
        starts = (np.cumsum(sizes) - sizes)[largest_first]
        self._rounds = [
            device.upload(in_groups[starts[: np.count_nonzero(sizes > turn)] + turn])
            for turn in range(sizes.max(initial=1))
        ]
        self._places = device.upload(np.argsort(largest_first))

    def sums(self, values: Field) -> Field:
        totals = take(values, self._rounds[0])
        for entries in self._rounds[1:]:
            totals[: entries.size] += take(values, entries)
        return take(totals, self._places)
