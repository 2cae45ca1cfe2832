"""The compiled core, in the fastest build that this processor can run.

Set MANTICORE_SIMD=generic to use the build that needs no vector extensions.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from manticore.compiled import processor

if TYPE_CHECKING:
    import numpy as np

    from manticore.compiled.generic import _Host

# GCC's OpenMP spins for milliseconds at each barrier, which makes a run tens of times slower
# once another job takes a core. It reads this setting once, when the core is loaded.
_SHORTEN_SPIN = not os.environ.keys() & {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"}
if _SHORTEN_SPIN:
    os.environ["GOMP_SPINCOUNT"] = "1000"

if TYPE_CHECKING or not processor.supports_avx2() or os.environ.get("MANTICORE_SIMD") == "generic":
    from manticore.compiled import generic as core
else:
    from manticore.compiled import avx2 as core

if _SHORTEN_SPIN:
    del os.environ["GOMP_SPINCOUNT"]

__all__ = ["core", "kernels"]


def kernels(dtype: np.dtype[np.generic]) -> _Host:
    """The compiled galaxy laws and sums for NumPy's arrays: in float32, or else in float64."""
    return core.host32 if dtype.char == "f" else core.host64
