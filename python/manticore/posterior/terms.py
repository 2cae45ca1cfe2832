"""Priors on the field: the small interface for a term that has no parameters."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from manticore.arrays import Array, Field
from manticore.forward.solver import Pullback
from manticore.parallel import Teams
from manticore.terms import Contribution, FieldState, Term, Values
from manticore.terms.term import Progress


class PriorTerm(Protocol):
    """A factor of the prior, beyond the unit Gaussian on the noise.

    One that needs long preparation may also have a method `prepare(progress, teams)`. One that has
    parameters, or reads other fields, is a `Term` instead.
    """

    def __call__(self, state: FieldState) -> Contribution:
        """The log-prior and its gradients. On slabs, the value is that of the whole box."""


@runtime_checkable
class StiffPrior(Protocol):
    """A narrow prior that offers a preconditioned sampler coordinates in which it is wide.

    Only the first such prior of a posterior is asked.
    """

    def loosening(self, typical_move: Field) -> Array:
        """The settings for `loosened`, for a sampler whose steps are like `typical_move`."""

    def loosened(self, position: Field, loosening: Array) -> tuple[Field, Pullback]:
        """The noise at `position`, and the pullback. The map must keep volume."""


@dataclass(frozen=True)
class FieldPrior(Term):
    """A `PriorTerm`, as one term of the sum."""

    prior: PriorTerm

    def __call__(self, state: FieldState, values: Values) -> Contribution:
        """The log-prior and its gradients."""
        return self.prior(state)

    def prepare(self, progress: Progress, teams: Teams) -> None:
        """Prepares the prior, if it needs that."""
        if hasattr(self.prior, "prepare"):
            self.prior.prepare(progress, teams)

    def work(self, steering: bool = False) -> float:
        """Priors cost little beside a simulation."""
        return 0.0
