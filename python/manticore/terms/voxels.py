"""Reading a field in chosen voxels or at chosen points, and the adjoints of that."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array, Field, namespace, take
from manticore.devices import Device
from manticore.errors import require
from manticore.forward import ForwardModel


class VoxelList:
    """A list of voxels, by flat index into fields of `field_size` entries on `device`.

    `voxels` has any shape, and may list a voxel many times. The values that are read go to the host
    if `to_host` is set, and otherwise stay on the device.
    """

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
        """The field's values in the voxels, in the shape of `voxels`."""
        values = take(field, self._taken)
        if self._groups:
            return namespace(values).reshape(values, self._of_entry.shape)
        return np.take(self._device.to_host(values), self._of_entry)

    def adjoint(self, cotangent: Field, like: Field) -> Field:
        """A field like `like`, in which each voxel has the sum of its entries of `cotangent`."""
        if self._groups:
            sums = self._groups.sums(cotangent)
        else:
            sums = self._device.upload(np.bincount(self._of_entry.ravel(), cotangent.ravel()))
        xp = namespace(like)
        field = xp.zeros_like(self._is_listed, dtype=like.dtype)
        field[self._is_listed] = xp.astype(sums, like.dtype)
        return xp.reshape(field, like.shape)


class Interpolation:
    """Trilinear interpolation of a model's fields at `positions` [Mpc/h from the observer, along
    the ICRS axes], of shape (points, 3). It works on any device and on slabs.

    components: 1 for a scalar field, or 3 for a vector.
    """

    def __init__(self, model: ForwardModel, positions: ArrayLike, components: int = 1) -> None:
        grid, points = model.grid, np.asarray(positions, float)
        require(points.ndim == 2 and points.shape[1] == 3, "positions must have shape (points, 3).")
        outside = np.count_nonzero(~grid.contains(points))
        require(not outside, f"{outside} of the {len(points)} positions are not in the box.")
        corner, fraction = np.divmod(grid.in_cells(points), 1)
        offsets = np.array(list(product((0, 1), repeat=3)))[:, None]
        x, y, z = np.moveaxis((corner.astype(np.intp) + offsets) % grid.n, -1, 0)
        weights = np.where(offsets, fraction, 1 - fraction).prod(axis=-1)

        x, size = x - model.planes.start, model.shape[0] * grid.n**2
        is_own = (x >= 0) & (x < model.shape[0])
        voxels = ((x * grid.n + y) * grid.n + z)[is_own] + size * np.arange(components)[:, None]
        self._voxels = VoxelList(voxels, components * size, model.device)
        self._weights, self._point = weights[is_own], np.nonzero(is_own)[1]
        self._count, self._slabs = len(points), model.slabs

    def of(self, field: Field) -> Array:
        """The field at the points, with shape (components, points), on every rank's host."""
        terms = self._voxels.of(field) * self._weights
        return self._slabs.sum([np.bincount(self._point, row, self._count) for row in terms])

    def adjoint(self, cotangent: Array, like: Field) -> Field:
        """The gradient of Σ cotangent · `of(field)` by a field like `like`."""
        return self._voxels.adjoint(cotangent[:, self._point] * self._weights, like)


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
