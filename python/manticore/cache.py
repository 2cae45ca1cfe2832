"""Arrays that are slow to compute, kept between commands."""

import gzip
import io
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.machine import cache_directory
from manticore.storage import atomically, digest


def cached_array(folder: str, key: Any, compute: Callable[[], Array]) -> Array:
    """The result of `compute()`, read from the cache if an earlier call left it there.

    A damaged file is made again, and a cache that cannot be written is done without.

    folder: the folder for this kind of result, within the cache directory.
    key: all that the result depends on, in any form that `storage.describe` takes.
    """
    path = cache_directory() / folder / f"{digest([key, _release()])}.npy.gz"
    with suppress(OSError, EOFError, ValueError, zlib.error):
        return np.asarray(np.load(io.BytesIO(gzip.decompress(path.read_bytes()))))
    values = compute()
    with suppress(OSError), atomically(path) as partial, gzip.open(partial, "wb", 1) as file:
        np.save(file, values)
    return values


@cache
def _release() -> str:
    return version("manticore-cosmo")
