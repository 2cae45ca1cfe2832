"""Eight particles in each voxel, moved by a displacement that is known only at the nodes."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Lock

import numpy as np
from scipy import fft

from manticore.arrays import Array
from manticore.compiled import core

_OFFSETS = (-0.25, 0.25)  # of the particles from their node along each axis, in voxels
_BLOCK_VOXELS = 2**16  # so that a block's work stays in the processor's cache


def count_subparticles(displacement: Array, marked: Array) -> Array:
    """How many end in each voxel: from unmarked voxels, and from `marked` ones; shape (2, n, n, n).

    The displacement, in voxels and with shape (3, n, n, n), is interpolated by Fourier shifts.
    They are made one axis at a time, so that particles share those along x and y.
    """
    n, threads = len(marked), core.thread_count()
    counts, lock = np.zeros((2, n, n, n), np.int32), Lock()
    shifts, nodes = {offset: _shift(n, offset) for offset in _OFFSETS}, np.arange(n, dtype="f4")
    planes = max(_BLOCK_VOXELS // n**2, 1)

    def count(along_x: Array, dx: float, block: slice) -> None:
        modes = fft.rfft2(along_x[:, block])
        kinds = marked[block] * np.intp(n**3)
        for dy in _OFFSETS:
            along_y = fft.ifft(modes * shifts[dy][:, None], axis=2, overwrite_x=True)
            for dz in _OFFSETS:
                cells = fft.irfft(along_y * shifts[dz][: n // 2 + 1], n, overwrite_x=True)
                cells[0] += nodes[block, None, None] + (dx + 0.5)
                cells[1] += nodes[:, None] + (dy + 0.5)
                cells[2] += nodes + (dz + 0.5)
                slots = kinds + _periodic_voxels(cells, n)
                with lock:
                    np.add.at(counts.ravel(), slots.ravel(), np.int32(1))

    modes = fft.rfft(np.asarray(displacement, np.float32), axis=1, workers=threads)
    blocks = [slice(start, start + planes) for start in range(0, n, planes)]
    with ThreadPoolExecutor(threads) as pool:
        for dx in _OFFSETS:
            shifted = modes * shifts[dx][: n // 2 + 1, None, None]
            along_x = fft.irfft(shifted, n, axis=1, overwrite_x=True, workers=threads)
            list(pool.map(partial(count, along_x, dx), blocks))
    return counts


def _periodic_voxels(cells: Array, n: int) -> Array:
    """The flat indices of positions (3, ...), which it overwrites."""
    whole = np.floor(cells, out=cells).astype(np.int32)
    whole -= whole // n * n  # NumPy vectorises this, but not the remainder
    x, y, z = whole
    return np.asarray((x * n + y) * np.intp(n) + z)


def _shift(n: int, cells: float) -> Array:
    """The factors that evaluate a field so far along one axis."""
    phases = np.exp(2j * np.pi * np.fft.fftfreq(n) * cells)
    return np.where(2 * np.arange(n) == n, phases.real, phases).astype(np.complex64)
