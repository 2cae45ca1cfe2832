"""The distribution of a voxel's count N, given its mean λ and its density ρ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.posterior.parameter import Parameter


class Likelihood(Protocol):
    """ln p(N) = −λ·`empty_rate`, plus `occupied` where N > 0, less ln N!.

    In that form, all the empty voxels together cost one sum over a histogram. `theta` holds one
    array for each of `parameters`, and each broadcasts against `log_rho`. The arrays may be
    float32 or float64.
    """

    @property
    def parameters(self) -> Sequence[Parameter]: ...

    def empty_rate(self, log_rho: Array, theta: Array) -> Array:
        """−ln p(0) / λ."""

    def empty_rate_slopes(self, log_rho: Array, theta: Array) -> Sequence[Array]:
        """The derivative of `empty_rate` by ln ρ, and then by each parameter."""

    def occupied(self, counts: Array, log_mean: Array, log_rho: Array, theta: Array) -> Array:
        """ln [N! p(N) / p(0)]."""

    def occupied_slopes(
        self, counts: Array, log_mean: Array, log_rho: Array, theta: Array
    ) -> Sequence[Array]:
        """The partial derivatives of `occupied` by ln λ, by ln ρ, and then by each parameter."""

    def draw(self, rng: np.random.Generator, mean: Array, log_rho: Array, theta: Array) -> Array:
        """Random counts."""


class VoxelTerms(NamedTuple):
    """ln p(N) in each voxel, and its partial derivatives."""

    values: Array
    by_log_mean: Array
    by_log_uniform: Array | float
    by_log_rho: Array | float
    by_theta: Sequence[Array]


@runtime_checkable
class VoxelLikelihood(Protocol):
    """One of any form, which then has a term for every observed voxel."""

    @property
    def parameters(self) -> Sequence[Parameter]: ...

    def voxel_terms(
        self, counts: Array, log_mean: Array, log_uniform: Array, log_rho: Array, theta: Array
    ) -> VoxelTerms:
        """`log_uniform` is ln λ in a uniform universe."""

    def draw(self, rng: np.random.Generator, mean: Array, log_rho: Array, theta: Array) -> Array:
        """Random counts."""


@dataclass(frozen=True)
class Poisson:
    """p(N) = λ^N exp(−λ) / N!."""

    parameters: Sequence[Parameter] = ()

    def empty_rate(self, log_rho: Field, theta: Field) -> Field:
        return namespace(log_rho).ones_like(log_rho)

    def empty_rate_slopes(self, log_rho: Field, theta: Field) -> Sequence[Field]:
        return (namespace(log_rho).zeros_like(log_rho),)

    def occupied(self, counts: Field, log_mean: Field, log_rho: Field, theta: Field) -> Field:
        return counts * log_mean

    def occupied_slopes(
        self, counts: Field, log_mean: Field, log_rho: Field, theta: Field
    ) -> Sequence[Field]:
        return counts, namespace(log_rho).zeros_like(log_rho)

    def draw(self, rng: np.random.Generator, mean: Array, log_rho: Array, theta: Array) -> Array:
        return rng.poisson(mean)
