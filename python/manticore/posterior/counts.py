"""The likelihood of all the galaxy counts: equations 19 to 21 and 26 of McAlpine et al. (2025).

Sub-catalogue c expects λ = N̄ R B(ρ) / ⟨B⟩ in a voxel, where ⟨B⟩ is the mean over the box.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from operator import add

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from manticore.arrays import Array, namespace, take
from manticore.devices import Device
from manticore.posterior.bias import BiasLaw
from manticore.posterior.histogram import Histogram, log_density, log_density_slope
from manticore.posterior.likelihood import Likelihood
from manticore.posterior.parameter import Parameter, log_prior
from manticore.posterior.terms import Contribution, FieldState
from manticore.survey import Survey

LOG_NBAR = Parameter("log_nbar", centre=0.0, width=10.0, low=-30.0, high=30.0)
"""ln N̄, where N̄ is the mean number of galaxies in a voxel that has a response of 1."""


@dataclass(frozen=True)
class GalaxyModel:
    """A bias law and a likelihood.

    `theta` has a row for each of `parameters`, and a column for each sub-catalogue.
    """

    bias: BiasLaw
    likelihood: Likelihood

    @property
    def parameters(self) -> list[Parameter]:
        return [LOG_NBAR, *self.bias.parameters, *self.likelihood.parameters]

    def split(self, theta: Array) -> tuple[Array, Array, Array]:
        """ln N̄, the bias law's rows, and the likelihood's."""
        end = 1 + len(self.bias.parameters)
        return theta[0], theta[1:end], theta[end:]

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


@dataclass(frozen=True)
class _Occupied:
    """The voxels that hold galaxies, one sub-catalogue after another."""

    sizes: Array
    counts: Array
    log_response: Array
    log_rho: Array

    def only(self, subcatalogues: Array) -> "_Occupied":
        if len(subcatalogues) == len(self.sizes):
            return self
        wanted = np.repeat(np.isin(np.arange(len(self.sizes)), subcatalogues), self.sizes)
        columns = (self.counts, self.log_response, self.log_rho)
        return _Occupied(self.sizes[subcatalogues], *(column[wanted] for column in columns))

    def spread(self, per_subcatalogue: Array) -> Array:
        return np.repeat(per_subcatalogue, self.sizes, axis=-1)

    def total(self, per_voxel: Array) -> Array:
        return np.add.reduceat(per_voxel, np.cumsum(self.sizes) - self.sizes)


class _Terms:
    """The log-likelihood of some sub-catalogues and its derivatives, each made when asked for."""

    def __init__(
        self, galaxies: GalaxyModel, histogram: Histogram, occupied: _Occupied, theta: Array
    ) -> None:
        self._galaxies, self._histogram, self._occupied = galaxies, histogram, occupied
        self.bias, log_box_mean = galaxies.bias_at_nodes(histogram, theta)
        log_nbar, *self._of_nodes = galaxies.split(theta[..., None])
        empty_rate = galaxies.likelihood.empty_rate(histogram.log_rho, self._of_nodes[1])
        self._mean_at_nodes = np.exp(log_nbar) * self.bias
        self.empty_at_nodes = self._mean_at_nodes * empty_rate
        self._empty = np.einsum("cn,cn->c", self.empty_at_nodes, histogram.weights[:-1])

        spread = occupied.spread(theta)
        log_mean = galaxies.log_mean(occupied.log_rho, spread, occupied.spread(log_box_mean))
        _, self._of_bias, of_likelihood = galaxies.split(spread)
        log_mean = log_mean + occupied.log_response
        self._arguments = occupied.counts, log_mean, occupied.log_rho, of_likelihood

    def values(self) -> Array:
        excess = self._galaxies.likelihood.occupied(*self._arguments)
        return np.asarray(self._occupied.total(excess) - self._empty)

    def slopes(self) -> tuple[Array, Array]:
        """By theta, and by the ln ρ of each occupied voxel through its own term."""
        galaxies, occupied = self._galaxies, self._occupied
        by_log_mean, by_log_rho, *by_likelihood = galaxies.likelihood.occupied_slopes(
            *self._arguments
        )
        bias_slope, *bias_by_theta = galaxies.bias.slopes(occupied.log_rho, self._of_bias)
        by_log_nbar = occupied.total(by_log_mean) - self._empty
        per_voxel = [*(by_log_mean * slope for slope in bias_by_theta), *by_likelihood]
        others = map(add, map(occupied.total, per_voxel), self._slopes_at_nodes(by_log_nbar))
        return np.array([by_log_nbar, *others]), by_log_rho + by_log_mean * bias_slope

    def _slopes_at_nodes(self, by_log_nbar: Array) -> list[Array]:
        """How each parameter after ln N̄ acts through ⟨B⟩ and through the empty voxels."""
        galaxies, (of_bias, of_likelihood) = self._galaxies, self._of_nodes
        log_rho, weights = self._histogram.log_rho, self._histogram.weights
        in_box = by_log_nbar[:, None] * self.bias * (weights[-1] / weights[-1].sum())
        by_log_bias = -self.empty_at_nodes * weights[:-1] - in_box
        by_rate = -self._mean_at_nodes * weights[:-1]
        pairs = (
            (by_log_bias, galaxies.bias.slopes(log_rho, of_bias)[1:]),
            (by_rate, galaxies.likelihood.empty_rate_slopes(log_rho, of_likelihood)),
        )
        return [(by * slope).sum(axis=1) for by, slopes in pairs for slope in slopes]


class Conditional:
    """The log-posterior of each sub-catalogue's parameters, for one density. Its cost does not
    depend on the grid's size."""

    def __init__(self, galaxies: GalaxyModel, histogram: Histogram, occupied: _Occupied) -> None:
        self._galaxies, self._histogram, self._occupied = galaxies, histogram, occupied

    def __call__(self, theta: Array, subcatalogues: Array) -> Array:
        """Up to a constant. `subcatalogues` is increasing, and `theta` has a column for each."""
        rows = Histogram(self._histogram.log_rho, self._histogram.weights[[*subcatalogues, -1]])
        terms = _Terms(self._galaxies, rows, self._occupied.only(subcatalogues), theta)
        return np.asarray(terms.values() + self._galaxies.log_prior(theta))

    def gradient(self, theta: Array) -> Array:
        """For all sub-catalogues, in single precision: it only steers proposals."""
        terms = _Terms(self._galaxies, *self._single, theta.astype(np.float32))
        return np.asarray(terms.slopes()[0] + self._galaxies.prior_slopes(theta))

    @cached_property
    def _single(self) -> tuple[Histogram, _Occupied]:
        single = partial(np.asarray, dtype=np.float32)
        sizes, *columns = vars(self._occupied).values()
        histogram = Histogram(*map(single, vars(self._histogram).values()))
        return histogram, _Occupied(sizes, *map(single, columns))


