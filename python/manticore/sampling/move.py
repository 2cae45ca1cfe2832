"""Moves, of which an iteration is a list, and the loop that makes them and then tunes them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

import numpy as np

from manticore.arrays import Array, Field
from manticore.posterior.target import Draw, Target
from manticore.sampling.kernel import Phase, Transition
from manticore.terms import Values

State = TypeVar("State")
Info = TypeVar("Info")

FIELD = "field"
"""The name of the move that changes the field."""


@dataclass(frozen=True)
class Place:
    """Where a chain stands. Only `position` and `values` last from one iteration to the next.

    position: the noise, in the coordinates in which it is moved, on the model's device.
    values: the free rows of each block of parameters.
    draw, transition: the posterior where this iteration's move of the field ended, and how that
        move went. They are what the run records.
    information: for each block, the mean Hessian of minus the log-posterior by its normal scores,
        with shape (columns, rows, rows), if the move of the field has learnt that.
    """

    position: Field
    values: Values
    draw: Draw | None = None
    transition: Transition | None = None
    information: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Turn:
    """The circumstances of one iteration, which is number `index` of its `chain`.

    before_gradient: is called before each simulation. It may raise, to stop the run.
    """

    rng: np.random.Generator
    phase: Phase
    before_gradient: Callable[[], None] = lambda: None
    chain: int = 0
    index: int = 0


class Move(ABC, Generic[State, Info]):
    """An update of a chain that leaves the posterior as it is.

    All that it remembers is in its `State`, a dataclass as in `sampling.states`, so a chain can be
    resumed exactly. A checkpoint holds that state under the move's `name`.
    """

    name: str

    @abstractmethod
    def begin(self, previous: State | None, previous_n: int) -> State:
        """The state with which a stage begins. The stage before it, if there was one, ended with
        `previous`, on a grid of `previous_n`³."""

    @abstractmethod
    def __call__(self, place: Place, state: State, turn: Turn) -> tuple[Place, State, Info]:
        """Makes the move, and returns what `adapt` needs to know of it."""

    def adapt(self, state: State, info: Info, place: Place, turn: Turn) -> State:
        """The state, tuned after an iteration of the warm-up that ended at `place`."""
        return state

    @abstractmethod
    def work(self) -> float:
        """The typical cost of the move, in the units of `forward.cost.gradient_work`."""


Moves = Sequence[Move[Any, Any]]


@dataclass(frozen=True)
class MoveOptions:
    """What a run's stage and plan ask of the moves. `Stage` and `Plan` explain each."""

    sample_parameters: bool = True
    parameter_trajectories: int = 4
    ridges: Sequence[str] = ()


@runtime_checkable
class Scheme(Protocol):
    """A sampler that lists its own moves. Pass it as `sample(sampler=)`."""

    def moves(self, posterior: Target, options: MoveOptions) -> Moves:
        """Those of one iteration, in order. One must set the place's `draw` and `transition`. They
        must have the same names and kinds of state in every stage."""


def iterate(
    moves: Moves, place: Place, states: Mapping[str, Any], turn: Turn
) -> tuple[Place, dict[str, Any]]:
    """Makes each move in order, and then in the warm-up tunes each. It returns the new place, whose
    transition counts every gradient that was spent, and the moves' new states."""
    gradients, states, infos, check = 0, dict(states), [], turn.before_gradient

    def counted() -> None:
        nonlocal gradients
        check()
        gradients += 1

    turn, place = replace(turn, before_gradient=counted), Place(place.position, place.values)
    for move in moves:
        place, states[move.name], info = move(place, states[move.name], turn)
        infos.append(info)
    if turn.phase.adapts:
        for move, info in zip(moves, infos, strict=True):
            states[move.name] = move.adapt(states[move.name], info, place, turn)
    assert place.transition, "No move of this iteration changed the field."
    return replace(place, transition=replace(place.transition, gradients=gradients)), states
