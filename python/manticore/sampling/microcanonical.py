"""Microcanonical Langevin Monte Carlo (Robnik et al. 2023), unadjusted or exact."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from manticore.arrays import Array, Field
from manticore.devices import beside
from manticore.parallel import Ranks
from manticore.randomness import white_noise_like
from manticore.sampling.adaptation.decoherence import Decoherence
from manticore.sampling.adaptation.step_size import StepSize, jittered, require_settings
from manticore.sampling.kernel import Kernel, Outcome, P, Phase
from manticore.sampling.splitting import MINIMAL_NORM, integrate, microcanonical_kick
from manticore.sampling.states import IN_SLABS

SPIKE = 20.0
"""The energy error beyond which even the unadjusted sampler rejects a trajectory."""

_UNADJUSTED_TIME = 3.0  # at most, for one trajectory: half a period of a unit Gaussian
_UNADJUSTED_STEP = 0.3  # at most, which keeps the bias of variances small on small problems too
_ROUGH_ACCEPTANCE, _SMOOTHER = 0.6, 0.7
_SHORTEST = 0.6  # of the longest trajectory, so that no mode resonates with one length


@dataclass(frozen=True)
class MicrocanonicalState:
    """What `MCLMC` carries from one trajectory to the next.

    rough: whether `step` is being tuned for the longer steps of the learning phase.
    momentum, kept: where the last trajectory ended, and the share of that to keep.
    retreat: a factor on the step, which halves with each rejection in a row.
    """

    step: StepSize
    decoherence: Decoherence
    rough: bool = False
    momentum: Field | None = field(default=None, metadata=IN_SLABS)
    kept: float = 0.0
    retreat: float = 1.0


@dataclass(frozen=True)
class MCLMC(Kernel[MicrocanonicalState]):
    """Moves at a constant speed, in a direction that the gradient turns and noise refreshes.

    adjusted: whether each trajectory starts in a new direction and ends with a Metropolis test,
        which makes the sampler exact.
    max_steps: the most gradients in one trajectory.
    target_acceptance: sets the step size, through the energy error of whole trajectories. That
        error is not divided by the number of dimensions, so an empty part of the box cannot hide
        it. The default makes `bias_bound` 0.27 on any grid. An adjusted sampler is faster at 0.7.
    """

    adjusted: bool = False
    max_steps: int = 24
    target_acceptance: float = 0.85
    initial_step_size: float = 0.01
    preconditioned: bool = True

    def __post_init__(self) -> None:
        require_settings(self.max_steps, self.target_acceptance, self.initial_step_size)

    def begin(self, previous: MicrocanonicalState | None) -> MicrocanonicalState:
        """Tuning starts afresh, from any step size and decoherence length found before."""
        if previous is None:
            return MicrocanonicalState(StepSize.first(self.initial_step_size), Decoherence())
        length = Decoherence(previous.decoherence.length)
        return MicrocanonicalState(StepSize.first(previous.step.current()), length)

    def enter(self, state: MicrocanonicalState, phase: Phase) -> MicrocanonicalState:
        """Bias does no harm while the coordinates are being learnt, so steps are longer until
        then."""
        rough = phase is Phase.LEARNING and self.target_acceptance > _ROUGH_ACCEPTANCE
        if state.rough and not rough:
            state = replace(state, step=StepSize.first(_SMOOTHER * state.step.current()))
        return replace(state, rough=rough)

    def trajectory(
        self,
        target: Callable[[Field], P],
        start: P,
        state: MicrocanonicalState,
        rng: np.random.Generator,
        phase: Phase,
        ranks: Ranks,
    ) -> tuple[Outcome[P], MicrocanonicalState]:
        """Refreshes the direction, and follows it for up to one decoherence length."""
        size = float(state.step.current(phase.adapts) * state.retreat)
        size, length = jittered(size, rng) if self.adjusted else size, state.decoherence.length
        momentum = _direction(start.position, state, rng, ranks)
        count = self._count(length, size, rng)
        path = integrate(
            target, start, momentum, microcanonical_kick, MINIMAL_NORM, size, count, ranks
        )
        transition = path.transition()
        after = MicrocanonicalState(state.step, state.decoherence, state.rough)
        if self.adjusted:
            accepted = rng.random() < transition.acceptance
        elif accepted := abs(path.energy_error) <= SPIKE:
            # A chain that kept its first directions would swing far past the typical amplitude.
            is_young = phase.adapts and state.decoherence.is_guessed
            kept = 0.0 if is_young else float(np.exp(-size * path.gradients / length))
            after = replace(after, momentum=path.momentum, kept=kept)
        else:
            # Shorter steps lead out of a stiff spot, where the chain would otherwise stay.
            after = replace(after, retreat=1.0 if phase.adapts else 0.5 * state.retreat)
            transition = replace(transition, acceptance=0.0, diverging=True)
        return Outcome(path.end if accepted else start, accepted, transition), after

    def adapt(
        self, state: MicrocanonicalState, outcome: Outcome[Any], phase: Phase, ranks: Ranks
    ) -> MicrocanonicalState:
        """Tunes the step size by the energy error, and the decoherence length by the chain."""
        transition = outcome.transition
        acceptance = _ROUGH_ACCEPTANCE if state.rough else self.target_acceptance
        largest = np.inf if self.adjusted else _UNADJUSTED_STEP
        state = replace(
            state, step=state.step.adapted(transition.energy_error, acceptance, largest)
        )
        if not outcome.accepted:
            return state
        elapsed = transition.step_size * transition.gradients
        return replace(state, decoherence=state.decoherence.adapted(outcome.end, elapsed, ranks))

    def _count(self, length: float, size: float, rng: np.random.Generator) -> int:
        """The integrator's steps for one trajectory."""
        time, stages = (
            length if self.adjusted else min(length, _UNADJUSTED_TIME),
            len(MINIMAL_NORM) - 1,
        )
        longest = min(time / size / stages, self.max_steps // stages)
        return max(int(longest * rng.uniform(_SHORTEST, 1) + rng.random()), 1)


def _direction(
    position: Field, state: MicrocanonicalState, rng: np.random.Generator, ranks: Ranks
) -> Field:
    """A momentum of length √d: noise, and what is kept of the last one."""
    momentum = white_noise_like(rng, position, ranks)
    if state.momentum is not None:
        kept = state.kept
        momentum = kept * beside(momentum, state.momentum) + (1 - kept**2) ** 0.5 * momentum
    return momentum * (ranks.span(momentum.size)[1] / ranks.dot(momentum, momentum)) ** 0.5


def bias_bound(energy_errors: Array) -> float:
    """To first order, the most by which the unadjusted sampler shifts any mean, in deviations.

    It samples exp(−δ) times the target, for some small δ, and a trajectory's energy error is the
    difference between two draws of δ.
    """
    return float(np.sqrt(np.mean(np.square(energy_errors)) / 2))
