"""Counts that scatter more than Poisson's: equations 22 to 25 of McAlpine et al. (2025)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array
from manticore.galaxies.compiled_laws import compiled_law
from manticore.terms.parameter import Parameter


@dataclass(frozen=True)
class GeneralisedPoisson:
    """Equation 22, with μ = λ(1 − b). The mean is λ, and the variance λ/(1 − b)².

    p(N) = μ (μ + N b)^(N − 1) exp(−μ − N b) / N!
    """

    parameters: Sequence[Parameter] = (
        Parameter("log_b_alpha", centre=-3.0, width=2.0, low=-11.0, high=1.0),
        Parameter("b_beta", centre=0.5, width=0.7, low=-2.0, high=3.0),
    )

    def empty_terms(self, log_rho: Array, theta: Array) -> Array:
        """`empty_rate` and then its slopes, along the first axis, from one pass."""
        return compiled_law("generalised_poisson_empty", theta, log_rho)

    def occupied_terms(self, counts: Array, log_mean: Array, log_rho: Array, theta: Array) -> Array:
        """`occupied` and then its slopes, along the first axis, from one pass."""
        return compiled_law("generalised_poisson_occupied", theta, counts, log_mean, log_rho)

    def dispersion(self, log_rho: Array, theta: Array) -> Array:
        """Equation 25, b = b_α ρ^b_β, bent smoothly so that it stays below 0.95."""
        return 1 - self.empty_rate(log_rho, theta)

    def empty_rate(self, log_rho: Array, theta: Array) -> Array:
        """−ln p(0) / λ = 1 − b."""
        return np.asarray(self.empty_terms(log_rho, theta)[0])

    def empty_rate_slopes(self, log_rho: Array, theta: Array) -> Sequence[Array]:
        """The derivatives of `empty_rate` by ln ρ, ln b_α and b_β."""
        return list(self.empty_terms(log_rho, theta)[1:])

    def occupied(self, counts: Array, log_mean: Array, log_rho: Array, theta: Array) -> Array:
        """ln [N! p(N) / p(0)] = ln μ + (N − 1) ln(μ + N b) − N b."""
        return np.asarray(self.occupied_terms(counts, log_mean, log_rho, theta)[0])

    def occupied_slopes(
        self, counts: Array, log_mean: Array, log_rho: Array, theta: Array
    ) -> Sequence[Array]:
        """The derivatives of `occupied` by ln λ, ln ρ, ln b_α and b_β."""
        return list(self.occupied_terms(counts, log_mean, log_rho, theta)[1:])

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
