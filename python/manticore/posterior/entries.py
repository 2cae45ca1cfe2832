"""The values of a field in a list of voxels, which are the only ones that leave its device."""

import numpy as np

from manticore.arrays import Array, Field, namespace, take
from manticore.devices import Device


class Entries:
    """A voxel may be listed many times."""

    def __init__(self, voxels: Array, field_size: int, device: Device) -> None:
        distinct, self._of_entry = np.unique(voxels, return_inverse=True)
        place = np.full(field_size, len(distinct), np.int32)
        place[distinct] = np.arange(len(distinct))
        self._device, self._distinct = device, device.upload(distinct)
        self._place = device.upload(place)

    def of(self, field: Field) -> Array:
        return np.take(self._device.to_host(take(field, self._distinct)), self._of_entry)

    def adjoint(self, cotangent: Array, like: Field) -> Field:
        sums = np.append(np.bincount(self._of_entry, cotangent), 0)
        xp = namespace(like)
        values = xp.astype(self._device.upload(sums), like.dtype)
        return xp.reshape(take(values, self._place), like.shape)
