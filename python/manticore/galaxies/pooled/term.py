"""The counts of `PooledModel` as a term of the posterior."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln

from manticore.arrays import Array, Field, namespace
from manticore.devices import on_host
from manticore.errors import require
from manticore.forward import ForwardModel
from manticore.galaxies.counts import SurveyTerm
from manticore.galaxies.model import GALAXIES
from manticore.galaxies.pooled.intensity import Intensity, PooledModel, Rates
from manticore.galaxies.pooled.sample import FluxLimitedSample
from manticore.survey import Selection, Survey
from manticore.survey.selection_function import AnySelection
from manticore.terms import Contribution, FieldState, Values
from manticore.terms.term import CALL_WORK
from manticore.terms.voxels import VoxelList

_WORK_PER_VOXEL = 220


class PooledCounts(SurveyTerm):
    """ln L = Σ ln p(N | λ, s²) over the observed voxels, up to a constant. N is a voxel's count
    over all sub-catalogues, and p is the negative binomial with mean λ and variance λ + s² λ².

    Its block has one column. Any parameter but ln N̄ can be `held`.
    """

    def __init__(
        self,
        model: ForwardModel,
        survey: Survey,
        pooled: PooledModel,
        held: Mapping[str, ArrayLike],
    ) -> None:
        self._selection = require_flux_limited(survey.selection)
        self.pooled, self.needs = pooled, Intensity.needs(model)
        self._sample = FluxLimitedSample.of_survey(survey)
        expected = self._sample.densities @ survey.volumes[survey.active]
        self._uniform_nbar = survey.totals.sum() / expected
        start, rows = {"log_nbar": np.log(self._uniform_nbar)}, pooled.parameters
        options = {"held": held, "joint_axes": len(rows), "has_trajectories": False}
        super().__init__(model, survey, rows, start, columns=1, **options)

    def __call__(self, state: FieldState, values: Values) -> Contribution:
        """The log-likelihood, and its gradients."""
        rates = self._rates(state, values[GALAXIES])
        value, by_mean, by_variance = self._counts.log_likelihood(rates)
        by_fields, by_theta = rates.pullback(by_mean, by_variance)
        value = float(self.model.slabs.sum(value))
        return Contribution(value, by_fields=by_fields, by_blocks={GALAXIES: by_theta})

    def uniform_densities(self) -> Array:
        """Those of the fitted luminosity function, scaled to the survey's total."""
        return np.asarray(self._uniform_nbar * self._sample.densities)

    def expected_counts(self, state: FieldState, theta: Array) -> Iterator[tuple[Array, Array]]:
        """For each active sub-catalogue, the voxels that it sees and its share of λ in them."""
        log_mean = on_host(self._rates(state, theta).log_mean).ravel()
        return shared_out(np.exp(log_mean), self.survey.active_response, self._sample.densities)

    def bias_curves(self, state: FieldState, theta: Array, densities: Array) -> Array:
        """Those of `PooledModel`, at the middle of each sub-catalogue's absolute magnitudes."""
        parts, star = self._selection.subcatalogues, self._selection.luminosity_function.m_star
        middles = np.array([np.mean(parts[column].absolute) for column in self.survey.active])
        return self.pooled.bias_curves(theta, 10 ** (0.4 * (star - middles)), densities)

    def release(self) -> None:
        """Frees the device's copies of the survey."""
        super().release()
        for name in ("_intensity", "_counts"):
            vars(self).pop(name, None)

    def work(self, steering: bool = False) -> float:
        """It includes the painting of the further fields that it needs."""
        return CALL_WORK + _WORK_PER_VOXEL * self.model.grid.size

    def describe(self) -> dict[str, Any]:
        """The survey, the priors and the held values."""
        return {"survey": self.survey, "pooled": self.pooled, "held": self.block.held_values()}

    def _rates(self, state: FieldState, theta: Array) -> Rates:
        return self._intensity({field: state[field] for field in self.needs}, theta)

    @cached_property
    def _intensity(self) -> Intensity:
        # The tilt is scaled to the error with which the galaxies' magnitudes fix it.
        sample, counts = self._sample, self.survey.counts.sum(axis=1)
        total, magnitudes, information = self.model.slabs.sum(
            np.array([(counts * x).sum() for x in (1, sample.magnitude, sample.magnitude_variance)])
        )
        tilt = (sample.magnitude - magnitudes / total) / np.sqrt(1 + information)
        return Intensity(self.model, self.pooled, sample, tilt * (sample.uniform > 0))

    @cached_property
    def _counts(self) -> _NegativeBinomial:
        return _NegativeBinomial(self.model, self.survey.counts.sum(axis=1), self._sample.uniform)


def require_flux_limited(selection: AnySelection) -> Selection:
    """The selection, if it has a luminosity function."""
    require(
        isinstance(selection, Selection),
        "PooledModel needs a flux-limited survey. With distance bins, give a bias law instead.",
    )
    assert isinstance(selection, Selection)
    return selection


def shared_out(rates: Array, response: Any, densities: Array) -> Iterator[tuple[Array, Array]]:
    """For each column of the sparse `response`: the voxels that it sees, and its mean count in them
    when each voxel has `rates` times the uniform count."""
    columns = response.tocsc()
    for density, (start, end) in zip(densities, pairwise(columns.indptr), strict=True):
        voxels = columns.indices[start:end]
        yield voxels, density * columns.data[start:end] * rates[voxels]


class _NegativeBinomial:
    """The counts of this rank's observed voxels. Only the occupied ones need gamma functions, which
    are taken on the host."""

    def __init__(self, model: ForwardModel, counts: Array, uniform: Array) -> None:
        device, seen, occupied = model.device, np.flatnonzero(uniform), np.flatnonzero(counts)
        self._seen = VoxelList(seen, len(counts), device, to_host=False)
        self._occupied = VoxelList(occupied, len(counts), device)
        self._counts = device.upload(counts[seen].astype(float))
        self._log_uniform, self._positive = device.upload(np.log(uniform[seen])), counts[occupied]

    def log_likelihood(self, rates: Rates) -> tuple[float, Field, Field]:
        """This rank's part of it, and its gradients by the two fields of `rates`."""
        like, counts = rates.log_mean, self._counts
        xp = namespace(like)
        log_mean, log_variance = (
            xp.astype(self._seen.of(x), xp.float64) for x in (like, rates.log_variance)
        )
        shape, log_odds = xp.exp(-log_variance), log_mean + self._log_uniform + log_variance
        odds = xp.exp(log_odds)
        log_sum, trials = xp.log1p(odds), counts + shape
        by_mean = counts - trials * odds / (1 + odds)
        value = float(xp.sum(counts * log_odds - trials * log_sum))

        k = np.exp(-self._occupied.of(rates.log_variance).astype(float))
        value += float(np.sum(gammaln(self._positive + k) - gammaln(k)))
        by_variance = self._occupied.adjoint(k * (digamma(k) - digamma(self._positive + k)), like)
        by_variance += self._seen.adjoint(by_mean + shape * log_sum, like)
        return value, self._seen.adjoint(by_mean, like), by_variance
