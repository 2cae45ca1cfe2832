"""The mean galaxy counts: equations 19 to 21 of McAlpine et al. (2025).

Sub-catalogue c expects λ = N̄ R B(ρ) / ⟨B⟩ in a voxel, where ⟨B⟩ is the mean over the box.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from manticore.arrays import Array
from manticore.errors import require
from manticore.posterior.bias import BiasLaw
from manticore.posterior.foregrounds import MAX_FOREGROUNDS, Foreground
from manticore.posterior.histogram import Histogram, log_density
from manticore.posterior.likelihood import Likelihood, VoxelLikelihood
from manticore.posterior.parameter import Parameter, log_prior

LOG_NBAR = Parameter("log_nbar", centre=0.0, width=10.0, low=-30.0, high=30.0)
"""ln N̄, where N̄ is the mean number of galaxies in a voxel that has a response of 1."""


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
        amplitudes = (foreground.parameter for foreground in self.foregrounds)
        return [LOG_NBAR, *self.bias.parameters, *self.likelihood.parameters, *amplitudes]

    def split(self, theta: Array) -> tuple[Array, Array, Array]:
        """ln N̄, the bias law's rows, and the likelihood's."""
        end = 1 + len(self.bias.parameters)
        return theta[0], theta[1:end], theta[end : end + len(self.likelihood.parameters)]

    def amplitudes(self, theta: Array) -> Array:
        """The foregrounds' rows."""
        return theta[len(theta) - len(self.foregrounds) :]

    def log_prior(self, theta: Array) -> Array:
        """For each sub-catalogue."""
        return log_prior(self.parameters, theta)

    def prior_slopes(self, theta: Array) -> Array:
        return np.array([p.slope(row) for p, row in zip(self.parameters, theta, strict=True)])

    def bias_at_nodes(self, histogram: Histogram, theta: Array) -> tuple[Array, Array]:
        """B/⟨B⟩ for each sub-catalogue at the histogram's nodes, and ln ⟨B⟩."""
        log_bias = self.bias.log_bias(histogram.log_rho, self.split(theta[..., None])[1])
        log_bias = np.broadcast_to(log_bias, (theta.shape[1], len(histogram.log_rho)))
        largest = log_bias.max(axis=1)
        bias, box = np.exp(log_bias - largest[:, None]), histogram.weights[-1]
        mean = np.einsum("cn,n->c", bias, box) / box.sum()
        return bias / mean[:, None], largest + np.log(mean)

    def box_mean_slopes(self, histogram: Histogram, theta: Array, bias: Array) -> Array:
        """The derivatives of ln ⟨B⟩ by the bias law's rows. `bias` is from `bias_at_nodes`."""
        shares = bias * (histogram.weights[-1] / histogram.weights[-1].sum())
        slopes = self.bias.slopes(histogram.log_rho, self.split(theta[..., None])[1])[1:]
        return np.reshape([(shares * slope).sum(axis=1) for slope in slopes], (-1, len(bias)))

    def log_mean(self, log_rho: Array, theta: Array, log_box_mean: Array) -> Array:
        """ln(λ/R). The sub-catalogue axis of the last two broadcasts against `log_rho`."""
        log_nbar, of_bias, _ = self.split(theta)
        return np.asarray(log_nbar + self.bias.log_bias(log_rho, of_bias) - log_box_mean)

    def bias_curves(self, histogram: Histogram, theta: Array, densities: Array) -> Array:
        """B/⟨B⟩ for each sub-catalogue at the given values of ρ."""
        log_box_mean = self.bias_at_nodes(histogram, theta)[1][:, None]
        log_mean = self.log_mean(log_density(densities - 1), theta[..., None], log_box_mean)
        return np.asarray(np.exp(log_mean - theta[0, :, None]))

    def expected_counts(
        self, response: sparse.csr_array, density: Array, histogram: Histogram, theta: Array
    ) -> Iterator[tuple[Array, Array]]:
        """For each column of `response`, the voxels that it sees and λ in them."""
        _, log_box_mean = self.bias_at_nodes(histogram, theta)
        log_rho, columns = log_density(density).ravel(), response.tocsc()
        for c, (start, end) in enumerate(pairwise(columns.indptr)):
            voxels = columns.indices[start:end]
            log_mean = self.log_mean(log_rho[voxels], theta[:, c], log_box_mean[c])
            yield voxels, columns.data[start:end] * np.exp(log_mean)
