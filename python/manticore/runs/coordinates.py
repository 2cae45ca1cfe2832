"""Learnt coordinates in which the posterior is nearly isotropic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from manticore.arrays import Array, Field, all_finite, beside, namespace
from manticore.devices import on_host
from manticore.forward.solver import Pullback
from manticore.fourier import largest_modes
from manticore.posterior.parameter import NormalScores
from manticore.posterior.posterior import Evaluation
from manticore.posterior.terms import StiffPrior
from manticore.randomness import stream, white_noise_like
from manticore.runs.iteration import Iteration, State
from manticore.sampling import Memory, Phase, blocks, pyramid

_JOINT_AXES = 3
"""So many of each sub-catalogue's stiffest parameter combinations move along with the field. They
are the ones tied to it. The softer ones have funnels, which would upset its trajectories."""

_FIRST_INFORMATION = 1e6
_WINDOW_SHARE, _WINDOW_LIMITS = 0.3, (24, 400)  # of a stage's gradients so far, between two fits
_FADING = 0.5
_HELD_ITERATIONS = 30


@dataclass(frozen=True)
class Move:
    """A point in these coordinates, with the `field` and the `evaluation` that it stands for."""

    position: Field
    log_density: float
    gradient: Field
    field: Field
    evaluation: Evaluation | None
    slow_quantities: Callable[[], Array]
    """The largest modes: to move, they have to carry all the constrained structure along."""


class Coordinates:
    """The posterior as a function of a flat move away from `state`: the field's part, and then
    that of the galaxy parameters."""

    def __init__(self, iteration: Iteration, state: State) -> None:
        posterior, (parameters, subcatalogues) = iteration.posterior, state.theta.shape
        self._model, self._evaluate = posterior.model, iteration.evaluate
        self._field = self._model.device.upload(state.position)
        self.scores = NormalScores(posterior.parameters)
        self._z = self.scores.of(state.theta)

        self._memory, self._learning = state.memory, iteration.phase is Phase.LEARNING
        fitted = self._memory.get("pyramid", {})
        self._pyramid = pyramid.Pyramid(self._model.isotropic, fitted, self._learning)
        if self._learning and (held := self._memory.get("held")) and held["iterations"] > 0:
            self._pyramid.hold(int(held["n"]))
            self._memory = self._memory | {"held": held | {"iterations": held["iterations"] - 1}}
        self._information = np.zeros((subcatalogues, parameters, parameters))
        unknown = self._information + _FIRST_INFORMATION * np.eye(parameters)
        self.axes = blocks.block_axes(self._memory.get("information", unknown))
        self._joint = self.axes[..., : _JOINT_AXES if iteration.stage.sample_parameters else 0]

        self._stiff_prior = next((p for p in posterior.priors if isinstance(p, StiffPrior)), None)
        self._loosening = self._memory.get("loosening")
        if self._stiff_prior and self._loosening is None:
            noise = white_noise_like(stream(0, "loosening"), self._field)
            self._loosening = self._stiff_prior.loosening(self._pyramid.apply(noise))

        size = self._model.grid.size + subcatalogues * self._joint.shape[2]
        self.origin = beside(self._field, np.zeros(size, self._model.dtype))

    def __call__(self, move: Field) -> Move:
        xp, size = namespace(move), self._model.grid.size
        field = self._field + self._pyramid.apply(xp.reshape(move[:size], self._field.shape))
        joint = on_host(move[size - 1 :])[1:]  # not every kind of array allows an empty slice
        z = self._z + blocks.along(self._joint, joint.reshape(-1, len(self._joint)))
        parameters = self.scores.values(z)
        noise, pullback = self._noise(field)
        slow = partial(largest_modes, self._model.isotropic, field)
        if not (all_finite(noise) and (parameters.stretch > 0).all()):
            return Move(move, -np.inf, xp.zeros_like(move), field, None, slow)

        evaluation = self._evaluate(noise, parameters.theta)
        by_z = parameters.by_scores(evaluation.theta_gradient)
        if self._learning:
            self._information += np.einsum("pb,qb->bpq", by_z, by_z)
        by_field = xp.reshape(self._pyramid.adjoint(pullback(evaluation.gradient)), (-1,))
        by_joint = blocks.projected(self._joint, by_z).ravel().astype(self._model.dtype)
        gradient = xp.concat([by_field, beside(move, by_joint)])
        log_density = evaluation.log_density + float(parameters.log_jacobian().sum())
        return Move(move, log_density, gradient, field, evaluation, slow)

    def memory(self, usable_gradients: int) -> Memory:
        """The state's memory, with what this trajectory has taught, unless none of its gradients
        are usable. When a window is complete, the coordinates are fitted anew."""
        memory = self._memory | ({} if self._loosening is None else {"loosening": self._loosening})
        if not self._learning:
            return _without(memory, "record")
        if not usable_gradients:
            return memory

        record = {"seen": 0, "due": _WINDOW_LIMITS[0], "information": 0.0} | memory.get(
            "record", {}
        )
        field = self._pyramid.recorded(record.get("field", {}))
        information = record["information"] + self._information
        seen, due = record["seen"] + usable_gradients, record["due"]
        if seen >= due:
            memory = _without(memory, "loosening") | {"information": information / field["count"]}
            memory["pyramid"], field = pyramid.fit(field, _FADING)
            information = _FADING * information
            due = seen + np.clip(_WINDOW_SHARE * seen, *_WINDOW_LIMITS)
        record = {"field": field, "information": information, "seen": seen, "due": due}
        return memory | {"record": record}

    def _noise(self, field: Field) -> tuple[Field, Pullback]:
        if self._stiff_prior is None or self._loosening is None:
            return field, lambda gradient: gradient
        return self._stiff_prior.loosened(field, self._loosening)


def for_a_new_stage(memory: Memory, old_n: int, n: int) -> Memory:
    """Learning starts afresh, from the fitted values and the samples that still apply.

    On a finer grid the large scales are held at first, or the misfit of the new modes would throw
    them off.
    """
    if n != old_n:
        held = {"n": old_n // 2, "iterations": _HELD_ITERATIONS}
        return _without(memory, "record", "loosening", "pyramid") | {"held": held}
    field = _without(memory.get("record", {}).get("field", {}), "count", "power", "new_samples")
    return _without(memory, "loosening") | {"record": {"field": field}}


def _without(memory: Memory, *names: str) -> Memory:
    return {name: item for name, item in memory.items() if name not in names}
