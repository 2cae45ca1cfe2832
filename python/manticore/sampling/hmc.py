"""Exact Hamiltonian Monte Carlo."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from manticore.arrays import Field
from manticore.parallel import Ranks
from manticore.randomness import white_noise_like
from manticore.sampling.adaptation.step_size import StepSize, jittered, require_settings
from manticore.sampling.kernel import Kernel, Outcome, P, Phase
from manticore.sampling.splitting import LEAPFROG, integrate, newtonian_kick


@dataclass(frozen=True)
class HMC(Kernel[StepSize]):
    """The papers' method, with an identity mass unless it is `preconditioned`.

    Each trajectory has from half of `max_steps` leapfrog steps to all of them.
    """

    max_steps: int = 50
    target_acceptance: float = 0.7
    initial_step_size: float = 0.02
    preconditioned: bool = False

    def __post_init__(self) -> None:
        require_settings(self.max_steps, self.target_acceptance, self.initial_step_size)

    def begin(self, previous: StepSize | None) -> StepSize:
        """Tuning starts afresh, from any step size that was found before."""
        return StepSize.first(previous.current() if previous else self.initial_step_size)

    def trajectory(
        self,
        target: Callable[[Field], P],
        start: P,
        state: StepSize,
        rng: np.random.Generator,
        phase: Phase,
        ranks: Ranks,
    ) -> tuple[Outcome[P], StepSize]:
        """Draws a momentum, follows it, and accepts the end with probability min(1, exp(−ΔE))."""
        size = jittered(float(state.current(phase.adapts)), rng)
        count = int(rng.integers((self.max_steps + 1) // 2, self.max_steps, endpoint=True))
        momentum = white_noise_like(rng, start.position, ranks)
        path = integrate(target, start, momentum, newtonian_kick, LEAPFROG, size, count, ranks)
        transition = path.transition()
        accepted = rng.random() < transition.acceptance
        return Outcome(path.end if accepted else start, accepted, transition), state

    def adapt(self, state: StepSize, outcome: Outcome[Any], phase: Phase, ranks: Ranks) -> StepSize:
        """Tunes the step size towards `target_acceptance`."""
        return state.adapted(outcome.transition.energy_error, self.target_acceptance)
