"""The values of a field in a list of voxels, which are the only ones that leave its device."""

import numpy as np

from manticore.arrays import Array, Field, namespace, take
from manticore.devices import Device


class Entries:
    """`voxels` has any shape, and may list a voxel many times."""

    def __init__(self, voxels: Array, field_size: int, device: Device) -> None:
        distinct, of_entry = np.unique(voxels.ravel(), return_inverse=True)
        is_listed = np.zeros(field_size, bool)
        is_listed[distinct] = True
        self._device, self._of_entry = device, of_entry.reshape(voxels.shape)
        self._distinct = device.upload(distinct.astype(np.intp))
        self._is_listed = device.upload(is_listed)

    def of(self, field: Field) -> Array:
        return np.take(self._device.to_host(take(field, self._distinct)), self._of_entry)

    def adjoint(self, cotangent: Array, like: Field) -> Field:
        xp, sums = namespace(like), np.bincount(self._of_entry.ravel(), cotangent.ravel())
        field = xp.zeros_like(self._is_listed, dtype=like.dtype)
        field[self._is_listed] = xp.astype(self._device.upload(sums), like.dtype)
        return xp.reshape(field, like.shape)
