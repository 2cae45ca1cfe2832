"""The galaxy laws whose formulae are in the compiled core, under `cpp/posterior`."""

import math

import numpy as np

from manticore.arrays import Array
from manticore.compiled import kernels


def compiled_law(name: str, theta: Array, *inputs: Array) -> Array:
    """The law's value and then its slopes, along the first axis. The other axes broadcast."""
    theta, shape = np.asarray(theta), np.shape(inputs[0])
    law = getattr(kernels(np.result_type(theta, *inputs)), name)
    is_table = len(shape) == 2 and theta.shape[2:] == (1,) and shape[0] in (1, theta.shape[1])
    if is_table and all(np.shape(x) == shape for x in inputs[1:]):
        return np.asarray(law(theta, *inputs))

    # The core wants a table in which theta is the same along each row.
    shape = np.broadcast_shapes(theta.shape[1:], *map(np.shape, inputs))
    width = math.prod(shape) if theta[0].size == 1 else 1
    width = shape[-1] if theta[0].size > 1 and theta.shape[-1] == 1 else width
    rows = math.prod(shape) // max(width, 1)

    def table(values: Array) -> Array:
        return np.broadcast_to(values, shape).reshape(rows, width)

    terms = law(np.array([table(row)[:, :1] for row in theta]), *map(table, inputs))
    return np.asarray(terms.reshape(len(terms), *shape))
