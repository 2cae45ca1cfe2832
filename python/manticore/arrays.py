"""The two kinds of array, and sums over fields on any device."""

from typing import Any, TypeAlias

import array_api_compat
import numpy as np
from numpy.typing import NDArray

from manticore.compiled import kernels

Array = NDArray[Any]
"""An array on the host."""

Field: TypeAlias = Any
"""An array on a model's device. Code that handles one keeps to the array API standard."""


def namespace(field: Field) -> Any:
    return array_api_compat.array_namespace(field)


def all_finite(field: Field) -> bool:
    xp = namespace(field)
    return bool(xp.all(xp.isfinite(field)))


def dot(first: Field, second: Field) -> float:
    """In float64, and without BLAS, whose rounding depends on its threads."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return kernels(np.result_type(first, second)).dot(first, second)
    xp = namespace(first)
    return float(xp.sum(first * second, dtype=xp.float64))


def beside(field: Field, values: Array) -> Field:
    """Host `values` on the device that holds `field`."""
    return namespace(field).asarray(values, device=array_api_compat.device(field))


def take(field: Field, voxels: Field) -> Field:
    """The values at flat indices, which are on the same device."""
    xp = namespace(field)
    return xp.take(xp.reshape(field, (-1,)), voxels)
