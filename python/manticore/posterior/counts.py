"""The likelihood of all the galaxy counts, equation 26 of McAlpine et al. (2025), where their means
depend on the density alone."""

from dataclasses import dataclass
from functools import cached_property, partial
from operator import add
from typing import cast

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import gammaln

from manticore.arrays import Array
from manticore.devices import Device
from manticore.parallel import Ranks
from manticore.posterior.entries import Entries
from manticore.posterior.galaxies import GalaxyModel
from manticore.posterior.histogram import Histogram, log_density, log_density_slope
from manticore.posterior.likelihood import Likelihood
from manticore.posterior.terms import Conditional, Contribution, FieldState
from manticore.survey import Survey
from manticore.survey.response import values_at


@dataclass(frozen=True)
class _Occupied:
    """The voxels that hold galaxies, one sub-catalogue after another. Each rank has its own."""

    slabs: Ranks
    sizes: Array
    counts: Array
    log_response: Array
    log_rho: Array

    def only(self, subcatalogues: Array) -> "_Occupied":
        if len(subcatalogues) == len(self.sizes):
            return self
        wanted = np.repeat(np.isin(np.arange(len(self.sizes)), subcatalogues), self.sizes)
        columns = (self.counts, self.log_response, self.log_rho)
        return _Occupied(
            self.slabs, self.sizes[subcatalogues], *(column[wanted] for column in columns)
        )

    def spread(self, per_subcatalogue: Array) -> Array:
        return np.repeat(per_subcatalogue, self.sizes, axis=-1)

    def totals(self, *per_voxel: Array) -> Array:
        """A row for each argument, and a column for each sub-catalogue."""
        totals, here = np.zeros((len(per_voxel), len(self.sizes))), self.sizes > 0
        starts = (np.cumsum(self.sizes) - self.sizes)[here]
        totals[:, here] = [np.add.reduceat(values, starts) for values in per_voxel]
        return self.slabs.sum(totals)


class _Terms:
    """The log-likelihood of some sub-catalogues and its derivatives, each made when asked for."""

    def __init__(
        self, galaxies: GalaxyModel, histogram: Histogram, occupied: _Occupied, theta: Array
    ) -> None:
        self._galaxies, self._histogram, self._occupied = galaxies, histogram, occupied
        self._theta, self._likelihood = theta, cast(Likelihood, galaxies.likelihood)
        self.bias, log_box_mean = galaxies.bias_at_nodes(histogram, theta)
        log_nbar, *self._of_nodes = galaxies.split(theta[..., None])
        empty_rate = self._likelihood.empty_rate(histogram.log_rho, self._of_nodes[1])
        self._mean_at_nodes = np.exp(log_nbar) * self.bias
        self.empty_at_nodes = self._mean_at_nodes * empty_rate
        self._empty = np.einsum("cn,cn->c", self.empty_at_nodes, histogram.weights[:-1])

        spread = occupied.spread(theta)
        log_mean = galaxies.log_mean(occupied.log_rho, spread, occupied.spread(log_box_mean))
        _, self._of_bias, of_likelihood = galaxies.split(spread)
        log_mean = log_mean + occupied.log_response
        self._arguments = occupied.counts, log_mean, occupied.log_rho, of_likelihood

    def values(self) -> Array:
        excess = self._likelihood.occupied(*self._arguments)
        return np.asarray(self._occupied.totals(excess)[0] - self._empty)

    def slopes(self) -> tuple[Array, Array]:
        """By theta, and by the ln ρ of each occupied voxel through its own term."""
        galaxies, occupied = self._galaxies, self._occupied
        by_log_mean, by_log_rho, *by_likelihood = self._likelihood.occupied_slopes(*self._arguments)
        bias_slope, *bias_by_theta = galaxies.bias.slopes(occupied.log_rho, self._of_bias)
        per_voxel = [*(by_log_mean * slope for slope in bias_by_theta), *by_likelihood]
        totals = occupied.totals(by_log_mean, *per_voxel)
        by_log_nbar = (totals[0] - self._empty).astype(self._empty.dtype)
        others = map(add, totals[1:], self._slopes_at_nodes(by_log_nbar))
        return np.array([by_log_nbar, *others]), by_log_rho + by_log_mean * bias_slope

    def _slopes_at_nodes(self, by_log_nbar: Array) -> list[Array]:
        """How each parameter after ln N̄ acts through ⟨B⟩ and through the empty voxels."""
        galaxies, (of_bias, of_likelihood) = self._galaxies, self._of_nodes
        log_rho, weights = self._histogram.log_rho, self._histogram.weights
        by_log_bias, by_rate = (
            -self.empty_at_nodes * weights[:-1],
            -self._mean_at_nodes * weights[:-1],
        )
        pairs = (
            (by_log_bias, galaxies.bias.slopes(log_rho, of_bias)),
            (by_rate, self._likelihood.empty_rate_slopes(log_rho, of_likelihood)),
        )
        rows = [(by * slope).sum(axis=1) for by, slopes in pairs for slope in slopes[1:]]
        for row, slope in enumerate(
            galaxies.box_mean_slopes(self._histogram, self._theta, self.bias)
        ):
            rows[row] -= by_log_nbar * slope
        return rows


