"""Exact Hamiltonian Monte Carlo."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Field
from manticore.parallel import ALONE, Ranks
from manticore.randomness import white_noise_like
from manticore.sampling.adaptation import step_size as steps
from manticore.sampling.kernel import Memory, P, Phase, Transition
from manticore.sampling.splitting import LEAPFROG, integrate, newtonian_kick


@dataclass(frozen=True)
class HMC:
    """The papers' method, with an identity mass unless it is `preconditioned`.

    Each trajectory has from half of `max_steps` to all of them.
    """

    max_steps: int = 50
    target_acceptance: float = 0.7
    initial_step_size: float = 0.02
    preconditioned: bool = False

    def __post_init__(self) -> None:
        steps.require_settings(self.max_steps, self.target_acceptance, self.initial_step_size)

    def begin(self, previous: Memory | None) -> Memory:
        return steps.begin(steps.current(previous, False) if previous else self.initial_step_size)

    def step(
        self,
        target: Callable[[Field], P],
        start: P,
        memory: Memory,
        rng: np.random.Generator,
        phase: Phase,
        ranks: Ranks = ALONE,
    ) -> tuple[P, Transition, Memory]:
        size = steps.jittered(float(steps.current(memory, phase.adapts)), rng)
        count = int(rng.integers((self.max_steps + 1) // 2, self.max_steps, endpoint=True))
        momentum = white_noise_like(rng, start.position, ranks)
        path = integrate(target, start, momentum, newtonian_kick, LEAPFROG, size, count, ranks)
        if phase.adapts:
            memory = steps.update(memory, path.energy_error, self.target_acceptance)
        transition = path.transition()
        return (path.end if rng.random() < transition.acceptance else start), transition, memory
