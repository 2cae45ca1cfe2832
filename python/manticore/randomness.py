"""Counter-based random numbers from explicit seeds."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import DTypeLike

from manticore.arrays import Array, Field
from manticore.compiled import core
from manticore.devices import device_of
from manticore.parallel import ALONE, Ranks

_THREADED = 2**20  # values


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
    """Independent unit normal values on the host, for a field of `shape`.

    Each x plane has its own counter, so drawing only some `planes` gives the same values there as
    drawing them all.
    """
    key, wanted = rng.integers(2**63, size=2), range(shape[0])[planes]
    noise = np.empty((len(wanted), *shape[1:]), dtype)

    def draw(index: int) -> None:
        plane = np.random.Generator(np.random.Philox(key=key, counter=[0, 0, 0, wanted[index]]))
        noise[index] = plane.standard_normal(shape[1:])

    with ThreadPoolExecutor(core.thread_count()) as pool:
        list((pool.map if noise.size >= _THREADED else map)(draw, range(len(wanted))))
    return noise


def white_noise_like(rng: np.random.Generator, field: Field, ranks: Ranks = ALONE) -> Field:
    """Unit normal values with the shape and precision of `field`, drawn on its device.

    `field` may be a slab among `ranks`. Any device, and any number of ranks, gets the same numbers.
    """
    key = rng.integers(2**32, size=2).tolist()
    return device_of(field).normals(key, ranks.span(field.size)[0], field)
