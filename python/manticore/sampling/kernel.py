"""The interfaces of a sampler for the field: the small one for users, and the typed one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from manticore.arrays import Field
from manticore.parallel import ALONE, Ranks


class Point(Protocol):
    """A log-density and its gradient at one position. It may carry more, which samplers pass on."""

    @property
    def position(self) -> Field:
        """An array of any shape, on the model's device."""

    @property
    def log_density(self) -> float:
        """The target's logarithm, up to a constant. It is −∞ where the target overflows."""

    @property
    def gradient(self) -> Field:
        """The gradient of `log_density`, in the shape of `position`."""


P = TypeVar("P", bound=Point)
K = TypeVar("K")
Memory = dict[str, Any]
"""What a user's sampler carries from one iteration to the next: arrays, or dicts of them. It is
saved in checkpoints, and replaced rather than changed. Its fields stay on their device."""


class Phase(Enum):
    """The parts of a chain, in order."""

    LEARNING = auto()
    """Most of the warm-up. The target's coordinates may change between trajectories."""
    SETTLING = auto()
    """The end of the warm-up, in which a sampler finds its final settings."""
    SAMPLING = auto()

    @property
    def adapts(self) -> bool:
        """Whether samplers may tune themselves, which is only in the warm-up."""
        return self is not Phase.SAMPLING


@dataclass(frozen=True)
class Transition:
    """What a run records about a trajectory."""

    acceptance: float
    """The probability with which a Metropolis test accepts the trajectory, or would."""
    energy_error: float
    diverging: bool
    step_size: float
    gradients: int


class Sampler(Protocol):
    """A sampler of the field. It keeps no state of its own, so a chain can be resumed exactly."""

    @property
    def preconditioned(self) -> bool:
        """Whether a run gives it learnt coordinates, in which the target is nearly isotropic."""

    def begin(self, previous: Any) -> Any:
        """The `Memory` for a new target, given that for a similar one, or else None."""

    def step(
        self,
        target: Callable[[Field], P],
        start: P,
        memory: Any,
        rng: np.random.Generator,
        phase: Phase,
        ranks: Ranks = ALONE,
    ) -> tuple[P, Transition, Any]:
        """One trajectory, and the new `Memory`. The sampler may tune itself only if `phase.adapts`.

        Each of `ranks` has a part of every field, and the same `rng`. The one field that the memory
        may hold is then named `momentum`.
        """


@dataclass(frozen=True)
class Outcome(Generic[P]):
    """Where a trajectory leaves the chain, which is at its start unless it was `accepted`."""

    end: P
    accepted: bool
    transition: Transition


class Kernel(ABC, Generic[K]):
    """A `Sampler` whose memory is a typed state K, and whose trajectories never tune it."""

    preconditioned: bool

    @abstractmethod
    def begin(self, previous: K | None) -> K:
        """The state for a new target, given that for a similar one, if there was one."""

    def enter(self, state: K, phase: Phase) -> K:
        """The state with which to make a trajectory in `phase`, which may just have begun."""
        return state

    @abstractmethod
    def trajectory(
        self,
        target: Callable[[Field], P],
        start: P,
        state: K,
        rng: np.random.Generator,
        phase: Phase,
        ranks: Ranks,
    ) -> tuple[Outcome[P], K]:
        """One step of the Markov chain, with the settings in `state`."""

    def adapt(self, state: K, outcome: Outcome[Any], phase: Phase, ranks: Ranks) -> K:
        """The state, tuned by what a trajectory of the warm-up met."""
        return state

    def step(
        self,
        target: Callable[[Field], P],
        start: P,
        memory: K,
        rng: np.random.Generator,
        phase: Phase,
        ranks: Ranks = ALONE,
    ) -> tuple[P, Transition, K]:
        """A trajectory, and in the warm-up the tuning that follows it."""
        outcome, state = self.trajectory(
            target, start, self.enter(memory, phase), rng, phase, ranks
        )
        state = self.adapt(state, outcome, phase, ranks) if phase.adapts else state
        return outcome.end, outcome.transition, state


def as_kernel(sampler: Sampler) -> Kernel[Any]:
    """Any sampler, in the form that moves use."""
    return sampler if isinstance(sampler, Kernel) else _SelfTuning(sampler)


class _SelfTuning(Kernel[Memory]):
    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self.preconditioned = sampler, sampler.preconditioned

    def begin(self, previous: Memory | None) -> Memory:
        memory: Memory = self._sampler.begin(previous)
        return memory

    def trajectory(
        self,
        target: Callable[[Field], P],
        start: P,
        state: Memory,
        rng: np.random.Generator,
        phase: Phase,
        ranks: Ranks,
    ) -> tuple[Outcome[P], Memory]:
        end, transition, state = self._sampler.step(target, start, state, rng, phase, ranks)
        return Outcome(end, end is not start, transition), state
