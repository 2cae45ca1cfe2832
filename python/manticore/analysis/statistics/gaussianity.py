"""How closely a field of white noise follows the unit normal distribution."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from manticore.arrays import Array

EDGES = np.linspace(-5, 5, 51)
NORMAL_QUANTILES = np.linspace(-3.5, 3.5, 29)
MOMENTS = ("mean", "variance", "skewness", "excess kurtosis")
NORMAL_MOMENTS = np.array([0.0, 1.0, 0.0, 0.0])


@dataclass(frozen=True)
class Gaussianity:
    """The one-point statistics of a field's values.

    pdf: their probability density in each bin between `EDGES`.
    moments: their mean, variance, skewness and excess kurtosis.
    quantiles: the values that would equal `NORMAL_QUANTILES` for a unit normal distribution.
    """

    pdf: Array
    moments: Array
    quantiles: Array


def gaussianity(noise: Array) -> Gaussianity:
    """The PDF, moments and quantiles of all the values in `noise`, which may have any shape."""
    values = np.sort(noise, axis=None)
    mean = values.mean(dtype=np.float64)
    centred = values - values.dtype.type(mean)
    squared = centred * centred
    second, third, fourth = (
        x.mean(dtype=np.float64) for x in (squared, squared * centred, squared * squared)
    )
    counts = np.diff(np.searchsorted(values, EDGES.astype(values.dtype)))
    ranks = (ndtr(NORMAL_QUANTILES) * values.size).astype(np.int64)
    return Gaussianity(
        pdf=counts / np.diff(EDGES) / values.size,
        moments=np.array([mean, second, third / second**1.5, fourth / second**2 - 3]),
        quantiles=values[ranks].astype(np.float64),
    )


def normal_pdf(x: Array) -> Array:
    """The unit normal density, exp(−x²/2)/√2π."""
    return np.asarray(np.exp(-0.5 * x**2) / np.sqrt(2 * np.pi))


def moment_errors(size: int) -> Array:
    """The standard deviation of each of the four `MOMENTS`, among sets of `size` normal values."""
    return np.asarray(np.sqrt(np.array([1, 2, 6, 24]) / size))


def quantile_errors(size: int) -> Array:
    """The standard deviation of each of `NORMAL_QUANTILES`, among sets of `size` normal values."""
    below, density = ndtr(NORMAL_QUANTILES), normal_pdf(NORMAL_QUANTILES)
    return np.asarray(np.sqrt(below * (1 - below) / size) / density)
