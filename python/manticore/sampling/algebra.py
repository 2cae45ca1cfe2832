"""Dense decompositions, on one thread so that their rounding does not depend on the machine's."""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from manticore.arrays import Array

_pools = cache(ThreadpoolController)


def principal_axes(samples: Array) -> tuple[Array, Array]:
    """The mean squares of the rows of `samples` along their axes, largest first, and those axes."""
    rows = samples.astype(np.float64)
    with _pools().limit(limits=1, user_api="blas"):
        squares, mixtures = np.linalg.eigh(rows @ rows.T)
        axes = mixtures.T[::-1] @ rows
    lengths = np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-300)
    return squares[::-1] / len(rows), axes / lengths
