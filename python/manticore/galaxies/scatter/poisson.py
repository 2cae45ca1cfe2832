"""Counts with Poisson's scatter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.terms.parameter import Parameter


@dataclass(frozen=True)
class Poisson:
    """p(N) = λ^N exp(−λ) / N!."""

    parameters: Sequence[Parameter] = ()

    def empty_rate(self, log_rho: Field, theta: Field) -> Field:
        """−ln p(0) / λ = 1."""
        return namespace(log_rho).ones_like(log_rho)

    def empty_rate_slopes(self, log_rho: Field, theta: Field) -> Sequence[Field]:
        """The derivative of `empty_rate` by ln ρ, which is 0."""
        return (namespace(log_rho).zeros_like(log_rho),)

    def occupied(self, counts: Field, log_mean: Field, log_rho: Field, theta: Field) -> Field:
        """ln [N! p(N) / p(0)] = N ln λ."""
        return counts * log_mean

    def occupied_slopes(
        self, counts: Field, log_mean: Field, log_rho: Field, theta: Field
    ) -> Sequence[Field]:
        """The derivatives of `occupied` by ln λ and by ln ρ."""
        return counts, namespace(log_rho).zeros_like(log_rho)

    def draw(self, rng: np.random.Generator, mean: Array, log_rho: Array, theta: Array) -> Array:
        """Random counts, of the shape of `mean`."""
        return rng.poisson(mean)
