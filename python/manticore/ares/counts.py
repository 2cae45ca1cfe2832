"""Counts with linear bias and Gaussian noise: equations 2 and 3 of Lavaux & Jasche (2016).

Sub-catalogue c has N = N̄ R (1 + b D δ) + ε in a voxel, and ε has the variance N̄ R. As a function of
δ, the log-likelihood is Σ (j δ − q δ²/2), where q = Σ_c N̄ b² R D² and j = Σ_c b (N − N̄ R) D. A free
factor ν on that variance divides both.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from manticore.arrays import Array
from manticore.devices import on_host
from manticore.forward import ForwardModel
from manticore.forward.light_cone import when_seen
from manticore.galaxies.counts import SurveyTerm
from manticore.galaxies.model import GALAXIES, LOG_NBAR
from manticore.survey import Survey
from manticore.survey.response import values_at
from manticore.terms import Contribution, FieldState, Parameter, Values

PARAMETERS = (
    LOG_NBAR,
    Parameter("bias", centre=1.0, width=2.0, low=0.0, high=10.0),
    Parameter("log_excess_noise", centre=0.0, width=1.0, low=-3.0, high=6.0),
)


class LinearLikelihood:
    """The sums over a survey from which the log-likelihood of any δ and `theta` follows.

    `theta` has the rows ln N̄, b and optionally ln ν, and a column for each active sub-catalogue.

    terms: R D², R D and N D, as matrices of voxels by sub-catalogues with the same entries.
    projections: for each sub-catalogue, Σ R D² δ², Σ R D δ and Σ N D δ; shape (sub-catalogues, 3).
    """

    def __init__(self, survey: Survey, growth: bool) -> None:
        response, slabs, grid = survey.active_response, survey.slabs, survey.grid
        self._slabs, (voxels, columns) = slabs, response.tocoo().coords
        counts = values_at(survey.counts.tocsr()[:, survey.active], voxels, columns).astype(float)
        distance = grid.radii(slabs.planes(grid.n)).ravel()[voxels]
        factors = survey.cosmology.growth.factors
        factor = when_seen(lambda a: factors(a)[0], distance, survey.cosmology) if growth else 1.0
        seen = response.data.astype(np.float64)
        self.terms = [
            sparse.csr_array((values, response.indices, response.indptr), response.shape)
            for values in (seen * factor**2, seen * factor, counts * factor)
        ]
        summed = counts**2 / seen, counts, seen, None, np.log(2 * np.pi * seen)
        self._squares, self._galaxies, self._volumes, self._voxels, self._log_response = slabs.sum(
            [np.bincount(columns, values, response.shape[1]) for values in summed]
        )

        # q is bounded one thin shell at a time, because sub-catalogues peak at other distances.
        shell = (2 * distance / grid.spacing).astype(np.intp)
        peaks = np.zeros((int(2 * grid.farthest / grid.spacing) + 1, response.shape[1]))
        np.maximum.at(peaks, (shell, columns), self.terms[0].data)
        self._peaks = np.max(slabs.gather(peaks), axis=0)

    def weights(self, theta: Array) -> Array:
        """The factors on `terms` that give q and the two parts of j; shape (sub-catalogues, 3)."""
        nbar, bias, excess = np.exp(theta[0]), theta[1], np.exp(_log_excess(theta))
        return np.transpose(np.array([nbar * bias**2, -nbar * bias, bias]) / excess)

    def precision_and_source(self, theta: Array) -> tuple[Array, Array]:
        """q and j, for every voxel."""
        q, *parts = (term @ w for term, w in zip(self.terms, self.weights(theta).T, strict=True))
        return q, parts[0] + parts[1]

    def precision_bound(self, theta: Array) -> float:
        """No voxel's q is larger."""
        return float((self._peaks * self.weights(theta)[:, 0]).sum(axis=1).max())

    def projections(self, density: Array) -> Array:
        """The three sums for each sub-catalogue, given this rank's slab of δ on the host."""
        flat = density.ravel().astype(np.float64)
        sums = [x @ term for x, term in zip((flat**2, flat, flat), self.terms, strict=True)]
        return self._slabs.sum(np.transpose(sums))

    def log_likelihood(
        self, theta: Array, projections: Array, columns: Array | slice = slice(None)
    ) -> Array:
        """The log-likelihood of each of `columns`, which are the sub-catalogues that `theta`
        has."""
        of_counts, cross, of_means = self._chi_squared(theta, projections, columns)
        log_nbar, log_excess = theta[0], _log_excess(theta)
        log_variances = (
            self._voxels[columns] * (log_nbar + log_excess) + self._log_response[columns]
        )
        chi_squared = (of_counts - cross + of_means) / np.exp(log_excess)
        return np.asarray(-0.5 * (chi_squared + log_variances))

    def by_theta(self, theta: Array, projections: Array) -> Array:
        """The gradient of `log_likelihood` by `theta`, for every sub-catalogue."""
        of_counts, cross, of_means = self._chi_squared(theta, projections, slice(None))
        (quadratic, by_response, by_counts), excess = projections.T, np.exp(_log_excess(theta))
        slopes = [
            0.5 * ((of_counts - of_means) / excess - self._voxels),
            (by_counts - np.exp(theta[0]) * (by_response + theta[1] * quadratic)) / excess,
            0.5 * ((of_counts - cross + of_means) / excess - self._voxels),
        ]
        return np.array(slopes[: len(theta)])

    def _chi_squared(
        self, theta: Array, projections: Array, columns: Array | slice
    ) -> tuple[Array, Array, Array]:
        """Σ N², 2 Σ N λ and Σ λ², each over the variance N̄ R."""
        log_nbar, bias = theta[:2]
        quadratic, by_response, by_counts = projections[columns].T
        expected_squares = self._volumes[columns] + bias * (2 * by_response + bias * quadratic)
        return (
            self._squares[columns] * np.exp(-log_nbar),
            2 * (self._galaxies[columns] + bias * by_counts),
            expected_squares * np.exp(log_nbar),
        )