class _HistogramConditional:
    """Its cost does not depend on the grid's size."""

    def __init__(
        self, galaxies: GalaxyModel, histogram: Histogram, occupied: _Occupied, dtype: DTypeLike
    ) -> None:
        self._galaxies, self._histogram, self._occupied = galaxies, histogram, occupied
        self._rounded = partial(np.asarray, dtype=dtype)

    def __call__(self, theta: Array, subcatalogues: Array) -> Array:
        rows = Histogram(self._histogram.log_rho, self._histogram.weights[[*subcatalogues, -1]])
        terms = _Terms(self._galaxies, rows, self._occupied.only(subcatalogues), theta)
        return np.asarray(terms.values() + self._galaxies.log_prior(theta))

    def gradient(self, theta: Array) -> Array:
        """In the model's precision: it only steers proposals."""
        terms = _Terms(self._galaxies, *self._for_steering, self._rounded(theta))
        return np.asarray(terms.slopes()[0] + self._galaxies.prior_slopes(theta))

    @cached_property
    def _for_steering(self) -> tuple[Histogram, _Occupied]:
        slabs, sizes, *columns = vars(self._occupied).values()
        histogram = Histogram(*map(self._rounded, vars(self._histogram).values()))
        return histogram, _Occupied(slabs, sizes, *map(self._rounded, columns))


def log_factorials(survey: Survey) -> float:
    """Σ ln N! over all the counts."""
    return float(survey.slabs.sum(gammaln(survey.counts.data + 1.0).sum()))


class CountLikelihood:
    """Empty voxels enter through the histogram; only occupied ones have a term of their own."""

    def __init__(self, survey: Survey, galaxies: GalaxyModel, device: Device) -> None:
        self._galaxies, self._voxels = galaxies, survey.grid.size
        self._slabs = survey.slabs
        counts = survey.counts[:, survey.active]
        self._sizes, self._counts = np.diff(counts.indptr), counts.data.astype(np.float64)
        owners = np.repeat(np.arange(len(self._sizes)), self._sizes)
        response = values_at(survey.active_response, counts.indices, owners)
        self._log_response = np.log(response, dtype=float)
        self._log_factorials = log_factorials(survey)
        self._entries = Entries(counts.indices, counts.shape[0], device)

    def __call__(self, state: FieldState, theta: Array) -> Contribution:
        contrast = self._entries.of(state.density)
        terms = _Terms(self._galaxies, state.histogram, self._occupied(contrast), theta)
        by_theta, by_log_rho = terms.slopes()
        by_box = -np.einsum("c,cn->n", by_theta[0], terms.bias) / self._voxels
        return Contribution(
            float(terms.values().sum()) - self._log_factorials,
            by_density=self._entries.adjoint(
                by_log_rho * log_density_slope(contrast), state.density
            ),
            by_weights=np.vstack([-terms.empty_at_nodes, by_box]),
            by_theta=by_theta,
        )

    def given(self, state: FieldState) -> Conditional:
        contrast = self._entries.of(state.density)
        return _HistogramConditional(
            self._galaxies, state.histogram, self._occupied(contrast), contrast.dtype
        )

    def _occupied(self, contrast: Array) -> _Occupied:
        return _Occupied(
            self._slabs, self._sizes, self._counts, self._log_response, log_density(contrast)
        )
