"""Dense algebra, on one thread so that its rounding does not depend on the machine's."""

import numpy as np

from manticore.arrays import Array
from manticore.machine import on_one_thread


def principal_axes(samples: Array) -> Array:
    """Orthonormal rows, from the one along which the rows of `samples` are largest."""
    rows = samples.astype(np.float64)
    with on_one_thread():
        axes = np.linalg.eigh(rows @ rows.T)[1].T[::-1] @ rows
    lengths = np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-300)
    return np.asarray(axes / lengths, samples.dtype)
