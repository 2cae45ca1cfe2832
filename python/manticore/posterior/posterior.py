"""The log-posterior and its gradient."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array, Field, namespace
from manticore.devices import get_device, on_host
from manticore.errors import require
from manticore.forward import ForwardModel
from manticore.galaxies.bias import BiasLaw, SigmoidDoublePowerLaw
from manticore.galaxies.foregrounds import Foreground, voxel_templates
from manticore.galaxies.histogram_sums import CountLikelihood
from manticore.galaxies.model import GalaxyModel
from manticore.galaxies.modulation import Modulation
from manticore.galaxies.scatter import GeneralisedPoisson, Likelihood, VoxelLikelihood
from manticore.galaxies.voxel_sums import DirectLikelihood
from manticore.posterior.target import Draw, Target
from manticore.posterior.terms import PriorTerm
from manticore.survey import Survey
from manticore.terms.blocks import Held, HeldConditional
from manticore.terms.histogram import Histogram, Histogrammer
from manticore.terms.primordial import Primordial, PrimordialField, Seeds
from manticore.terms.term import Conditional, FieldState


@dataclass(frozen=True)
class Evaluation:
    """The posterior at one noise field and one set of parameters."""

    log_density: float
    gradient: Field
    theta_gradient: Array
    log_likelihood: float
    state: FieldState
    theta: Array
    checks: dict[str, Array]
    primordial_gradient: Array

    @property
    def position(self) -> Field:
        return self.state.noise

    @property
    def draw(self) -> Draw:
        state, values = self.state, (self.log_density, self.log_likelihood)
        return Draw(*values, state.noise, state.density, self.theta, self.checks, state.histogram)


class Posterior(Target):
    """p(noise, theta | counts), with a unit Gaussian prior on the noise and any further `priors`.

    The bias law and likelihood default to those of Manticore-Local.

    held: galaxy parameters that are not sampled, by name, with one value or one for each active
        sub-catalogue. They have no row in `theta`.
    foregrounds: each adds a row to `theta`.
    primordial: which of f_NL and σ₈ are sampled too.
    """

    def __init__(
        self,
        model: ForwardModel,
        survey: Survey,
        *,
        bias: BiasLaw | None = None,
        likelihood: Likelihood | VoxelLikelihood | None = None,
        priors: Sequence[PriorTerm] = (),
        held: Mapping[str, ArrayLike] | None = None,
        foregrounds: Sequence[Foreground] = (),
        primordial: Primordial | None = None,
    ) -> None:
        require(model.grid == survey.grid, "The model and the survey must share one grid.")
        require(model.slabs is survey.slabs, "The model and the survey must have the same slabs.")
        self.model, self.survey, self.priors = model, survey, tuple(priors)
        self.galaxies = GalaxyModel(
            bias or SigmoidDoublePowerLaw(), likelihood or GeneralisedPoisson(), tuple(foregrounds)
        )
        self.primordial, self._primordial_field = primordial or Primordial(), PrimordialField(model)
        self.held = Held(self.galaxies.parameters, held or {}, len(survey.active))
        self.parameters = self.held.free_parameters

    def release(self) -> None:
        for name in ("_histogrammer", "_likelihood", "_modulation"):
            vars(self).pop(name, None)

    def __call__(
        self,
        noise: ArrayLike,
        theta: ArrayLike,
        primordial: ArrayLike = (),
        *,
        without: PriorTerm | None = None,
    ) -> Evaluation:
        """The log-posterior, up to a constant, and its gradient by each argument.

        `primordial` has a value for each of `self.primordial.parameters`. Where the simulation
        overflows, the log-posterior is −∞. `without` is one of the priors, to leave out.
        """
        model, slabs = self.model, self.model.slabs
        noise = model.device.as_field("The noise", noise, model.shape, model.dtype)
        shape = (len(self.parameters), len(self.survey.active))
        free = get_device("cpu").as_field("theta", theta, shape, np.float64)
        theta = self.held.whole(free)
        shared = self.primordial.parameters
        values = get_device("cpu").as_field("primordial", primordial, (len(shared),), np.float64)
        named = self.primordial.named(values)
        with np.errstate(all="ignore"):
            seeds = self._primordial_field(noise, named)
            overflows = bool(named) and not slabs.all_finite(seeds.noise)
            density, pullback = model.vjp(noise if overflows else seeds.noise)
            state = FieldState(noise, density, self._histogrammer(density), seeds.potential)
            terms = [self._likelihood(state, theta)]
            terms += [prior(state) for prior in self.priors if prior is not without]
            value = sum(term.value for term in terms) - 0.5 * slabs.dot(noise, noise)
            value += float(self.galaxies.log_prior(theta).sum())
            value += sum(float(p.log_prior(named[p.name])) for p in shared)
            by_weights = _total(term.by_weights for term in terms)
            by_density = _total(term.by_density for term in terms)
            by_density += self._histogrammer.adjoint(density, by_weights)

        if overflows or not (np.isfinite(value) and slabs.all_finite(by_density)):
            zeros = namespace(noise).zeros_like(noise), np.zeros_like(free)
            return Evaluation(-np.inf, *zeros, -np.inf, state, free, {}, np.zeros_like(values))
        by_potential = None if seeds.potential is None else _total(t.by_potential for t in terms)
        gradient, slopes = seeds.pullback(pullback(by_density), by_potential)
        gradient -= noise
        for term in terms:
            if term.by_noise is not None:
                gradient += term.by_noise
        checks = {name: check for term in terms for name, check in term.checks.items()}
        checks |= {name: np.array(value) for name, value in named.items()}
        by_theta = _total(term.by_theta for term in terms) + self.galaxies.prior_slopes(theta)
        by_values = np.array([slopes[p.name] + p.slope(checks[p.name]) for p in shared])
        by_free = by_theta[self.held.free]
        return Evaluation(value, gradient, by_free, terms[0].value, state, free, checks, by_values)

    @property
    def is_direct(self) -> bool:
        """Whether every observed voxel has a term of its own, and not only the occupied ones."""
        has_own_form = isinstance(self.galaxies.likelihood, VoxelLikelihood)
        return bool(has_own_form or self.galaxies.foregrounds or self.primordial.f_nl)

    def fields(self, draw: Draw) -> dict[str, Field]:
        """And the `noise` that gives them with the cosmology's own spectrum."""
        noise = self._seeds(draw).noise
        return {"noise": noise, **super().fields(replace(draw, noise=noise))}

    def conditional(self, state: FieldState) -> Conditional:
        """The posterior of the galaxy parameters, given the field of an evaluation's `state`."""
        whole = self._likelihood.given(state)
        return whole if self.held.free.all() else HeldConditional(whole, self.held)

    def expected_counts(self, draw: Draw) -> Iterator[tuple[Array, Array]]:
        response, density = self.survey.active_response, self.model.device.to_host(draw.density)
        histogram, theta = self._galaxy_state(draw)
        expected = self.galaxies.expected_counts(response, density, histogram, theta)
        if not self.is_direct:
            return expected
        potential = self._seeds(draw).potential
        return self._modulation.applied(
            expected, theta, None if potential is None else on_host(potential)
        )

    def bias_curves(self, draw: Draw, densities: Array) -> Array:
        histogram, theta = self._galaxy_state(draw)
        return self.galaxies.bias_curves(histogram, theta, densities)

    def describe(self) -> dict[str, Any]:
        galaxies = {part.name: getattr(self.galaxies, part.name) for part in fields(self.galaxies)}
        galaxies |= {"held": self.held, "primordial": self.primordial}
        return {**self.model.describe(), "survey": self.survey, **galaxies, "priors": self.priors}

    @cached_property
    def _histogrammer(self) -> Histogrammer:
        return Histogrammer(self.survey.active_response, self.model)

    @cached_property
    def _likelihood(self) -> CountLikelihood | DirectLikelihood:
        if self.is_direct:
            return DirectLikelihood(self.survey, self._modulation, self.model)
        return CountLikelihood(self.survey, self.galaxies, self.model)

    @cached_property
    def _modulation(self) -> Modulation:
        survey = self.survey
        where = survey.selection, survey.grid, survey.cosmology, survey.active_response.tocsc()
        templates = voxel_templates(self.galaxies.foregrounds, *where, survey.active, survey.slabs)
        return Modulation(self.galaxies, templates, self.primordial.p)

    def _galaxy_state(self, draw: Draw) -> tuple[Histogram, Array]:
        return draw.histogram or self._histogrammer(draw.density), self.held.whole(draw.theta)

    def _seeds(self, draw: Draw) -> Seeds:
        values = {p.name: float(draw.checks[p.name]) for p in self.primordial.parameters}
        return self._primordial_field(draw.noise, values)


def _total(parts: Iterator[Field | None]) -> Field:
    return reduce(add, (part for part in parts if part is not None))
