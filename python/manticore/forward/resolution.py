"""White noise at another resolution, with the same phases."""

import numpy as np

from manticore.arrays import Array
from manticore.errors import require_count
from manticore.parallel import ALONE, Ranks
from manticore.randomness import white_noise


def at_resolution(noise: Array, n: int, rng: np.random.Generator, slabs: Ranks = ALONE) -> Array:
    """The whole field `noise` as unit white noise on n³ nodes of the same box. Each of `slabs` gets
    its own planes of the result.

    A finer grid keeps every mode of `noise`, and draws the others from `rng`. A coarser one keeps
    the modes that it can hold, so coarsening undoes refining.
    """
    require_count("The resolution", n, minimum=2)
    own = slabs.planes(n)
    if n == len(noise):
        return noise[own]
    if n < len(noise):
        return _along_each_axis(_coarsening(n, len(noise)), noise)[own]
    coarsening = _coarsening(len(noise), n)
    fine = white_noise(rng, (n, n, n), noise.dtype, own)
    drawn = slabs.sum(_along_each_axis(coarsening, fine, along_x=coarsening[:, own]))
    fine += _along_each_axis(coarsening.T, noise - drawn.astype(noise.dtype), coarsening.T[own])
    return fine


def at_cell_centres(noise: Array) -> Array:
    """The same field, half a voxel further along each axis.

    A mode on a Nyquist plane would vanish there, so it keeps its values along that axis.
    """
    n = len(noise)
    k = np.fft.rfftfreq(n, 1 / n).round()
    phases = np.where(2 * k == n, 1, np.exp(1j * np.pi * k / n))
    return _along_each_axis(
        np.fft.irfft(phases[:, None] * np.fft.rfft(np.eye(n), axis=0), n, 0), noise
    )


def _coarsening(coarse: int, fine: int) -> Array:
    """The matrix for one axis. Its rows are orthonormal, so white noise stays white."""
    modes = np.fft.rfft(np.eye(fine), axis=0, norm="ortho")[: coarse // 2 + 1]
    if coarse % 2 == 0:
        modes[-1] *= np.sqrt(2)  # the coarse grid's Nyquist mode is the cosine of the fine pair
    return np.fft.irfft(modes, coarse, axis=0, norm="ortho")


def _along_each_axis(matrix: Array, field: Array, along_x: Array | None = None) -> Array:
    """`along_x` is the part of the matrix that a slab needs."""
    for factor in matrix if along_x is None else along_x, matrix, matrix:
        field = np.tensordot(field, factor.astype(field.dtype), axes=(0, 1))
    return field
