"""The log-posterior and its gradient."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array, Field, all_finite, dot, namespace
from manticore.devices import get_device
from manticore.errors import require
from manticore.forward import ForwardModel
from manticore.posterior.bias import BiasLaw, SigmoidDoublePowerLaw
from manticore.posterior.counts import Conditional, CountLikelihood, GalaxyModel
from manticore.posterior.generalised_poisson import GeneralisedPoisson
from manticore.posterior.histogram import Histogrammer
from manticore.posterior.likelihood import Likelihood
from manticore.posterior.terms import FieldState, PriorTerm, Progress
from manticore.survey import Survey


@dataclass(frozen=True)
class Evaluation:
    """The posterior at one noise field and one set of galaxy parameters."""

    log_density: float
    gradient: Field
    theta_gradient: Array
    log_likelihood: float
    state: FieldState
    theta: Array
    checks: dict[str, Array]

    @property
    def position(self) -> Field:
        return self.state.noise


class Posterior:
    """p(noise, theta | counts), with a unit Gaussian prior on the noise and any further `priors`.

    `theta` has a row for each of `galaxies.parameters`, and a column for each of the survey's
    active sub-catalogues. The bias law and likelihood default to those of Manticore-Local.
    """

    def __init__(
        self,
        model: ForwardModel,
        survey: Survey,
        *,
        bias: BiasLaw | None = None,
        likelihood: Likelihood | None = None,
        priors: Sequence[PriorTerm] = (),
    ) -> None:
        require(model.grid == survey.grid, "The model and the survey must share one grid.")
        self.model, self.survey, self.priors = model, survey, tuple(priors)
        self.galaxies = GalaxyModel(
            bias or SigmoidDoublePowerLaw(), likelihood or GeneralisedPoisson()
        )

    def prepare(self, progress: Progress) -> None:
        """Does the priors' long preparations now, where they can be watched."""
        for prior in self.priors:
            if hasattr(prior, "prepare"):
                prior.prepare(progress)

    def release(self) -> None:
        """Frees its copies of the survey on the device. They come back when next needed."""
        for name in ("_histogrammer", "_likelihood"):
            vars(self).pop(name, None)

    def initial_theta(self) -> Array:
        """The priors' centres, and the N̄ of a uniform universe."""
        survey, centres = self.survey, [p.centre for p in self.galaxies.parameters]
        theta = np.repeat(np.array(centres)[:, None], len(survey.active), axis=1)
        theta[0] = np.log(survey.totals[survey.active] / survey.volumes[survey.active])
        return theta

    def __call__(self, noise: ArrayLike, theta: ArrayLike) -> Evaluation:
        """The log-posterior, up to a constant, and its gradients by the noise and by theta.

        Where the simulation overflows, the log-posterior is −∞.
        """
        noise = self.model.device.as_field(
            "The noise", noise, self.model.grid.shape, self.model.dtype
        )
        shape = (len(self.galaxies.parameters), len(self.survey.active))
        theta = get_device("cpu").as_field("theta", theta, shape, np.float64)
        density, pullback = self.model.vjp(noise)
        state = FieldState(noise, density, self._histogrammer(density))
        with np.errstate(all="ignore"):
            terms = [self._likelihood(state, theta), *(prior(state) for prior in self.priors)]
            value = sum(term.value for term in terms) - 0.5 * dot(noise, noise)
            value += float(self.galaxies.log_prior(theta).sum())
            by_weights = _total(term.by_weights for term in terms)
            by_density = _total(term.by_density for term in terms)
            by_density += self._histogrammer.adjoint(density, by_weights)

        if not (np.isfinite(value) and all_finite(by_density)):
            zeros = namespace(noise).zeros_like(noise), np.zeros_like(theta)
            return Evaluation(-np.inf, *zeros, -np.inf, state, theta, {})
        gradient = pullback(by_density) - noise
        for term in terms:
            if term.by_noise is not None:
                gradient += term.by_noise
        checks = {name: check for term in terms for name, check in term.checks.items()}
        by_theta = _total(term.by_theta for term in terms) + self.galaxies.prior_slopes(theta)
        return Evaluation(value, gradient, by_theta, terms[0].value, state, theta, checks)

    def conditional(self, state: FieldState) -> Conditional:
        """The posterior of the galaxy parameters, given the field of an evaluation's `state`."""
        return self._likelihood.given(state)

    def expected_counts(self, state: FieldState, theta: Array) -> Iterator[tuple[Array, Array]]:
        """For each active sub-catalogue, the voxels that it sees and its λ in them."""
        response, density = self.survey.active_response, self.model.device.to_host(state.density)
        return self.galaxies.expected_counts(response, density, state.histogram, theta)

    def describe(self) -> dict[str, Any]:
        galaxies = vars(self.galaxies)
        return {**self.model.describe(), "survey": self.survey, **galaxies, "priors": self.priors}

    @cached_property
    def _histogrammer(self) -> Histogrammer:
        return Histogrammer(self.survey.active_response, self.model)

    @cached_property
    def _likelihood(self) -> CountLikelihood:
        return CountLikelihood(self.survey, self.galaxies, self.model.device)


def _total(parts: Iterator[Field | None]) -> Field:
    return reduce(add, (part for part in parts if part is not None))
