"""The mean of a Gaussian field, given data with independent noise in each voxel."""

from manticore.arrays import Array, Field, namespace
from manticore.errors import InputError
from manticore.fourier import Isotropic

_MAX_ITERATIONS = 10_000


def wiener_mean(
    isotropic: Isotropic, variance: Array, precision: Field, source: Field, tolerance: float
) -> Field:
    """Solves (S⁻¹ + q) s = j by conjugate gradients, preconditioned with S.

    `variance` is the table of S. It stops once the error is below `tolerance` posterior deviations,
    as a root mean square over the voxels, and below that share of the first one.
    """
    dot = isotropic.slabs.dot
    mean, residual = namespace(source).zeros_like(source), source
    direction, whitened = isotropic.filter(residual, variance), residual  # the latter is S⁻¹ of it
    size = dot(residual, direction)
    goal = tolerance**2 * min(size, isotropic.n**3)
    for _ in range(_MAX_ITERATIONS):
        if size <= goal:
            return mean
        curved = whitened + precision * direction
        step = size / dot(direction, curved)
        mean, residual = mean + step * direction, residual - step * curved
        smoothed, before = isotropic.filter(residual, variance), size
        size = dot(residual, smoothed)
        direction = smoothed + size / before * direction
        whitened = residual + size / before * whitened
    raise InputError("The Wiener mean did not converge. Use float64.")
