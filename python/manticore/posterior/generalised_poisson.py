"""Counts that scatter more than Poisson's: equations 22 to 25 of McAlpine et al. (2025)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array
from manticore.posterior.parameter import Parameter

MAX_DISPERSION = 0.95
_TINY = 1e-300


@dataclass(frozen=True)
class GeneralisedPoisson:
    """Equation 22, with μ = λ(1 − b). The mean is λ, and the variance λ/(1 − b)².

    p(N) = μ (μ + N b)^(N − 1) exp(−μ − N b) / N!
    """

    parameters: Sequence[Parameter] = (
        Parameter("log_b_alpha", centre=-3.0, width=2.0, low=-11.0, high=1.0),
        Parameter("b_beta", centre=0.5, width=0.7, low=-2.0, high=3.0),
    )

    def dispersion(self, log_rho: Array, theta: Array) -> Array:
        """Equation 25, b = b_α ρ^b_β, bent smoothly so that it stays below `MAX_DISPERSION`."""
        log_b_alpha, b_beta = theta
        unbounded = np.exp(log_b_alpha + b_beta * log_rho)
        return np.asarray(unbounded / np.sqrt(1 + (unbounded / MAX_DISPERSION) ** 2))

    def empty_rate(self, log_rho: Array, theta: Array) -> Array:
        return 1 - self.dispersion(log_rho, theta)

    def empty_rate_slopes(self, log_rho: Array, theta: Array) -> Sequence[Array]:
        by_log_b = -_slope_by_log(self.dispersion(log_rho, theta))
        return by_log_b * theta[1], by_log_b, by_log_b * log_rho

    def occupied(self, counts: Array, log_mean: Array, log_rho: Array, theta: Array) -> Array:
        b = self.dispersion(log_rho, theta)
        spread = np.exp(log_mean) * (1 - b) + counts * b + _TINY
        return np.asarray(log_mean + np.log(1 - b) + (counts - 1) * np.log(spread) - counts * b)

    def occupied_slopes(
        self, counts: Array, log_mean: Array, log_rho: Array, theta: Array
    ) -> Sequence[Array]:
        b, mean = self.dispersion(log_rho, theta), np.exp(log_mean)
        by_spread = (counts - 1) / (mean * (1 - b) + counts * b + _TINY)
        by_log_b = (by_spread * (counts - mean) - counts - 1 / (1 - b)) * _slope_by_log(b)
        return 1 + by_spread * mean * (1 - b), by_log_b * theta[1], by_log_b, by_log_b * log_rho

    def draw(self, rng: np.random.Generator, mean: Array, log_rho: Array, theta: Array) -> Array:
        """N is the size of a family with Poisson(μ) founders, and Poisson(b) children each."""
        b = self.dispersion(log_rho, theta)
        generation = rng.poisson(mean * (1 - b))
        counts, alive = generation.copy(), np.arange(len(generation))
        while generation.any():
            alive, generation = alive[generation > 0], generation[generation > 0]
            generation = rng.poisson(generation * b[alive])
            counts[alive] += generation
        return np.asarray(counts)


def _slope_by_log(b: Array) -> Array:
    """The derivative of the bent dispersion by the logarithm of the unbounded one."""
    return np.asarray(b * (1 - (b / MAX_DISPERSION) ** 2))
