"""The log-posterior and its gradient."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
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
from manticore.posterior.counts import CountLikelihood, GalaxyModel
from manticore.posterior.generalised_poisson import GeneralisedPoisson
from manticore.posterior.held import Held, HeldConditional
from manticore.posterior.histogram import Histogrammer
from manticore.posterior.likelihood import Likelihood
from manticore.posterior.target import Draw, Target
from manticore.posterior.terms import FieldState, PriorTerm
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

    @property
    def draw(self) -> Draw:
        fields = self.state.noise, self.state.density
        return Draw(self.log_density, self.log_likelihood, *fields, self.theta, self.checks)


class Posterior(Target):
    """p(noise, theta | counts), with a unit Gaussian prior on the noise and any further `priors`.

    The bias law and likelihood default to those of Manticore-Local.

    held: galaxy parameters that are not sampled, by name, with one value or one for each active
        sub-catalogue. They have no row in `theta`.
    """

    def __init__(
        self,
        model: ForwardModel,
        survey: Survey,
        *,
        bias: BiasLaw | None = None,
        likelihood: Likelihood | None = None,
        priors: Sequence[PriorTerm] = (),
        held: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        require(model.grid == survey.grid, "The model and the survey must share one grid.")
        self.model, self.survey, self.priors = model, survey, tuple(priors)
        self.galaxies = GalaxyModel(
            bias or SigmoidDoublePowerLaw(), likelihood or GeneralisedPoisson()
        )
        self.held = Held(self.galaxies.parameters, held or {}, len(survey.active))
        self.parameters = self.held.free_parameters

    def release(self) -> None:
        for name in ("_histogrammer", "_likelihood"):
            vars(self).pop(name, None)

    def __call__(self, noise: ArrayLike, theta: ArrayLike) -> Evaluation:
        """The log-posterior, up to a constant, and its gradients by the noise and by theta.

        Where the simulation overflows, the log-posterior is −∞.
        """
        noise = self.model.device.as_field(
            "The noise", noise, self.model.grid.shape, self.model.dtype
        )
        shape = (len(self.parameters), len(self.survey.active))
        free = get_device("cpu").as_field("theta", theta, shape, np.float64)
        theta = self.held.whole(free)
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
            zeros = namespace(noise).zeros_like(noise), np.zeros_like(free)
            return Evaluation(-np.inf, *zeros, -np.inf, state, free, {})
        gradient = pullback(by_density) - noise
        for term in terms:
            if term.by_noise is not None:
                gradient += term.by_noise
        checks = {name: check for term in terms for name, check in term.checks.items()}
        by_theta = _total(term.by_theta for term in terms) + self.galaxies.prior_slopes(theta)
        by_free = by_theta[self.held.free]
        return Evaluation(value, gradient, by_free, terms[0].value, state, free, checks)

    def conditional(self, state: FieldState) -> HeldConditional:
        """The posterior of the galaxy parameters, given the field of an evaluation's `state`."""
        return HeldConditional(self._likelihood.given(state), self.held)

    def expected_counts(self, draw: Draw) -> Iterator[tuple[Array, Array]]:
        response, density = self.survey.active_response, self.model.device.to_host(draw.density)
        histogram, theta = self._histogrammer(draw.density), self.held.whole(draw.theta)
        return self.galaxies.expected_counts(response, density, histogram, theta)

    def bias_curves(self, draw: Draw, densities: Array) -> Array:
        histogram, theta = self._histogrammer(draw.density), self.held.whole(draw.theta)
        return self.galaxies.bias_curves(histogram, theta, densities)

    def describe(self) -> dict[str, Any]:
        galaxies = vars(self.galaxies) | {"held": self.held}
        return {**self.model.describe(), "survey": self.survey, **galaxies, "priors": self.priors}

    @cached_property
    def _histogrammer(self) -> Histogrammer:
        return Histogrammer(self.survey.active_response, self.model)

    @cached_property
    def _likelihood(self) -> CountLikelihood:
        return CountLikelihood(self.survey, self.galaxies, self.model.device)


def _total(parts: Iterator[Field | None]) -> Field:
    return reduce(add, (part for part in parts if part is not None))
