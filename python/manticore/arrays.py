"""The two kinds of array, and helpers that suit either."""

from typing import Any, TypeAlias

import array_api_compat.numpy
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""An array on the host."""

Field: TypeAlias = Any
"""An array on a model's device. Code that handles one keeps to the array API standard."""


def namespace(field: Field) -> Any:
    """The array API namespace that goes with `field`: NumPy's on the host, or CuPy's on a GPU."""
    if type(field) is np.ndarray:  # the general search is slow, for inner loops
        return array_api_compat.numpy
    return array_api_compat.array_namespace(field)


def all_finite(field: Field) -> bool:
    """Whether `field` holds no NaN and no infinity. It looks only at this rank's part."""
    xp = namespace(field)
    return bool(xp.all(xp.isfinite(field)))


def take(field: Field, voxels: Field) -> Field:
    """The values of `field` at the flat indices `voxels`, which must be on the same device."""
    xp = namespace(field)
    return xp.take(xp.reshape(field, (-1,)), voxels)
