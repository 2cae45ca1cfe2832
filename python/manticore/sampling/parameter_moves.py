"""Moves of one block of parameters, given the field."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from manticore.arrays import Array
from manticore.posterior.posterior import Posterior
from manticore.sampling import blocks
from manticore.sampling.adaptation.step_size import StepSize
from manticore.sampling.move import Move, MoveOptions, Place, Turn
from manticore.sampling.slice import adapt_widths, slice_sweep
from manticore.terms import Conditional
from manticore.terms.parameter import NormalScores

_FIRST_STEP, _TARGET_ACCEPTANCE = 0.5, 0.75
_LARGEST_STEERING_ERROR, _AVERAGING = 0.3, 0.1
_CALLS_PER_SWEEP, _CALLS_PER_TRAJECTORY, _CALLS_PER_SLICE = 60, 50, 5


class _OfBlock:
    def __init__(self, posterior: Posterior, block: str, options: MoveOptions) -> None:
        self.name, self._posterior, self._options = f"{block}_parameters", posterior, options
        self._block_name, self._block = block, posterior.blocks[block]

    def _theta(self, place: Place) -> Array:
        return self._block.as_columns(place.values[self._block_name])

    def _moved(self, place: Place, theta: Array) -> Place:
        values = {**place.values, self._block_name: theta.reshape(self._block.shape)}
        return replace(place, values=values)

    def _conditional(self, place: Place) -> Conditional:
        assert place.draw, "A move of the field must come first."
        return self._posterior.conditional(
            replace(place.draw, values=place.values), self._block_name
        )


@dataclass(frozen=True)
class SliceState:
    """The width of each parameter's window, with shape (rows, columns), once it has been tuned."""

    widths: Array | None = None


class SliceSweep(_OfBlock, Move[SliceState, Array]):
    """Slice-samples each row of a block in turn. If the block needs gravity, every trial costs a
    simulation."""

    def begin(self, previous: SliceState | None, previous_n: int) -> SliceState:
        """The widths carry over from one stage to the next."""
        return previous or SliceState()

    def __call__(
        self, place: Place, state: SliceState, turn: Turn
    ) -> tuple[Place, SliceState, Array]:
        """It also returns how far each parameter jumped."""
        theta = self._theta(place)
        if not self._options.sample_parameters:
            return place, state, 0 * theta

        def simulated(trial: Array, columns: Array) -> Array:
            turn.before_gradient()
            values = self._moved(place, trial).values
            return np.array([self._posterior.at(place.position, values).log_density])

        density = simulated if self._block.needs_gravity else self._conditional(place)
        bounds = np.array([(p.low, p.high) for p in self._block.free])
        moved = slice_sweep(density, theta, self._widths(state), bounds, turn.rng)
        return self._moved(place, moved), state, moved - theta

    def adapt(self, state: SliceState, info: Array, place: Place, turn: Turn) -> SliceState:
        """The widths follow the jumps."""
        if not self._options.sample_parameters:
            return state
        return SliceState(adapt_widths(self._widths(state), info))

    def work(self) -> float:
        """That of the calls of the block's term, or of the whole posterior."""
        if self._block.needs_gravity:
            return _CALLS_PER_SLICE * len(self._block.free) * self._posterior.work()
        return _CALLS_PER_SWEEP * self._posterior.term_of(self._block_name).work()

    def _widths(self, state: SliceState) -> Array:
        first = self._block.first_steps[:, None].repeat(self._block.columns, axis=1)
        return first if state.widths is None else state.widths


@dataclass(frozen=True)
class BlockState:
    """For each column of a block: its step size, and the mean error that the approximate
    conditional adds to the energy of a trajectory. Both are None until they have been tuned."""

    steps: StepSize | None = None
    steering_errors: Array | None = None


_BlockInfo = tuple[Conditional, Conditional, Array] | None


class BlockTrajectories(_OfBlock, Move[BlockState, _BlockInfo]):
    """Several exact trajectories of a block's normal scores, along the axes that the move of the
    field has learnt for them.

    An approximation steers them, unless the warm-up finds that it adds much to the energy error, as
    it does for a law with a sharp bend.
    """

    def begin(self, previous: BlockState | None, previous_n: int) -> BlockState:
        """The tuning carries over from one stage to the next."""
        return previous or BlockState()

    def __call__(
        self, place: Place, state: BlockState, turn: Turn
    ) -> tuple[Place, BlockState, _BlockInfo]:
        """The trajectories share one set-up, so the warm-up tunes their step between each two."""
        count = self._options.parameter_trajectories
        if not (self._options.sample_parameters and count):
            return place, state, None
        exact, theta, columns = self._conditional(place), self._theta(place), self._block.columns
        scores, rough = NormalScores(self._block.free, columns), exact.approximation()
        steering = rough if self._errors(state).max() < _LARGEST_STEERING_ERROR else exact

        def log_density(z: Array) -> Array:
            point = scores.values(z)
            return np.asarray(exact(point.theta, np.arange(columns)) + point.log_jacobian())

        def gradient(z: Array) -> Array:
            point = scores.values(z)
            return point.by_scores(steering.gradient(point.theta))

        axes = blocks.block_axes(place.information[self._block_name])
        kernel = blocks.BlockKernel(log_density, gradient, axes)
        at, steps = (
            kernel.at(scores.of(theta)),
            state.steps or StepSize.first([_FIRST_STEP] * columns),
        )
        for _ in range(count):
            at, errors = kernel.trajectory(at, steps.current(turn.phase.adapts), turn.rng)
            steps = steps.adapted(errors, _TARGET_ACCEPTANCE) if turn.phase.adapts else steps
        moved = self._moved(place, scores.values(at.values).theta)
        return moved, replace(state, steps=steps), (exact, rough, theta)

    def adapt(self, state: BlockState, info: _BlockInfo, place: Place, turn: Turn) -> BlockState:
        """Measures how much the approximation's error changed over this iteration's move."""
        if info is None:
            return state
        (exact, rough, start), every = info, np.arange(self._block.columns)
        before, after = (rough(x, every) - exact(x, every) for x in (start, self._theta(place)))
        errors = self._errors(state)
        errors = errors + _AVERAGING * (np.fmin(abs(after - before), 1) - errors)
        return replace(state, steering_errors=errors)

    def work(self) -> float:
        """That of the approximate conditional's gradients."""
        each = self._posterior.term_of(self._block_name).work(steering=True)
        return _CALLS_PER_TRAJECTORY * self._options.parameter_trajectories * each

    def _errors(self, state: BlockState) -> Array:
        errors = state.steering_errors
        return np.zeros(self._block.columns) if errors is None else errors
