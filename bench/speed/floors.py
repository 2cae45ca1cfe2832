"""The least time that a job's FFTs, or its traffic to memory, could take on this machine."""

import multiprocessing
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np


@cache
def _worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def apart(function, *arguments) -> float:
    """In another process, because a child's peak memory starts at its parent's."""
    return _worker().submit(function, *arguments).result()


def best_seconds(work, repeats: int) -> float:
    return min(timeit.repeat(work, repeat=repeats, number=1))


@cache
def fft_pair_seconds(n: int, dtype: str, threads: int) -> float:
    """A real 3D transform and its inverse, in place and unnormalised, by FFTW's measured plans."""
    import pyfftw

    modes = pyfftw.zeros_aligned((n, n, n // 2 + 1), np.result_type(dtype, np.complex64))
    real, options = modes.view(dtype)[..., :n], {"axes": (0, 1, 2), "threads": threads}
    forward = pyfftw.FFTW(real, modes, **options)
    inverse = pyfftw.FFTW(modes, real, direction="FFTW_BACKWARD", **options)
    modes[...] = 0
    return best_seconds(
        lambda: (forward.execute(), inverse.execute()), 3 + 2**27 // max(n, 64) ** 3
    )


@cache
def _seconds_per_byte() -> float:
    source, target = np.ones(2**25), np.ones(2**25)
    return best_seconds(lambda: np.copyto(target, source), 4) / source.nbytes


def copy_seconds(size: float) -> float:
    """For one thread to copy so many bytes that are not in the cache."""
    return size * _seconds_per_byte()
