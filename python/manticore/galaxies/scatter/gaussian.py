"""Counts with Gaussian errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.errors import require
from manticore.galaxies.scatter.law import VoxelTerms
from manticore.terms.parameter import Parameter


@dataclass(frozen=True)
class Gaussian:
    """N is normal about λ. Its variance is a factor times the count of a uniform universe."""

    parameters: Sequence[Parameter] = (
        Parameter("log_noise", centre=0.0, width=1.0, low=-5.0, high=5.0),
    )

    def voxel_terms(
        self, counts: Field, log_mean: Field, log_uniform: Field, log_rho: Field, theta: Field
    ) -> VoxelTerms:
        """ln p = −((N − λ)²/σ² + ln 2πσ²)/2 and its derivatives, where σ² = ν λ_uniform."""
        xp = namespace(log_mean)
        mean, log_variance = xp.exp(log_mean), log_uniform + theta[0]
        pull = (counts - mean) * xp.exp(-log_variance)
        squares = pull * (counts - mean)
        values = -0.5 * (squares + log_variance + float(np.log(2 * np.pi)))
        by_log_variance = 0.5 * (squares - 1)
        return VoxelTerms(values, pull * mean, by_log_variance, 0.0, [by_log_variance])

    def draw(self, rng: np.random.Generator, mean: Array, log_rho: Array, theta: Array) -> Array:
        """A catalogue needs whole numbers, so they are Poisson's."""
        require(theta[0] == 0, "A mock's counts are Poisson, so its log_noise must be 0.")
        return rng.poisson(mean)
