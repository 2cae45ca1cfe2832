"""The two interfaces for the distribution of a voxel's count N, given its mean λ and density ρ."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from manticore.arrays import Array
from manticore.terms.parameter import Parameter


class Likelihood(Protocol):
    """ln p(N) = −λ·`empty_rate`, plus `occupied` where N > 0, less ln N!.

    In that form, all the empty voxels together cost one sum over a histogram. `theta` holds one
    array for each of `parameters`, and each broadcasts against `log_rho`. The arrays may be
    float32 or float64.
    """

    @property
    def parameters(self) -> Sequence[Parameter]:
        """The law's parameters with their priors. Each sub-catalogue has its own values."""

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
        """Random counts for a mock, in the shape of `mean`."""


class VoxelTerms(NamedTuple):
    """ln p(N) in each voxel, and its partial derivatives."""

    values: Array
    by_log_mean: Array
    by_log_uniform: Array | float
    by_log_rho: Array | float
    by_theta: Sequence[Array]


@runtime_checkable
class VoxelLikelihood(Protocol):
    """A distribution p(N) of any form. It costs a term for every observed voxel, empty or not."""

    @property
    def parameters(self) -> Sequence[Parameter]:
        """The law's parameters with their priors. Each sub-catalogue has its own values."""

    def voxel_terms(
        self, counts: Array, log_mean: Array, log_uniform: Array, log_rho: Array, theta: Array
    ) -> VoxelTerms:
        """ln p(N) and its derivatives. `log_mean` is ln λ, and `log_uniform` is what that would be
        in a uniform universe."""

    def draw(self, rng: np.random.Generator, mean: Array, log_rho: Array, theta: Array) -> Array:
        """Random counts for a mock, in the shape of `mean`."""
