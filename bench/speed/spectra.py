"""Compares the power spectrum and the bispectrum with Pylians', in value and in time.

python bench/speed/spectra.py [N ...]

Pylians must be installed beside Manticore. Both get the same threads, and the best of three calls.
"""

import argparse
import contextlib
import io
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import manticore as mc
from manticore.analysis.statistics import spectra
from manticore.compiled import core

BOX, ANGLES = 500.0, np.linspace(10, 170, 9)


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    results, clear = [], spectra._unit_products.cache_clear
    with contextlib.redirect_stdout(io.StringIO()):
        seconds = timeit.repeat(lambda: results.append(function()), clear, repeat=3, number=1)
    return results[-1], min(seconds)


def compare(n: int) -> None:
    import Pk_library

    grid, threads = mc.Grid(n, BOX), core.thread_count()
    model = mc.ForwardModel(grid, mc.Cosmology.named("des-y3"), mc.LPT(2))
    field = model(np.random.default_rng(n).standard_normal(grid.shape))

    def report(name: str, ours: Callable[[], np.ndarray], theirs: Callable[[], np.ndarray]) -> None:
        (a, our_time), (b, their_time) = timed(ours), timed(theirs)
        a = a[: len(b)]
        print(
            f"{n}³ {name:28} differ by {abs(a / b - 1).max():.0e}; "
            f"{our_time:.3f} s against {their_time:.3f} s: {their_time / our_time:.1f}×"
        )

    report(
        "power",
        lambda: mc.power_spectrum(field, grid, deconvolve="cic").power,
        lambda: Pk_library.Pk(field, BOX, 0, "CIC", threads, False).Pk[: n // 2 - 1, 0],
    )
    for share in (0.051, 0.153):
        k1, k2 = share * n * grid.fundamental * np.array([1, 2])
        report(
            f"bispectrum, k₂ = {4 * share:.1f} Nyquist",
            lambda k=(k1, k2): mc.bispectrum(field, grid, *k, ANGLES, deconvolve="cic").bispectrum,
            lambda k=(k1, k2): Pk_library.Bk(field, BOX, *k, np.radians(ANGLES), "CIC", threads).B,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[64, 160, 256])
    for size in parser.parse_args().sizes:
        compare(size)
