"""Microcanonical Langevin Monte Carlo (Robnik et al. 2023), unadjusted or exact."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from manticore.arrays import Array, Field
from manticore.devices import beside
from manticore.parallel import ALONE, Ranks
from manticore.randomness import white_noise_like
from manticore.sampling.adaptation import decoherence
from manticore.sampling.adaptation import step_size as steps
from manticore.sampling.kernel import Memory, P, Phase, Transition
from manticore.sampling.splitting import MINIMAL_NORM, integrate, microcanonical_kick

SPIKE = 20.0
"""The energy error beyond which even the unadjusted sampler rejects a trajectory."""

_UNADJUSTED_TIME = 3.0  # at most, for one trajectory: half a period of a unit Gaussian
_UNADJUSTED_STEP = 0.3  # at most, which keeps the bias of variances small on small problems too
_ROUGH_ACCEPTANCE, _SMOOTHER = 0.6, 0.7
_SHORTEST = 0.6  # of the longest trajectory, so that no mode resonates with one length


@dataclass(frozen=True)
class MCLMC:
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
        steps.require_settings(self.max_steps, self.target_acceptance, self.initial_step_size)

    def begin(self, previous: Memory | None) -> Memory:
        size = steps.current(previous["step"], False) if previous else self.initial_step_size
        length = decoherence.begin(previous["decoherence"] if previous else None)
        return {"step": steps.begin(size), "decoherence": length}

    def step(
        self,
        target: Callable[[Field], P],
        start: P,
        memory: Memory,
        rng: np.random.Generator,
        phase: Phase,
        ranks: Ranks = ALONE,
    ) -> tuple[P, Transition, Memory]:
        # Bias does no harm while the coordinates are being learnt, so steps are longer until then.
        rough = phase is Phase.LEARNING and self.target_acceptance > _ROUGH_ACCEPTANCE
        tuned, length = memory["step"], float(memory["decoherence"]["length"])
        if memory.get("rough") and not rough:
            tuned = steps.begin(_SMOOTHER * steps.current(tuned, False))
        size = float(steps.current(tuned, phase.adapts) * memory.get("retreat", 1))
        size = steps.jittered(size, rng) if self.adjusted else size

        momentum = _direction(start.position, memory, rng, ranks)
        count = self._count(length, size, rng)
        path = integrate(
            target, start, momentum, microcanonical_kick, MINIMAL_NORM, size, count, ranks
        )
        transition, elapsed = path.transition(), size * path.gradients
        after = {"step": tuned, "decoherence": memory["decoherence"], "rough": np.array(rough)}
        if self.adjusted:
            accepted = rng.random() < transition.acceptance
        elif accepted := abs(path.energy_error) <= SPIKE:
            # A chain that kept its first directions would swing far past the typical amplitude.
            is_young = phase.adapts and decoherence.is_guessed(memory["decoherence"])
            kept = np.array(0.0) if is_young else np.exp(-elapsed / length)
            after |= {"momentum": path.momentum, "kept": kept}
        else:
            # Shorter steps lead out of a stiff spot, where the chain would otherwise stay.
            after |= {} if phase.adapts else {"retreat": 0.5 * memory.get("retreat", 1)}
            transition = replace(transition, acceptance=0.0, diverging=True)

        if phase.adapts:
            acceptance = _ROUGH_ACCEPTANCE if rough else self.target_acceptance
            largest = np.inf if self.adjusted else _UNADJUSTED_STEP
            after["step"] = steps.update(tuned, path.energy_error, acceptance, largest)
        if phase.adapts and accepted:
            after["decoherence"] = decoherence.update(
                memory["decoherence"], path.end, elapsed, ranks
            )
        return (path.end if accepted else start), transition, after

    def _count(self, length: float, size: float, rng: np.random.Generator) -> int:
        """The integrator's steps for one trajectory."""
        time, stages = (
            length if self.adjusted else min(length, _UNADJUSTED_TIME),
            len(MINIMAL_NORM) - 1,
        )
        longest = min(time / size / stages, self.max_steps // stages)
        return max(int(longest * rng.uniform(_SHORTEST, 1) + rng.random()), 1)


def _direction(position: Field, memory: Memory, rng: np.random.Generator, ranks: Ranks) -> Field:
    """A momentum of length √d: noise, and what is kept of the last one."""
    momentum = white_noise_like(rng, position, ranks)
    if "momentum" in memory:
        kept = float(memory["kept"])
        momentum = kept * beside(momentum, memory["momentum"]) + (1 - kept**2) ** 0.5 * momentum
    return momentum * (ranks.span(momentum.size)[1] / ranks.dot(momentum, momentum)) ** 0.5


def bias_bound(energy_errors: Array) -> float:
    """To first order, the most by which the unadjusted sampler shifts any mean, in deviations.

    It samples exp(−δ) times the target, for some small δ, and a trajectory's energy error is the
    difference between two draws of δ.
    """
    return float(np.sqrt(np.mean(np.square(energy_errors)) / 2))
