"""Trajectories of the field: in the noise as it is, or with parameters in learnt coordinates."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from manticore.arrays import Field
from manticore.errors import require
from manticore.posterior.posterior import Evaluation, Posterior
from manticore.sampling.adaptation.coordinates import Coordinates, JointPoint, Learnt
from manticore.sampling.adaptation.ridge_learning import with_refined_ridges
from manticore.sampling.kernel import Outcome, P, Phase, Sampler, as_kernel
from manticore.sampling.microcanonical import SPIKE
from manticore.sampling.move import FIELD, Move, MoveOptions, Place, Turn
from manticore.sampling.states import MOMENTUM_IN_SLABS


@dataclass(frozen=True)
class TrajectoryState:
    """The state of the `sampler` itself, and the coordinates that have been `learnt` for it."""

    sampler: Any = field(metadata=MOMENTUM_IN_SLABS)
    learnt: Learnt = field(default_factory=Learnt)


class _Trajectories:
    name = FIELD

    def __init__(self, posterior: Posterior, sampler: Sampler) -> None:
        self._posterior, self._kernel = posterior, as_kernel(sampler)
        self._typical_gradients: float = 0.75 * getattr(sampler, "max_steps", 24) + 2

    def begin(self, previous: TrajectoryState | None, previous_n: int) -> TrajectoryState:
        n = self._posterior.model.grid.n
        sampler = self._kernel.begin(previous.sampler if previous and previous_n == n else None)
        learnt = previous.learnt if previous else Learnt()
        return TrajectoryState(sampler, learnt.for_a_new_stage(previous_n, n))

    def work(self) -> float:
        return self._typical_gradients * self._posterior.work()

    def _follow(
        self, target: Callable[[Field], P], origin: Field, state: TrajectoryState, turn: Turn
    ) -> tuple[Outcome[P], TrajectoryState]:
        start, kernel = target(origin), self._kernel
        require(
            np.isfinite(start.log_density), "The log-posterior is not finite where a chain stands."
        )
        own, slabs = kernel.enter(state.sampler, turn.phase), self._posterior.model.slabs
        outcome, own = kernel.trajectory(target, start, own, turn.rng, turn.phase, slabs)
        return outcome, replace(state, sampler=own)

    def _tuned(self, state: TrajectoryState, outcome: Outcome[Any], turn: Turn) -> TrajectoryState:
        slabs = self._posterior.model.slabs
        return replace(state, sampler=self._kernel.adapt(state.sampler, outcome, turn.phase, slabs))


class NoiseTrajectory(_Trajectories, Move[TrajectoryState, Outcome[Evaluation]]):
    """The papers' move: one trajectory of the white noise, while every parameter stays fixed."""

    def __call__(
        self, place: Place, state: TrajectoryState, turn: Turn
    ) -> tuple[Place, TrajectoryState, Outcome[Evaluation]]:
        """Follows the sampler's trajectory from `place`."""

        def target(noise: Field) -> Evaluation:
            turn.before_gradient()
            return self._posterior.at(noise, place.values)

        outcome, state = self._follow(target, place.position, state, turn)
        end = outcome.end
        return Place(end.position, place.values, end, outcome.transition), state, outcome

    def adapt(
        self, state: TrajectoryState, info: Outcome[Evaluation], place: Place, turn: Turn
    ) -> TrajectoryState:
        """Tunes the sampler."""
        return self._tuned(state, info, turn)


_JointInfo = tuple[Outcome[JointPoint], Coordinates]


class JointTrajectory(_Trajectories, Move[TrajectoryState, _JointInfo]):
    """One trajectory in learnt `Coordinates`, which moves the field together with the parameters
    that are most closely tied to it."""

    def __init__(self, posterior: Posterior, sampler: Sampler, options: MoveOptions) -> None:
        super().__init__(posterior, sampler)
        self._options = options

    def __call__(
        self, place: Place, state: TrajectoryState, turn: Turn
    ) -> tuple[Place, TrajectoryState, _JointInfo]:
        """Follows the sampler's trajectory from `place`."""
        coordinates = Coordinates(self._posterior, self._options, place, state.learnt, turn)
        outcome, state = self._follow(coordinates, coordinates.origin, state, turn)
        end = outcome.end
        assert end.evaluation
        place = Place(
            end.field(),
            end.evaluation.values,
            end.evaluation,
            outcome.transition,
            coordinates.information,
        )
        return place, replace(state, learnt=coordinates.learnt), (outcome, coordinates)

    def adapt(
        self, state: TrajectoryState, info: _JointInfo, place: Place, turn: Turn
    ) -> TrajectoryState:
        """Tunes the sampler. While the coordinates are being learnt, it also adds the trajectory's
        gradients to their record, and refines any ridges."""
        outcome, coordinates = info
        state = self._tuned(state, outcome, turn)
        if turn.phase is not Phase.LEARNING:
            return state
        is_usable = abs(outcome.transition.energy_error) <= SPIKE
        learnt = coordinates.taught(outcome.transition.gradients + 1 if is_usable else 0)
        if coordinates.ridges:
            learnt = replace(learnt, ridges=coordinates.ridges)
            learnt = with_refined_ridges(self._posterior, self._options, place, learnt, turn)
        return replace(state, learnt=learnt)
