"""Response-weighted moments of the density: equations 7 to 10 of McAlpine et al. (2025)."""

import numpy as np

from manticore.arrays import Array
from manticore.terms.histogram import DENSITY_FLOOR, Histogram

NAMES = ("mean", "variance", "skewness", "kurtosis")
_MIN_VARIANCE = 1e-12


class Moments:
    """`values` has a row for each of `NAMES`, and a column for each sub-catalogue."""

    def __init__(self, histogram: Histogram) -> None:
        weights = histogram.weights[:-1]
        self._volume = weights.sum(axis=1)
        contrast = np.exp(histogram.log_rho) - DENSITY_FLOOR - 1

        def average(values: Array) -> Array:
            return np.asarray((weights * values).sum(axis=1) / self._volume)

        mean = average(contrast)
        self._excess = contrast - mean[:, None]
        squared = self._excess**2
        variance = np.maximum(average(squared), _MIN_VARIANCE)
        skewness = average(squared * self._excess) / variance**1.5
        self.values = np.array([mean, variance, skewness, average(squared**2) / variance**2 - 3])

    def adjoint(self, cotangent: Array) -> Array:
        """From the cotangent of the first three rows to that of the histogram's weights.

        A window's total weight does not depend on the density, so constants are left out.
        """
        by_mean, by_variance, by_skewness = cotangent[..., None]
        _, variance, skewness, _ = self.values[..., None]
        excess = self._excess
        of_skewness = (
            excess**2 - 3 * variance
        ) / variance**1.5 - 1.5 * skewness * excess / variance
        by_weights = excess * (by_mean + by_variance * excess + by_skewness * of_skewness)
        return np.vstack([by_weights / self._volume[:, None], np.zeros(excess.shape[1])])
