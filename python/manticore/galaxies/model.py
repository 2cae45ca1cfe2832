"""The mean galaxy counts: equations 19 to 21 of McAlpine et al. (2025).

Sub-catalogue c expects λ = N̄ R B(ρ) / ⟨B⟩ in a voxel, where ⟨B⟩ is the mean over the box.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from manticore.arrays import Array
from manticore.compiled import kernels
from manticore.errors import require
from manticore.galaxies.bias import BiasLaw
from manticore.galaxies.foregrounds import MAX_FOREGROUNDS, Foreground
from manticore.galaxies.laws import bias_terms, stacked
from manticore.galaxies.scatter import Likelihood, VoxelLikelihood
from manticore.terms.histogram import Histogram, log_density
from manticore.terms.parameter import Parameter

GALAXIES = "galaxies"
"""The name of the block that holds the galaxy parameters."""
LOG_NBAR = Parameter("log_nbar", centre=0.0, width=10.0, low=-30.0, high=30.0)
"""ln N̄, where N̄ is the mean number of galaxies in a voxel that has a response of 1."""


class BiasAtNodes(NamedTuple):
    """For each sub-catalogue: `bias_terms` and B/⟨B⟩ at a histogram's nodes, ln ⟨B⟩, and the
    derivatives of that by the law's parameters."""

    terms: Array
    bias: Array
    log_box_mean: Array
    box_mean_slopes: Array


@dataclass(frozen=True)
class GalaxyModel:
    """A bias law, a likelihood and any foregrounds.

    `theta` has a row for each of `parameters`, and a column for each sub-catalogue.
    """

    bias: BiasLaw
    likelihood: Likelihood | VoxelLikelihood
    foregrounds: tuple[Foreground, ...] = ()

    def __post_init__(self) -> None:
        names = {foreground.name for foreground in self.foregrounds}
        require(len(names) == len(self.foregrounds), "Two foregrounds have the same name.")
        require(
            len(names) <= MAX_FOREGROUNDS, f"There can be at most {MAX_FOREGROUNDS} foregrounds."
        )

    @property
    def parameters(self) -> list[Parameter]:
        """ln N̄, then the bias law's, the likelihood's, and each foreground's amplitude."""
        amplitudes = (foreground.parameter for foreground in self.foregrounds)
        return [LOG_NBAR, *self.bias.parameters, *self.likelihood.parameters, *amplitudes]

    def split(self, theta: Array) -> tuple[Array, Array, Array]:
        """ln N̄, the bias law's rows, and the likelihood's."""
        end = 1 + len(self.bias.parameters)
        return theta[0], theta[1:end], theta[end : end + len(self.likelihood.parameters)]

    def amplitudes(self, theta: Array) -> Array:
        """The foregrounds' rows."""
        return theta[theta.shape[0] - len(self.foregrounds) :]

    def bias_at_nodes(
        self, histogram: Histogram, theta: Array, slopes: bool = False
    ) -> BiasAtNodes:
        """The bias law at a histogram's nodes. Its derivatives are there only with `slopes`."""
        of_bias, shape = self.split(theta[..., None])[1], (theta.shape[1], len(histogram.log_rho))
        terms = bias_terms(self.bias, histogram.log_rho[None], of_bias, slopes)
        terms = stacked(terms, shape, histogram.weights.dtype)
        bias, means = kernels(terms.dtype).box_means(terms, histogram.box_shares)
        return BiasAtNodes(terms, bias, means[0], means[1:])

    def log_mean(self, log_rho: Array, theta: Array, log_box_mean: Array) -> Array:
        """ln(λ/R). The sub-catalogue axis of the last two broadcasts against `log_rho`."""
        log_nbar, of_bias, _ = self.split(theta)
        return np.asarray(log_nbar + self.bias.log_bias(log_rho, of_bias) - log_box_mean)

    def bias_curves(self, histogram: Histogram, theta: Array, densities: Array) -> Array:
        """B/⟨B⟩ for each sub-catalogue at the given values of ρ."""
        log_box_mean = self.bias_at_nodes(histogram, theta).log_box_mean[:, None]
        log_mean = self.log_mean(log_density(densities - 1), theta[..., None], log_box_mean)
        return np.asarray(np.exp(log_mean - theta[0, :, None]))

    def expected_counts(
        self, response: sparse.csr_array, density: Array, histogram: Histogram, theta: Array
    ) -> Iterator[tuple[Array, Array]]:
        """For each column of `response`, the voxels that it sees and λ in them."""
        log_box_mean = self.bias_at_nodes(histogram, theta).log_box_mean
        log_rho, columns = log_density(density).ravel(), response.tocsc()
        for c, (start, end) in enumerate(pairwise(columns.indptr)):
            voxels = columns.indices[start:end]
            log_mean = self.log_mean(log_rho[voxels], theta[:, c], log_box_mean[c])
            yield voxels, columns.data[start:end] * np.exp(log_mean)
