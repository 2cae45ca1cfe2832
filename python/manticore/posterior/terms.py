"""Priors on the field: the small interface for a term that has no parameters."""

from typing import Protocol, runtime_checkable

from manticore.arrays import Array, Field
from manticore.forward.solver import Pullback
from manticore.terms.term import Contribution, FieldState


class PriorTerm(Protocol):
    """A factor of the prior, beyond the unit Gaussian on the noise.

    A term that needs long preparation may also have a method `prepare(progress, teams)`. On slabs,
    its value is that of the whole box.
    """

    def __call__(self, state: FieldState) -> Contribution: ...


@runtime_checkable
class StiffPrior(Protocol):
    """A prior term that offers a preconditioned sampler coordinates in which it is not stiff.

    Only the first such term of a posterior is asked.
    """

    def loosening(self, typical_move: Field) -> Array:
        """The settings for `loosened`, for a sampler whose steps are like `typical_move`."""

    def loosened(self, position: Field, loosening: Array) -> tuple[Field, Pullback]:
        """The noise at `position`, and the pullback. The map must keep volume."""
