"""Dense algebra, on one thread so that its rounding does not depend on the machine's."""

from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from manticore.arrays import Array

_pools = cache(ThreadpoolController)


def on_one_thread() -> AbstractContextManager[object]:
    """Within this, BLAS and LAPACK use one thread."""
    return _pools().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


def principal_axes(samples: Array) -> Array:
    """Orthonormal rows, from the one along which the rows of `samples` are largest."""
    rows = samples.astype(np.float64)
    with on_one_thread():
        axes = np.linalg.eigh(rows @ rows.T)[1].T[::-1] @ rows
    lengths = np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-300)
    return np.asarray(axes / lengths, samples.dtype)