class LinearCounts(SurveyTerm):
    """ARES's data as a term, of the observed density δ. `Posterior(data=)` takes it too.

    parameters: the priors of ln N̄, of b, and optionally of ln ν.
    growth: whether D is the growth factor at each voxel's distance, and not 1.
    options: those of `Block`.
    """

    def __init__(
        self,
        model: ForwardModel,
        survey: Survey,
        parameters: Sequence[Parameter] = PARAMETERS,
        growth: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(model, survey, parameters, **options)
        self._growth = growth

    @cached_property
    def likelihood(self) -> LinearLikelihood:
        """The sums over the survey."""
        return LinearLikelihood(self.survey, self._growth)

    def __call__(self, state: FieldState, values: Values) -> Contribution:
        """The log-likelihood and its gradients. They are summed on the host."""
        theta, density, likelihood = values[GALAXIES], on_host(state.density), self.likelihood
        projections = likelihood.projections(density)
        q, j = (x.reshape(density.shape) for x in likelihood.precision_and_source(theta))
        return Contribution(
            float(likelihood.log_likelihood(theta, projections).sum()),
            by_density=self.model.device.upload((j - q * density).astype(density.dtype)),
            by_blocks={GALAXIES: likelihood.by_theta(theta, projections)},
        )

    def expected_counts(self, state: FieldState, theta: Array) -> Iterator[tuple[Array, Array]]:
        """For each active sub-catalogue, the voxels that it sees and N̄ R (1 + b D δ) in them."""
        density = on_host(state.density).ravel()
        response, grown = self.survey.active_response.tocsc(), self.likelihood.terms[1].tocsc()
        for (log_nbar, bias), ends in zip(theta[:2].T, pairwise(response.indptr), strict=True):
            own = slice(*ends)
            voxels = response.indices[own]
            contrast = bias * grown.data[own] * density[voxels]
            yield voxels, np.exp(log_nbar) * (response.data[own] + contrast)

    def bias_curves(self, state: FieldState, theta: Array, densities: Array) -> Array:
        """1 + b (ρ − 1) at each value of ρ, with shape (sub-catalogues, densities)."""
        return np.asarray(1 + np.outer(theta[1], densities - 1))

    def describe(self) -> dict[str, Any]:
        """The survey, and whether δ grows."""
        return {"survey": self.survey, "growth": self._growth}


def _log_excess(theta: Array) -> Array:
    return np.asarray(theta[2:].sum(axis=0))
