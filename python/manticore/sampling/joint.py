"""An iteration in learnt coordinates."""

from dataclasses import replace

import numpy as np

from manticore.arrays import Array
from manticore.posterior.posterior import Evaluation
from manticore.posterior.target import Draw
from manticore.sampling import Memory, Phase, Transition, blocks
from manticore.sampling.adaptation import step_size
from manticore.sampling.adaptation.coordinates import Coordinates
from manticore.sampling.adaptation.ridge_learning import refined_ridges
from manticore.sampling.microcanonical import SPIKE
from manticore.sampling.plain import Iteration, State
from manticore.terms.parameter import NormalScores

_FIRST_BLOCK_STEP = 0.5
_LARGEST_STEERING_ERROR, _AVERAGING = 0.3, 0.1


def preconditioned_iteration(iteration: Iteration, state: State) -> tuple[State, Draw, Transition]:
    """Moves the field with the stiffest galaxy parameters, then all of them given the field."""
    coordinates = Coordinates(iteration, state)
    end, transition, tuning = iteration.trajectory(
        coordinates, coordinates(coordinates.origin), state.memory["sampler"]
    )
    assert end.evaluation is not None
    theta = end.evaluation.theta
    of_blocks: Memory = {}
    if iteration.stage.sample_parameters and iteration.plan.parameter_trajectories:
        theta, of_blocks = _moved_parameters(iteration, coordinates, end.evaluation, state.memory)

    memory = coordinates.memory(
        transition.gradients if abs(transition.energy_error) <= SPIKE else 0
    )
    memory = memory | {"sampler": tuning} | of_blocks
    state = State(end.field(), theta, memory, end.parameters[theta.size :])
    if coordinates.ridges and iteration.phase is Phase.LEARNING:
        learnt, probes = refined_ridges(iteration, state, coordinates.ridges)
        state = replace(state, memory=memory | learnt)
        transition = replace(transition, gradients=transition.gradients + probes)
    return state, end.evaluation.draw, transition


def _moved_parameters(
    iteration: Iteration, coordinates: Coordinates, at: Evaluation, memory: Memory
) -> tuple[Array, Memory]:
    """And what to add to the memory. An approximation steers them, unless the warm-up finds
    that it adds much to the energy error, as it does for a law with a sharp bend."""
    conditional, columns = iteration.posterior.conditional(at.state), at.theta.shape[1]
    scores, every_column = NormalScores(iteration.posterior.parameters, columns), np.arange(columns)
    rough, errors = conditional.approximation(), memory.get("steering_errors", np.zeros(columns))
    steering = rough if errors.max() < _LARGEST_STEERING_ERROR else conditional

    def log_density(z: Array) -> Array:
        point = scores.values(z)
        return np.asarray(conditional(point.theta, every_column) + point.log_jacobian())

    def gradient(z: Array) -> Array:
        point = scores.values(z)
        return point.by_scores(steering.gradient(point.theta))

    steps = memory.get("block_steps") or step_size.begin([_FIRST_BLOCK_STEP] * columns)
    options = iteration.rng, iteration.phase.adapts, iteration.plan.parameter_trajectories
    z, steps = blocks.block_trajectories(
        log_density, gradient, scores.of(at.theta), coordinates.axes, steps, *options
    )
    theta = scores.values(z).theta
    if iteration.phase.adapts:
        before, after = (
            rough(x, every_column) - conditional(x, every_column) for x in (at.theta, theta)
        )
        errors = errors + _AVERAGING * (np.fmin(abs(after - before), 1) - errors)
    return theta, {"block_steps": steps, "steering_errors": errors}
