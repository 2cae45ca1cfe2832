"""Linear maps of a three-dimensional array that act on each axis in turn."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.devices import beside, on_host
from manticore.machine import on_one_thread
from manticore.parallel import Ranks


def along_axes(matrices: Sequence[Field], values: Field) -> Field:
    """Σ X[a, i] Y[b, j] Z[c, k] values[i, j, k], for the `matrices` X, Y and Z. All are on one
    device."""
    x, y, z = matrices
    xp = namespace(values)
    with on_one_thread():
        partial = xp.matmul(y, xp.matmul(values, z.T))
        rows = xp.matmul(x, xp.reshape(partial, (partial.shape[0], -1)))
    return xp.reshape(rows, (x.shape[0], y.shape[0], z.shape[0]))


def waves(x: Array, k: Array, order: int = 0) -> Array:
    """The Hartley waves cos kx + sin kx, or their derivatives of that `order`, with shape (x, k).

    Over a period they are orthogonal, and a product of one for each axis has a single |k|.
    """
    return np.asarray(2**0.5 * k**order * np.cos(np.outer(x, k) + np.pi * (order / 2 - 1 / 4)))


class LongestModes:
    """The amplitudes of an n³ field's Hartley waves, up to `reach` fundamentals along each axis and
    with phases from the box's centre. Unit white noise gives unit white noise, on any grid."""

    def __init__(self, n: int, reach: int, slabs: Ranks) -> None:
        numbers, self._slabs = np.arange(-reach, reach + 1), slabs
        matrix = waves(np.arange(n) / n - 0.5, 2 * np.pi * numbers) / n**0.5
        self._matrices = [matrix[slabs.planes(n)], matrix, matrix]

    def __call__(self, field: Field) -> Array:
        """The amplitudes, on every rank's host."""
        matrices = [_as(field, matrix.T) for matrix in self._matrices]
        return self._slabs.sum(on_host(along_axes(matrices, field)).astype(float))

    def adjoint(self, amplitudes: Array, like: Field) -> Field:
        """The field that has those amplitudes and no others, as this rank's slab."""
        return along_axes([_as(like, matrix) for matrix in self._matrices], _as(like, amplitudes))


def _as(field: Field, values: Array) -> Field:
    return namespace(field).astype(beside(field, values), field.dtype)
