"""The interface of the terms that add up to the log-posterior."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Protocol

from manticore.arrays import Array, Field
from manticore.errors import InputError
from manticore.forward import OBSERVED_DENSITY, Painted
from manticore.parallel import Teams
from manticore.terms.blocks import Block, Values
from manticore.terms.histogram import Histogram

Progress = Callable[[int, int], None]
"""Is told how many of how many units of a long job are done. It may raise, to stop the job."""

CALL_WORK = 360_000.0
"""What any call of a term costs, in the units of `forward.cost.gradient_work`."""


@dataclass(frozen=True)
class FieldState:
    """A white noise field, and all that one simulation made of it. `state[painted]` gives a field.

    The fields are on the model's device, and are this rank's slab.

    density: the contrast that a survey sees, which is in redshift space if the model is.
    histogram: that of `density` within each sub-catalogue's window, on the host. It is None in a
        posterior that has no survey.
    potential: f_NL φ, if f_NL is sampled.
    painted: the other fields that the posterior's terms need.
    """

    noise: Field
    density: Field
    histogram: Histogram | None = None
    potential: Field | None = None
    painted: Mapping[Painted, Field] = field(default_factory=dict)

    def __getitem__(self, wanted: Painted) -> Field:
        if wanted == OBSERVED_DENSITY:
            return self.density
        if wanted not in self.painted:
            raise InputError(f"A term that reads the {wanted} must list it in its needs.")
        return self.painted[wanted]


@dataclass(frozen=True)
class Contribution:
    """A log-density, with its gradient by each thing that it depends on, in that thing's shape.

    On slabs, `value`, `by_weights` and `by_blocks` are those of the whole box.

    by_noise, by_density, by_potential: by those fields of the `FieldState`.
    by_weights: by the weights of its histogram.
    by_blocks: by the values of each of the term's blocks, held rows included.
    checks: small arrays that a run records at each iteration, under these names.
    by_fields: by its other painted fields.
    """

    value: float
    by_noise: Field | None = None
    by_density: Field | None = None
    by_weights: Array | None = None
    by_blocks: Values = field(default_factory=dict)
    by_potential: Field | None = None
    checks: dict[str, Array] = field(default_factory=dict)
    by_fields: Mapping[Painted, Field] = field(default_factory=dict)


class Conditional(Protocol):
    """A log-density for each column of one block, while the fields and the other blocks are fixed.

    `theta` has a row for each parameter, and the block's other axes flattened into columns.
    """

    def __call__(self, theta: Array, columns: Array) -> Array:
        """One value for each of `columns`, up to a constant. Those are increasing, and `theta` has
        only them."""

    def gradient(self, theta: Array) -> Array:
        """The derivatives by `theta`, which has every column."""

    def approximation(self) -> Conditional:
        """One that may cost much less, and is close enough to steer proposals."""


class Term(ABC):
    """A log-likelihood or log-prior. Pass yours to `Posterior(data=[...])`.

    A subclass sets `needs` and `blocks`, and defines `__call__`. Make it a dataclass, or give it a
    `describe()` method that returns its settings and data, so that a resumed run can check them.
    """

    needs: Set[Painted] = frozenset()
    """The fields that it reads, beside the noise and the observed density."""
    blocks: Mapping[str, Block] = MappingProxyType({})
    """Its own parameters. The posterior adds their priors."""
    averaged: Set[str] = frozenset()
    """Those of its `records` that are fields on the grid, of which a run keeps only the mean."""

    @abstractmethod
    def __call__(self, state: FieldState, values: Values) -> Contribution:
        """The log-density and its gradients. `values` has an array for each of `blocks`."""

    def given(self, state: FieldState, values: Values, block: str) -> Conditional | None:
        """A fast form of this term as a function of one block. Without one, moves of that block
        call the whole term, though never the simulation."""
        return None

    def records(self, state: FieldState, values: Values) -> Mapping[str, Array]:
        """Arrays on the host to save with each sample. `Run.samples(name)` reads them back."""
        return {}

    def on_finer_grid(self, values: Values, coarse_n: int) -> Values:
        """The values that mean for this term what `values` meant on a grid of `coarse_n`³."""
        return values

    def prepare(self, progress: Progress, teams: Teams) -> None:  # noqa: B027
        """Does any long preparation, which the `teams` of ranks may share."""

    def release(self) -> None:  # noqa: B027
        """Frees what it holds on the device. That must come back when it is next needed."""

    def work(self, steering: bool = False) -> float:
        """The cost of a call, or with `steering` of the approximate conditional's gradient. It is
        used only to estimate the time that a run has left."""
        return CALL_WORK