class CountLikelihood:
    """Empty voxels enter through the histogram; only occupied ones have a term of their own."""

    def __init__(self, survey: Survey, galaxies: GalaxyModel, device: Device) -> None:
        self._galaxies, self._device = galaxies, device
        counts = survey.counts[:, survey.active]
        self._sizes, self._counts = np.diff(counts.indptr), counts.data.astype(np.float64)
        owners = np.repeat(np.arange(len(self._sizes)), self._sizes)
        self._log_response = np.log(survey.active_response[counts.indices, owners], dtype=float)
        self._log_factorials = float(gammaln(self._counts + 1).sum())
        voxels, self._voxel_of_entry = np.unique(counts.indices, return_inverse=True)
        place = np.full(survey.grid.size, len(voxels), np.int32)
        place[voxels] = np.arange(len(voxels))
        self._voxels, self._place = device.upload(voxels), device.upload(place)

    def __call__(self, state: FieldState, theta: Array) -> Contribution:
        contrast = self._occupied_contrast(state)
        terms = _Terms(self._galaxies, state.histogram, self._occupied(contrast), theta)
        by_theta, by_log_rho = terms.slopes()
        by_box = -np.einsum("c,cn->n", by_theta[0], terms.bias) / self._place.shape[0]

        by_contrast = np.bincount(self._voxel_of_entry, by_log_rho) * log_density_slope(contrast)
        values = self._device.upload(np.append(by_contrast, 0).astype(contrast.dtype))
        by_density = namespace(values).reshape(take(values, self._place), state.density.shape)
        return Contribution(
            float(terms.values().sum()) - self._log_factorials,
            by_density=by_density,
            by_weights=np.vstack([-terms.empty_at_nodes, by_box]),
            by_theta=by_theta,
        )

    def given(self, state: FieldState) -> Conditional:
        occupied = self._occupied(self._occupied_contrast(state))
        return Conditional(self._galaxies, state.histogram, occupied)

    def _occupied_contrast(self, state: FieldState) -> Array:
        """The only values of a field that leave its device."""
        return self._device.to_host(take(state.density, self._voxels))

    def _occupied(self, contrast: Array) -> _Occupied:
        log_rho = log_density(contrast)[self._voxel_of_entry]
        return _Occupied(self._sizes, self._counts, self._log_response, log_rho)
