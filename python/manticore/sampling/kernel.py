"""The interface of a sampler for the field."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol, TypeVar

import numpy as np

from manticore.arrays import Field
from manticore.parallel import ALONE, Ranks


class Point(Protocol):
    """A log-density and its gradient at one position. It may carry more, which samplers pass on."""

    @property
    def position(self) -> Field: ...
    @property
    def log_density(self) -> float: ...
    @property
    def gradient(self) -> Field: ...


P = TypeVar("P", bound=Point)
Memory = dict[str, Any]
"""What is carried from one iteration to the next: arrays, or dicts of them. It is saved in
checkpoints, and replaced rather than changed. Its fields stay on their device."""


class Phase(Enum):
    LEARNING = auto()
    """Most of the warm-up. The target's coordinates may change between trajectories."""
    SETTLING = auto()
    """The end of the warm-up, in which a sampler finds its final settings."""
    SAMPLING = auto()

    @property
    def adapts(self) -> bool:
        return self is not Phase.SAMPLING


@dataclass(frozen=True)
class Transition:
    acceptance: float
    """The probability with which a Metropolis test accepts the trajectory, or would."""
    energy_error: float
    diverging: bool
    step_size: float
    gradients: int


class Sampler(Protocol):
    """A sampler keeps no state of its own, so that a chain can be resumed exactly."""

    @property
    def preconditioned(self) -> bool:
        """Whether a run gives it learnt coordinates, in which the target is nearly isotropic."""

    def begin(self, previous: Memory | None) -> Memory:
        """The memory for a new target, given that for a similar one, if there was one."""

    def step(
        self,
        target: Callable[[Field], P],
        start: P,
        memory: Memory,
        rng: np.random.Generator,
        phase: Phase,
        ranks: Ranks = ALONE,
    ) -> tuple[P, Transition, Memory]:
        """One trajectory. The sampler may tune itself only if `phase.adapts`.

        Each of `ranks` has a part of every field, and the same `rng`. The one field that the memory
        may hold is then named `momentum`.
        """
