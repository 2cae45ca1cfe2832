"""An iteration in learnt coordinates."""

from dataclasses import replace

import numpy as np

from manticore.arrays import Array
from manticore.posterior.parameter import NormalScores
from manticore.posterior.posterior import Evaluation
from manticore.posterior.target import Draw
from manticore.runs.coordinates import Coordinates
from manticore.runs.iteration import Iteration, State
from manticore.runs.ridge_learning import refined_ridges
from manticore.sampling import Memory, Phase, Transition, blocks, step_size
from manticore.sampling.microcanonical import SPIKE

_FIRST_BLOCK_STEP = 0.5


def preconditioned_iteration(iteration: Iteration, state: State) -> tuple[State, Draw, Transition]:
    """Moves the field with the stiffest galaxy parameters, then all of them given the field."""
    coordinates = Coordinates(iteration, state)
    end, transition, tuning = iteration.trajectory(
        coordinates, coordinates(coordinates.origin), state.memory["sampler"]
    )
    assert end.evaluation is not None
    theta = end.evaluation.theta
    steps = state.memory.get("block_steps") or step_size.begin([_FIRST_BLOCK_STEP] * theta.shape[1])
    if iteration.stage.sample_parameters and iteration.plan.parameter_trajectories:
        theta, steps = _moved_parameters(iteration, coordinates, end.evaluation, steps)

    memory = coordinates.memory(
        transition.gradients if abs(transition.energy_error) <= SPIKE else 0
    )
    memory = memory | {"sampler": tuning, "block_steps": steps}
    position = iteration.posterior.model.device.to_host(end.field())
    state = State(position, theta, memory, end.parameters[theta.size :])
    if coordinates.ridges and iteration.phase is Phase.LEARNING:
        learnt, probes = refined_ridges(iteration, state, coordinates.ridges)
        state = replace(state, memory=memory | learnt)
        transition = replace(transition, gradients=transition.gradients + probes)
    return state, end.evaluation.draw, transition


def _moved_parameters(
    iteration: Iteration, coordinates: Coordinates, at: Evaluation, steps: Memory
) -> tuple[Array, Memory]:
    conditional = iteration.posterior.conditional(at.state)
    steering, scores = (
        conditional.approximation(),
        NormalScores(iteration.posterior.parameters, at.theta.shape[1]),
    )
    every_column = np.arange(at.theta.shape[1])

    def log_density(z: Array) -> Array:
        point = scores.values(z)
        return np.asarray(conditional(point.theta, every_column) + point.log_jacobian())

    def gradient(z: Array) -> Array:
        point = scores.values(z)
        return point.by_scores(steering.gradient(point.theta))

    options = iteration.rng, iteration.phase.adapts, iteration.plan.parameter_trajectories
    z, steps = blocks.block_trajectories(
        log_density, gradient, scores.of(at.theta), coordinates.axes, steps, *options
    )
    return scores.values(z).theta, steps
