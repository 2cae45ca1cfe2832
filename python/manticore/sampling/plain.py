"""What every kind of iteration takes and gives, and the papers' own kind."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from manticore.ares.messenger import Messenger
from manticore.arrays import Array, Field
from manticore.errors import require
from manticore.posterior.posterior import Evaluation, Posterior
from manticore.posterior.target import Draw
from manticore.posterior.terms import PriorTerm
from manticore.runs.plan import Plan, Stage
from manticore.sampling import Memory, Phase, Sampler, Transition, slice_sweep
from manticore.sampling.kernel import P
from manticore.sampling.replay import Replay
from manticore.sampling.slice import LogDensity, adapt_widths
from manticore.terms.parameter import Parameter


@dataclass(frozen=True)
class State:
    """All that the next iteration needs. Its fields are on the model's device."""

    position: Field
    """The noise, in the coordinates that the sampler moves."""
    theta: Array
    memory: Memory
    primordial: Array = field(default_factory=lambda: np.zeros(0))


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
    chain: int = 0
    index: int = 0
    """Within that chain."""

    @property
    def posterior(self) -> Posterior:
        """The stage's, for an iteration that needs gradients."""
        assert isinstance(self.stage.posterior, Posterior)
        return self.stage.posterior

    def evaluate(
        self, noise: Field, theta: Array, primordial: Array, without: PriorTerm | None = None
    ) -> Evaluation:
        self.before_gradient()
        return self.posterior(noise, theta, primordial, without=without)

    def trajectory(
        self, target: Callable[[Field], P], start: P, memory: Memory
    ) -> tuple[P, Transition, Memory]:
        """Its gradients include the one at the start."""
        assert not isinstance(self.sampler, Messenger)
        require(
            np.isfinite(start.log_density), "The log-posterior is not finite where a chain stands."
        )
        end, transition, memory = self.sampler.step(
            target, start, memory, self.rng, self.phase, self.stage.posterior.model.slabs
        )
        return end, replace(transition, gradients=transition.gradients + 1), memory


def plain_iteration(iteration: Iteration, state: State) -> tuple[State, Draw, Transition]:
    """Moves the noise as it is, and slice-samples each parameter in turn."""
    posterior, theta, primordial = iteration.posterior, state.theta, state.primordial[:, None]
    device, memory = posterior.model.device, dict(state.memory)
    noise = device.upload(state.position)

    def sliced(name: str, density: LogDensity, values: Array, priors: Sequence[Parameter]) -> Array:
        if not (iteration.stage.sample_parameters and priors):
            return values
        first = np.array(
            [[p.width if name == "primordial_widths" else min(p.width, 1.0)] for p in priors]
        )
        widths = memory.get(name, first * np.ones_like(values))
        bounds = np.array([(p.low, p.high) for p in priors])
        moved = slice_sweep(density, values, widths, bounds, iteration.rng)
        memory[name] = adapt_widths(widths, moved - values) if iteration.phase.adapts else widths
        return moved

    def of_primordial(values: Array, _: Array) -> Array:
        return np.array([iteration.evaluate(noise, theta, values[:, 0]).log_density])

    primordial = sliced(
        "primordial_widths", of_primordial, primordial, posterior.primordial.parameters
    )[:, 0]
    target = partial(iteration.evaluate, theta=theta, primordial=primordial)
    end, transition, memory["sampler"] = iteration.trajectory(
        target, target(noise), memory["sampler"]
    )
    moved = sliced("slice_widths", posterior.conditional(end.state), theta, posterior.parameters)
    return State(end.position, moved, memory, primordial), end.draw, transition


def replayed_iteration(iteration: Iteration, state: State) -> tuple[State, Draw, Transition]:
    """A plain one, from where another code's chain was."""
    assert isinstance(iteration.sampler, Replay)
    noise = iteration.sampler.noise(iteration.chain, iteration.index)
    return plain_iteration(iteration, replace(state, position=noise))
