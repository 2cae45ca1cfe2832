"""The log-posterior as a sum of terms over one simulation, and its gradient."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array, Field, namespace
from manticore.devices import get_device
from manticore.errors import require, require_choice
from manticore.forward import OBSERVED_DENSITY, ForwardModel, Painted
from manticore.forward.cost import gradient_work
from manticore.forward.long_waves import Waves
from manticore.galaxies.bias import BiasLaw, SigmoidDoublePowerLaw
from manticore.galaxies.counts import GalaxyCounts
from manticore.galaxies.foregrounds import Foreground
from manticore.galaxies.model import GALAXIES, GalaxyModel
from manticore.galaxies.pooled.intensity import PooledModel
from manticore.galaxies.pooled.term import PooledCounts
from manticore.galaxies.scatter import GeneralisedPoisson, Likelihood, VoxelLikelihood
from manticore.posterior.conditionals import WholeTerm, WithPrior
from manticore.posterior.surroundings.frame import MovingFrame
from manticore.posterior.surroundings.modes import Surroundings
from manticore.posterior.target import Draw, Records, Target
from manticore.posterior.terms import FieldPrior, PriorTerm
from manticore.survey import Survey
from manticore.terms import Conditional, Contribution, FieldState, Term, Values
from manticore.terms.primordial import PRIMORDIAL, Primordial, PrimordialField


@dataclass(frozen=True)
class Evaluation(Draw):
    """A `Draw` with the gradients of its `log_density`: `gradient` by the noise, and `by_values` by
    the free rows of each block."""

    gradient: Field
    by_values: Values

    @property
    def position(self) -> Field:
        """The noise."""
        return self.state.noise

    @property
    def theta(self) -> Array:
        """The galaxy parameters, with shape (parameters, active sub-catalogues), or with one column
        for `PooledModel`."""
        return self.values[GALAXIES]

    @property
    def theta_gradient(self) -> Array:
        """The gradient by `theta`."""
        return self.by_values[GALAXIES]

    @property
    def primordial_gradient(self) -> Array:
        """The gradient by those of f_NL and σ₈ that are sampled."""
        return self.by_values.get(PRIMORDIAL, np.zeros(0))


class Posterior(Target):
    """ln p(w, θ | data) = −w·w/2 + Σ terms(fields(w), θ) + ln p(θ), for white noise w.

    One simulation paints all the fields that the terms need, and one adjoint pass takes all their
    gradients back to the noise.

    survey: the galaxies whose counts are the first term. With None, there are only `data`.
    pooled: the model of those counts that suits a real, flux-limited survey.
    bias, likelihood: without `pooled`, each sub-catalogue's laws; by default, Manticore-Local's.
    priors: further priors on the field.
    held: galaxy parameters that are not sampled, by name, with one value or one for each active
        sub-catalogue. They have no row in `theta`.
    foregrounds: each adds a row to `theta`.
    primordial: which of f_NL and σ₈ are sampled too.
    data: the terms for any other data.
    surroundings: follows the flows from outside the survey in linear theory. The noise w is then
        that of a frame that moves with them, and `sample` gives the true one.
    """

    counts: GalaxyCounts | PooledCounts | None

    def __init__(
        self,
        model: ForwardModel,
        survey: Survey | None = None,
        *,
        pooled: PooledModel | None = None,
        bias: BiasLaw | None = None,
        likelihood: Likelihood | VoxelLikelihood | None = None,
        priors: Sequence[PriorTerm] = (),
        held: Mapping[str, ArrayLike] | None = None,
        foregrounds: Sequence[Foreground] = (),
        primordial: Primordial | None = None,
        data: Sequence[Term] = (),
        surroundings: Surroundings | None = None,
    ) -> None:
        self.priors, self.data = tuple(priors), tuple(data)
        self.primordial, self._primordial_field = primordial or Primordial(), PrimordialField(model)
        require(all(isinstance(term, Term) for term in data), "Each of data must be a Term.")
        counts: GalaxyCounts | PooledCounts | None = None
        if survey is not None and pooled:
            require(
                not (bias or likelihood or foregrounds or self.primordial.f_nl),
                "pooled does not go with bias, likelihood, foregrounds or f_nl.",
            )
            counts = PooledCounts(model, survey, pooled, held or {})
        elif survey is not None:
            laws = bias or SigmoidDoublePowerLaw(), likelihood or GeneralisedPoisson()
            galaxies = GalaxyModel(*laws, tuple(foregrounds))
            counts = GalaxyCounts(model, survey, galaxies, held or {}, self.primordial)
        require(
            counts or not (pooled or bias or likelihood or held or foregrounds),
            "pooled, bias, likelihood, held and foregrounds describe galaxies, so they need a "
            "survey.",
        )
        self._likelihoods = [*([counts] if counts else []), *data]
        terms = [*self._likelihoods, *map(FieldPrior, priors)]
        super().__init__(model, counts, terms, {PRIMORDIAL: self.primordial.block})
        self.surroundings = surroundings
        if surroundings:
            require(counts and not self.primordial.f_nl, "surroundings need a survey, and no f_nl.")
            MovingFrame.require_fits(model, surroundings, self.needs)
            self.is_periodic = not surroundings.beyond_box

    def __call__(
        self,
        noise: ArrayLike,
        theta: ArrayLike | None = None,
        primordial: ArrayLike = (),
        **blocks: ArrayLike,
    ) -> Evaluation:
        """The log-posterior, up to a constant, and its gradient by each argument.

        theta: the galaxy parameters, in the shape of `initial_theta()`.
        primordial: a value for each of `self.primordial.parameters`.
        blocks: the free rows of each other block, by its name.
        """
        blocks |= {} if theta is None else {GALAXIES: theta}
        return self.at(noise, blocks | ({PRIMORDIAL: primordial} if np.size(primordial) else {}))

    def at(
        self, noise: ArrayLike, values: Mapping[str, ArrayLike], without: PriorTerm | None = None
    ) -> Evaluation:
        """As a call, with the `values` of every block by name. `without` is one of the priors, to
        leave out. Where the simulation overflows, the log-posterior is −∞."""
        model, slabs = self.model, self.model.slabs
        noise = model.device.as_field("The noise", noise, model.shape, model.dtype)
        free = self._checked(values)
        terms = [t for t in self.terms if not (isinstance(t, FieldPrior) and t.prior is without)]
        named = self.primordial.named(free)
        with np.errstate(all="ignore"):
            seeds = self._primordial_field(noise, named)
            overflows = bool(named) and not slabs.all_finite(seeds.noise)
            paint = (self._frame or model).paint
            painted, pullback = paint(noise if overflows else seeds.noise, self.needs)
            density = painted.pop(OBSERVED_DENSITY)
            histogram = self.counts.histogrammer(density) if self.counts else None
            state = FieldState(noise, density, histogram, seeds.potential, painted)
            parts = [term(state, self.values_of(term, free)) for term in terms]
            value = sum(part.value for part in parts) - 0.5 * slabs.dot(noise, noise)
            wholes = {name: b.as_columns(b.whole(free[name])) for name, b in self.blocks.items()}
            for name, whole in wholes.items():
                value += float(self.blocks[name].priors.log_prior(whole).sum())
            by_fields = self._by_fields(state, parts)

        if overflows or not (np.isfinite(value) and all(map(slabs.all_finite, by_fields.values()))):
            still = {name: np.zeros_like(rows) for name, rows in free.items()}
            return Evaluation(
                -np.inf, -np.inf, state, free, {}, namespace(noise).zeros_like(noise), still
            )
        by_potential = _total(part.by_potential for part in parts)
        gradient, slopes = seeds.pullback(pullback(by_fields), by_potential)
        gradient -= noise
        for part in parts:
            if part.by_noise is not None:
                gradient += part.by_noise

        by_blocks = {name: rows for part in parts for name, rows in part.by_blocks.items()}
        by_blocks[PRIMORDIAL] = np.array([slopes[name] for name in named])
        by_values = {}
        for name, block in self.blocks.items():
            require(name in by_blocks, f"The term with the block '{name}' gave no gradient by it.")
            by_whole = block.as_columns(by_blocks[name]) + block.priors.slopes(wholes[name])
            by_values[name] = block.free_rows(by_whole)
        log_likelihood = sum(part.value for part in parts[: len(self._likelihoods)])
        checks = {name: check for part in parts for name, check in part.checks.items()}
        return Evaluation(value, log_likelihood, state, free, checks, gradient, by_values)

    def conditional(self, draw: Draw, name: str = GALAXIES) -> Conditional:
        """The posterior of one block, given the fields of an evaluation and its values of the other
        blocks. It runs no simulation."""
        term = self.term_of(name)
        own = self.values_of(term, draw.values)
        of_term = term.given(draw.state, own, name) or WholeTerm(term, draw.state, own, name)
        return WithPrior(of_term, self.blocks[name])

    def term_of(self, block: str) -> Term:
        """The term that has the block of that name."""
        owners = {name: term for term in self.terms for name in term.blocks}
        require_choice("block", block, owners)
        return owners[block]

    def work(self) -> float:
        """The cost of one evaluation, in the units of `forward.cost.gradient_work`."""
        return gradient_work(self.model) + sum(term.work() for term in self.terms)

    def seed_noise(self, draw: Draw) -> Field:
        """The draw's noise, scaled by its σ₈ and skewed by its f_NL."""
        return self._primordial_field(draw.state.noise, self.primordial.named(draw.values)).noise

    def sample(self, draw: Draw, rng: np.random.Generator) -> tuple[dict[str, Field], Records]:
        """With surroundings, the fields are those of the true frame."""
        if self._frame:
            return self._frame.sample(self.seed_noise(draw), rng)
        return super().sample(draw, rng)

    def linear_waves(self, draw: Draw) -> tuple[Field, Waves | None]:
        """With surroundings, the simulation lacks the free flows."""
        if self._frame:
            return self._frame.linear_waves(self.seed_noise(draw))
        return super().linear_waves(draw)

    def release(self) -> None:
        """Also frees the surroundings' fields."""
        super().release()
        vars(self).pop("_frame", None)

    def require_fit_to_start(self) -> None:
        """Also raises if the model shows today's field to a survey of an earlier epoch."""
        super().require_fit_to_start()
        model = self.model
        if not self.counts or model.on_light_cone or model.given_scale_factor:
            return
        a = self.survey.selection.scale_factor(model.grid, model.cosmology)
        require(
            a == 1,
            f"The survey is at redshift {1 / a - 1:.3g}, but the model gives today's field. Build "
            "it with scale_factor=selection.scale_factor(grid, cosmology), or with a light cone.",
        )

    def require_as_stage(self, stage: Target) -> None:
        """A stage may differ in its grid's size, its gravity and its priors on the field."""
        require(
            isinstance(stage, Posterior) and stage._shared_by_stages() == self._shared_by_stages(),
            "Every stage must have the posterior's laws, parameters, dtype, device, slabs and box.",
        )
        require(
            not self.counts or np.array_equal(stage.survey.active, self.survey.active),
            f"The stage on a grid of {stage.model.grid.n}³ has galaxies in other sub-catalogues "
            "than the final posterior. Give it the same catalogue and selection, or a finer grid.",
        )
        require(
            all(stage.blocks[name].shape == block.shape for name, block in self.blocks.items()),
            "Each block of parameters must have the same shape in every stage.",
        )

    def describe(self) -> dict[str, Any]:
        """The settings of the model, of the counts and of every other term."""
        settings = self.model.describe() | (self.counts.describe() if self.counts else {})
        settings |= {"primordial": self.primordial, "priors": self.priors}
        settings |= {"surroundings": self.surroundings} if self.surroundings else {}
        if self.data:
            blocks = [item for term in self.data for item in term.blocks.items()]
            priors = {name: [block.parameters, block.held_values()] for name, block in blocks}
            settings |= {"data": self.data, "blocks": priors}
        return settings

    @cached_property
    def _frame(self) -> MovingFrame | None:
        if self.surroundings is None:
            return None
        return MovingFrame(self.model, self.survey, self.surroundings)

    def _shared_by_stages(self) -> tuple[object, ...]:
        model, counts = self.model, self.counts
        laws = counts.pooled if isinstance(counts, PooledCounts) else counts and counts.galaxies
        free = [(name, block.free) for name, block in self.blocks.items()]
        place = model.dtype, model.device, model.slabs, model.grid.box, model.grid.centre
        return laws, self.primordial, free, place

    def _checked(self, values: Mapping[str, ArrayLike]) -> dict[str, Array]:
        if values.keys() != self.blocks.keys():
            for name in values:
                require_choice("block of parameters", name, self.blocks)
            missing = [name for name in self.blocks if name not in values]
            require(not missing, f"The posterior also needs values for: {', '.join(missing)}.")
        as_array = get_device("cpu").as_field
        return {
            name: as_array("theta" if name == GALAXIES else name, values[name], b.shape, np.float64)
            for name, b in self.blocks.items()
        }

    def _by_fields(self, state: FieldState, parts: Sequence[Contribution]) -> dict[Painted, Field]:
        """The sum of the terms' gradients by each painted field that any depends on."""
        found: dict[Painted, list[Field | None]] = {wanted: [] for wanted in self.needs}
        for part in parts:
            found[OBSERVED_DENSITY].append(part.by_density)
            for wanted, by_field in part.by_fields.items():
                require(
                    by_field.shape == state[wanted].shape,
                    f"A term's gradient by the {wanted} must have that field's shape.",
                )
                found[wanted].append(by_field)
        by_weights = _total(part.by_weights for part in parts)
        if self.counts and by_weights is not None:
            of_histogram = self.counts.histogrammer.adjoint(state.density, by_weights)
            found[OBSERVED_DENSITY].append(of_histogram)
        totals = {wanted: _total(found[wanted]) for wanted in sorted(found, key=repr)}
        return {wanted: total for wanted, total in totals.items() if total is not None}


def _total(parts: Iterable[Field | None]) -> Field | None:
    given = [part for part in parts if part is not None]
    return reduce(add, given) if given else None
