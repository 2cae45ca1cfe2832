"""What a run needs of the posterior that it samples."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from manticore.arrays import Array, Field
from manticore.errors import InputError, require
from manticore.forward import OBSERVED_DENSITY, ForwardModel
from manticore.forward.long_waves import Waves
from manticore.galaxies.counts import SurveyTerm
from manticore.galaxies.model import GALAXIES
from manticore.parallel import Teams
from manticore.shells import Shells
from manticore.survey import Survey
from manticore.terms import Block, FieldState, Parameter, Term, Values
from manticore.terms.term import Progress

Records = dict[str, Array]


@dataclass(frozen=True)
class Draw:
    """The posterior at one field and one set of parameters.

    log_likelihood: the part of `log_density` that comes from data.
    values: the free rows of each block.
    checks: further arrays for the trace.
    """

    log_density: float
    log_likelihood: float
    state: FieldState
    values: Values
    checks: dict[str, Array]


class Target(ABC):
    """A posterior for a field on the `model`'s grid, and for the parameters of its `terms`.

    counts: the term for a galaxy survey, if there is one.
    own_blocks: the parameters that belong to no term.
    """

    has_initial_conditions = True
    """Whether the field is the start of a simulation. If not, it is today's linear density."""
    is_periodic = True
    """Whether its samples lack the flows and the density that come from beyond the box."""

    def __init__(
        self,
        model: ForwardModel,
        counts: SurveyTerm | None,
        terms: Sequence[Term],
        own_blocks: Mapping[str, Block] | None = None,
    ) -> None:
        self.model, self.counts, self.terms = model, counts, tuple(terms)
        named = [item for term in terms for item in term.blocks.items()]
        named += (own_blocks or {}).items()
        _require_distinct("blocks", [name for name, _ in named])
        _require_distinct("parameters", [p.name for _, block in named for p in block.parameters])
        self.blocks = {name: block for name, block in named if block.free}
        """Those that have parameters to sample."""
        self.needs = frozenset({OBSERVED_DENSITY}.union(*(term.needs for term in terms)))
        """The fields that each simulation paints."""
        self.pinned: dict[str, list[int]] = {}
        """The columns in which a parameter never moves, by the parameter's name."""

    @property
    def survey(self) -> Survey:
        """The galaxy survey. It raises if there is none."""
        if self.counts is None:
            raise InputError("This posterior has no galaxy survey.")
        return self.counts.survey

    @property
    def parameters(self) -> Sequence[Parameter]:
        """The galaxy parameters that are sampled, which are the rows of `theta`."""
        return self.blocks[GALAXIES].free if self.counts else []

    @cached_property
    def shells(self) -> Shells:
        """The shells of wavenumber in which a run records power."""
        return Shells(self.model)

    @cached_property
    def fiducial_power(self) -> Array:
        """The cosmology's mean linear P in each shell [(Mpc/h)³]."""
        return self.shells.mean(self.model.amplitude**2) * self.model.grid.spacing**3

    def initial_values(self) -> dict[str, Array]:
        """The free rows of each block, where a chain starts."""
        return {name: block.initial() for name, block in self.blocks.items()}

    def initial_theta(self) -> Array:
        """The galaxy parameters with which a chain starts, with shape (parameters, active
        sub-catalogues): the priors' centres, and in the first row ln N̄ of a uniform universe."""
        require(self.counts, "This posterior has no galaxy survey.")
        return self.blocks[GALAXIES].initial()

    def values_of(self, term: Term, values: Values) -> dict[str, Array]:
        """Every row of each of a term's blocks, given the free rows of all the blocks."""
        return {
            name: block.whole(values[name] if block.free else block.initial())
            for name, block in term.blocks.items()
        }

    def on_finer_grid(self, values: Values, coarse_n: int) -> dict[str, Array]:
        """The values that mean here what `values` meant on a grid of `coarse_n`³."""
        moved = dict(values)
        for term in self.terms:
            own = term.on_finer_grid(self.values_of(term, values), coarse_n)
            moved |= {name: self.blocks[name].free_rows(own[name]) for name in own.keys() & values}
        return moved

    def fields(self, draw: Draw) -> dict[str, Field]:
        """The four fields of a sample: `noise`, `initial_density`, and the real-space `density`
        and `velocity` [km/s]."""
        noise, model = self.seed_noise(draw), self.model
        return {"noise": noise, "initial_density": model.initial_density(noise)} | model.fields(
            noise
        )

    def sample(self, draw: Draw, rng: np.random.Generator) -> tuple[dict[str, Field], Records]:
        """The four fields that a run saves of a draw, and any more arrays to save with them."""
        return self.fields(draw), {}

    def linear_waves(self, draw: Draw) -> tuple[Field, Waves | None]:
        """The noise that the simulation gets, and any long waves that it lacks."""
        return self.seed_noise(draw), None

    def prepare(self, progress: Progress, teams: Teams) -> None:
        """Does the terms' long preparations now, where they can be watched and shared."""
        for term in self.terms:
            term.prepare(progress, teams)

    def release(self) -> None:
        """Frees what the terms hold on the device. It comes back when it is next needed."""
        for term in self.terms:
            term.release()

    def default_sampler(self) -> Any:
        """The sampler that `sample` uses unless it is given one. None stands for `MCLMC`."""
        return None

    def require_fit_to_start(self) -> None:
        """Raises if a new run would give a wrong result, as it would from an unsound survey."""
        if self.counts:
            self.survey.require_sound()

    @abstractmethod
    def require_as_stage(self, stage: Target) -> None:
        """Raises unless a chain can warm up on `stage`, and then go on to this posterior."""

    @abstractmethod
    def seed_noise(self, draw: Draw) -> Field:
        """The noise from which the model, with the cosmology's own spectrum, makes this draw."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """All the settings that define it, which a resumed run must share."""


def _require_distinct(what: str, names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        require(count == 1, f"Two of the posterior's {what} are named '{name}'.")
        require(name.isidentifier(), f"A name takes letters, digits and _ alone, unlike {name!r}.")
