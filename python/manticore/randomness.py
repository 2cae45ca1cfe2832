"""Counter-based random numbers from explicit seeds."""

import zlib

import numpy as np
from numpy.typing import DTypeLike

from manticore.arrays import Array, Field, beside, namespace
from manticore.parallel import ALONE, Ranks

_ROW = 2**14


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """An independent generator for each seed, purpose and tuple of indices."""
    key = (zlib.crc32(purpose.encode()), *indices)
    return np.random.Generator(np.random.Philox(np.random.SeedSequence(seed, spawn_key=key)))


def white_noise(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    dtype: DTypeLike = np.float32,
    planes: slice = slice(None),
) -> Array:
    """Standard normal values. Each x plane has its own counter, so some can be drawn alone."""
    key, wanted = rng.integers(2**63, size=2), range(shape[0])[planes]
    noise = np.empty((len(wanted), *shape[1:]), dtype)
    for index, x in enumerate(wanted):
        plane = np.random.Generator(np.random.Philox(key=key, counter=[0, 0, 0, x]))
        noise[index] = plane.standard_normal(shape[1:])
    return noise


def white_noise_like(rng: np.random.Generator, field: Field, ranks: Ranks = ALONE) -> Field:
    """Drawn on the host, so that every device gets the same numbers, on any number of ranks."""
    dtype = np.float32 if field.dtype == namespace(field).float32 else np.float64
    start, total = ranks.span(field.size)
    wanted = slice(start // _ROW, -(-(start + field.size) // _ROW))
    rows = white_noise(rng, (-(-total // _ROW), min(total, _ROW)), dtype, wanted)
    return beside(field, rows.ravel()[start % _ROW :][: field.size].reshape(field.shape))
