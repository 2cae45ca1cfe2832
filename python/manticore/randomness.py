"""Counter-based random numbers from explicit seeds."""

import zlib

import numpy as np
from numpy.typing import DTypeLike

from manticore.arrays import Array, Field, beside, namespace

_ROW = 2**14


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """An independent generator for each seed, purpose and tuple of indices."""
    key = (zlib.crc32(purpose.encode()), *indices)
    return np.random.Generator(np.random.Philox(np.random.SeedSequence(seed, spawn_key=key)))


def white_noise(
    rng: np.random.Generator, shape: tuple[int, ...], dtype: DTypeLike = np.float32
) -> Array:
    """Standard normal values. Each x plane has its own counter, so a slab can be drawn alone."""
    key = rng.integers(2**63, size=2)
    noise = np.empty(shape, dtype)
    for x in range(shape[0]):
        plane = np.random.Generator(np.random.Philox(key=key, counter=[0, 0, 0, x]))
        noise[x] = plane.standard_normal(shape[1:])
    return noise


def white_noise_like(rng: np.random.Generator, field: Field) -> Field:
    """Drawn on the host, so that every device gets the same numbers."""
    dtype = np.float32 if field.dtype == namespace(field).float32 else np.float64
    rows = white_noise(rng, (-(-field.size // _ROW), min(field.size, _ROW)), dtype)
    return beside(field, rows.ravel()[: field.size].reshape(field.shape))
