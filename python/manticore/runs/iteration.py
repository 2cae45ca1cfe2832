"""What every kind of iteration takes and gives, and the papers' own kind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from manticore.arrays import Array, Field
from manticore.errors import require
from manticore.posterior.posterior import Evaluation, Posterior
from manticore.posterior.target import Draw
from manticore.runs.plan import Plan, Stage
from manticore.sampling import Memory, Messenger, Phase, Sampler, Transition, slice_sweep
from manticore.sampling.kernel import P
from manticore.sampling.slice import adapt_widths


@dataclass(frozen=True)
class State:
    """All that the next iteration needs, on the host."""

    position: Array
    """The noise, in the coordinates that the sampler moves."""
    theta: Array
    memory: Memory


@dataclass(frozen=True)
class Iteration:
    """The circumstances of one iteration: a trajectory of the field, then a move of the galaxy
    parameters given that field."""

    stage: Stage
    sampler: Sampler | Messenger
    plan: Plan
    phase: Phase
    rng: np.random.Generator
    before_gradient: Callable[[], None]

    @property
    def posterior(self) -> Posterior:
        """The stage's, for an iteration that needs gradients."""
        assert isinstance(self.stage.posterior, Posterior)
        return self.stage.posterior

    def evaluate(self, noise: Field, theta: Array) -> Evaluation:
        self.before_gradient()
        return self.posterior(noise, theta)

    def trajectory(
        self, target: Callable[[Field], P], position: Field, memory: Memory
    ) -> tuple[P, Transition, Memory]:
        """Its gradients include the one at the start."""
        assert not isinstance(self.sampler, Messenger)
        start = target(position)
        require(
            np.isfinite(start.log_density), "The log-posterior is not finite where a chain stands."
        )
        end, transition, memory = self.sampler.step(target, start, memory, self.rng, self.phase)
        return end, replace(transition, gradients=transition.gradients + 1), memory


def plain_iteration(iteration: Iteration, state: State) -> tuple[State, Draw, Transition]:
    """Moves the noise as it is, and slice-samples each galaxy parameter in turn."""
    posterior, theta = iteration.posterior, state.theta
    device, parameters = posterior.model.device, posterior.parameters
    end, transition, tuning = iteration.trajectory(
        lambda noise: iteration.evaluate(noise, state.theta),
        device.upload(state.position),
        state.memory["sampler"],
    )
    first_widths = np.array([[min(p.width, 1.0)] for p in parameters]) * np.ones_like(theta)
    widths = state.memory.get("slice_widths", first_widths)
    if iteration.stage.sample_parameters:
        bounds = np.array([(p.low, p.high) for p in parameters])
        theta = slice_sweep(posterior.conditional(end.state), theta, widths, bounds, iteration.rng)
        widths = adapt_widths(widths, theta - state.theta) if iteration.phase.adapts else widths
    memory = {"sampler": tuning, "slice_widths": widths}
    return State(device.to_host(end.position), theta, memory), end.draw, transition
