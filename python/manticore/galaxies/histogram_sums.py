"""The likelihood of all the galaxy counts, equation 26 of McAlpine et al. (2025), where their means
depend on the density alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.special import gammaln

from manticore.arrays import Array
from manticore.compiled import kernels
from manticore.forward import ForwardModel
from manticore.galaxies.laws import bias_terms, empty_terms, occupied_terms, stacked
from manticore.galaxies.model import GALAXIES, GalaxyModel
from manticore.galaxies.occupied import Occupied
from manticore.galaxies.scatter import Likelihood
from manticore.survey import Survey
from manticore.survey.response import values_at
from manticore.terms.histogram import Histogram, log_density, log_density_slope
from manticore.terms.term import Conditional, Contribution, FieldState
from manticore.terms.voxels import VoxelList


class _Sums:
    """The log-likelihood of some sub-catalogues, and with `slopes` its derivatives.

    The nodes' terms have the histogram's precision, and the occupied voxels' their own. Both see
    the same rounded parameters, because their large derivatives must cancel.
    """

    def __init__(
        self,
        galaxies: GalaxyModel,
        histogram: Histogram,
        occupied: Occupied,
        theta: Array,
        slopes: bool = True,
    ) -> None:
        self._occupied, likelihood = occupied, cast(Likelihood, galaxies.likelihood)
        shape, dtype = occupied.counts.shape, occupied.counts.dtype
        rounded = theta.astype(dtype)
        theta = rounded.astype(histogram.weights.dtype)
        self.nodes = nodes = galaxies.bias_at_nodes(histogram, theta, slopes)
        rounded[0] = theta[0] - nodes.log_box_mean  # ln(λ/RB)

        of_likelihood = galaxies.split(theta[..., None])[2]
        rates = empty_terms(likelihood, histogram.log_rho[None], of_likelihood, slopes)
        self._rates = stacked(rates, nodes.bias.shape, theta.dtype)
        nbar = np.exp(rounded[0] + nodes.log_box_mean).astype(theta.dtype)
        self._mean = nbar[:, None] * nodes.bias
        expected = self._mean * histogram.weights[:-1]
        self._empty = kernels(theta.dtype).empty_sums(nodes.terms, self._rates, expected)

        log_scale, of_bias, of_likelihood = galaxies.split(occupied.spread(rounded)[..., None])
        log_bias = bias_terms(galaxies.bias, occupied.log_rho, of_bias, slopes)
        self._log_bias = stacked(log_bias, shape, dtype)
        log_mean = self._log_bias[0] + log_scale + occupied.log_response
        arguments = occupied.counts, log_mean, occupied.log_rho, of_likelihood
        self._excess = stacked(occupied_terms(likelihood, *arguments, slopes=slopes), shape, dtype)
        tables = self._log_bias, self._excess, occupied.weights, occupied.sizes
        self._sums = occupied.slabs.sum(kernels(dtype).occupied_sums(*tables))

    def values(self) -> Array:
        return np.asarray(self._sums[0] - self._empty[0])

    def by_theta(self) -> Array:
        by_theta, box_mean_slopes = self._sums[1:] - self._empty, self.nodes.box_mean_slopes
        by_theta[1 : 1 + len(box_mean_slopes)] -= by_theta[0] * box_mean_slopes
        return np.asarray(by_theta)

    def by_log_rho(self) -> Array:
        """That of each occupied voxel, through its own term."""
        _, by_log_mean, by_log_rho = self._excess[:3]
        return np.asarray((by_log_rho + by_log_mean * self._log_bias[1]) * self._occupied.weights)

    def by_weights(self) -> Array:
        """Those of the sub-catalogues' histograms."""
        return np.asarray(-self._mean * self._rates[0])


@dataclass(frozen=True)
class _HistogramConditional:
    """The log-likelihoods for one field, at a cost that does not depend on the grid's size."""

    galaxies: GalaxyModel
    histogram: Histogram
    occupied: Occupied

    def __call__(self, theta: Array, columns: Array) -> Array:
        rows = Histogram(self.histogram.log_rho, self.histogram.weights[[*columns, -1]])
        terms = _Sums(self.galaxies, rows, self.occupied.only(columns), theta, slopes=False)
        return terms.values()

    def gradient(self, theta: Array) -> Array:
        terms = _Sums(self.galaxies, self.histogram, self.occupied, theta)
        return terms.by_theta()

    def approximation(self) -> Conditional:
        histogram = self.histogram.coarsened(self.occupied.counts.dtype)
        return _HistogramConditional(self.galaxies, histogram, self.occupied.merged())


def log_factorials(survey: Survey) -> float:
    """Σ ln N! over all the counts."""
    return float(survey.slabs.sum(gammaln(survey.counts.data + 1.0).sum()))


class HistogramSums:
    """The counts' log-likelihood, at a cost that hardly grows with the grid. Empty voxels enter
    through the histogram, and only occupied ones have a term of their own."""

    def __init__(self, survey: Survey, galaxies: GalaxyModel, model: ForwardModel) -> None:
        self._galaxies, self._voxels = galaxies, survey.grid.size
        counts = survey.counts[:, survey.active]
        lengths = np.diff(counts.indptr)
        owners = np.repeat(np.arange(len(lengths)), lengths)
        response = values_at(survey.active_response, counts.indices, owners)
        sizes, items, is_own = Occupied.layout(lengths)
        tables = is_own, counts.data[items], np.log(response, dtype=float)[items], np.zeros(0)
        self._occupied = Occupied(survey.slabs, sizes, *(x.astype(model.dtype) for x in tables))
        """Without densities, which `_at` gives it."""
        self._log_factorials = log_factorials(survey)
        self._occupied_voxels = VoxelList(counts.indices[items], counts.shape[0], model.device)

    def __call__(self, state: FieldState, theta: Array) -> Contribution:
        """The log-likelihood and its gradients. `theta` has every galaxy parameter."""
        assert state.histogram
        contrast = self._occupied_voxels.of(state.density)
        terms = _Sums(self._galaxies, state.histogram, self._at(contrast), theta)
        by_theta, by_contrast = terms.by_theta(), terms.by_log_rho() * log_density_slope(contrast)
        by_box = -np.einsum("c,cn->n", by_theta[0], terms.nodes.bias) / self._voxels
        return Contribution(
            float(terms.values().sum()) - self._log_factorials,
            by_density=self._occupied_voxels.adjoint(by_contrast, state.density),
            by_weights=np.vstack([terms.by_weights(), by_box]),
            by_blocks={GALAXIES: by_theta},
        )

    def given(self, state: FieldState) -> Conditional:
        """Each sub-catalogue's log-likelihood for this field, as a function of its parameters."""
        assert state.histogram
        occupied = self._at(self._occupied_voxels.of(state.density))
        return _HistogramConditional(self._galaxies, state.histogram, occupied)

    def _at(self, contrast: Array) -> Occupied:
        return replace(self._occupied, log_rho=log_density(contrast, contrast.dtype))
