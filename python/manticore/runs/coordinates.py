"""Learnt coordinates in which the posterior is nearly isotropic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from manticore.arrays import Array, Field, all_finite, beside, dot, namespace
from manticore.devices import on_host
from manticore.forward.solver import Pullback
from manticore.fourier import largest_modes
from manticore.posterior.posterior import Evaluation
from manticore.posterior.terms import StiffPrior
from manticore.randomness import stream, white_noise_like
from manticore.runs.iteration import Iteration, State
from manticore.runs.parameter_axes import ParameterAxes
from manticore.sampling import Memory, Phase, blocks, pyramid
from manticore.sampling.ridges import Ridges

_FIRST_INFORMATION = 1e6
_WINDOW_SHARE, _WINDOW_LIMITS = 0.3, (24, 400)  # of a stage's gradients so far, between two fits
_FADING = 0.5
_HELD_ITERATIONS = 30


@dataclass(frozen=True)
class Move:
    """A point in these coordinates, with what it stands for."""

    position: Field
    log_density: float
    gradient: Field
    field: Field
    parameters: Array
    """As the flat list of `ParameterAxes`."""
    evaluation: Evaluation | None
    slow_quantities: Callable[[], Array]
    """The largest modes: to move, they have to carry all the constrained structure along."""


class Coordinates:
    """The posterior as a function of a flat move away from `state`: the field's part, that of
    the galaxy parameters, and then the distances along any ridges."""

    def __init__(self, iteration: Iteration, state: State) -> None:
        posterior, (parameters, subcatalogues) = iteration.posterior, state.theta.shape
        self._model, self._evaluate = posterior.model, iteration.evaluate
        self._field = self._model.device.upload(state.position)

        self._memory, self._learning = state.memory, iteration.phase is Phase.LEARNING
        fitted = self._memory.get("pyramid", {})
        self._pyramid = pyramid.Pyramid(self._model.isotropic, fitted, self._learning)
        if self._learning and (held := self._memory.get("held")) and held["iterations"] > 0:
            self._pyramid.hold(int(held["n"]))
            self._memory = self._memory | {"held": held | {"iterations": held["iterations"] - 1}}
        self._information = np.zeros((subcatalogues, parameters, parameters))
        unknown = self._information + _FIRST_INFORMATION * np.eye(parameters)
        information = self._memory.get("information", unknown)
        self.axes = blocks.block_axes(information)

        self._parameters = ParameterAxes(iteration, state, information)
        self._ridges: Ridges | None = None
        if (on_ridge := self._parameters.on_ridge).any():
            saved = self._memory.get("ridges")
            self._ridges = (
                Ridges.load(saved, self._model.device)
                if saved
                else Ridges.first(on_ridge, self._field)
            )

        self._stiff_prior = next((p for p in posterior.priors if isinstance(p, StiffPrior)), None)
        self._loosening = self._memory.get("loosening")
        if self._stiff_prior and self._loosening is None:
            noise = white_noise_like(stream(0, "loosening"), self._field)
            self._loosening = self._stiff_prior.loosening(self._pyramid.apply(noise))

        self._first_ridge = self._model.grid.size + self._parameters.count
        size = self._first_ridge + on_ridge.sum()
        self.origin = beside(self._field, np.zeros(size, self._model.dtype))

    def __call__(self, move: Field) -> Move:
        xp, axes, ridges = namespace(move), self._parameters, self._ridges
        field, shift = self._shifts(move)
        field, point = self._field + field, axes.at(shift)
        if ridges:
            field += xp.reshape(
                ridges.carried((point.theta - axes.start)[axes.on_ridge]), field.shape
            )
        noise, pullback = self._noise(field)
        slow = partial(largest_modes, self._model.isotropic, field)
        if not (all_finite(noise) and (point.stretch > 0).all()):
            return Move(move, -np.inf, xp.zeros_like(move), field, point.theta, None, slow)

        evaluation = self._evaluate(noise, *axes.split(point.theta))
        by_field = pullback(evaluation.gradient)
        by_values = np.append(evaluation.theta_gradient, evaluation.primordial_gradient)
        if self._learning:
            by_z = axes.split(point.by_scores(by_values))[0]
            self._information += np.einsum("pb,qb->bpq", by_z, by_z)
        by_rest = axes.projected(point.by_scores(by_values))
        if ridges:
            by_values[axes.on_ridge] += ridges.projected(by_field)
            by_rest = np.append(
                by_rest, np.einsum("kp,p->k", ridges.scores, point.by_scores(by_values))
            )
        by_move = xp.reshape(self._pyramid.adjoint(by_field), (-1,))
        gradient = xp.concat([by_move, beside(move, by_rest.astype(self._model.dtype))])
        log_density = evaluation.log_density + float(point.log_jacobian())
        return Move(move, log_density, gradient, field, point.theta, evaluation, slow)

    def refined_ridges(self, at: Move) -> tuple[Memory, int]:
        """What to add to the memory after probing each ridge from `at`, and the gradients spent."""
        if not (self._ridges and self._learning):
            return {}, 0
        ridges, xp, first = self._ridges, namespace(at.position), self._first_ridge
        count = len(ridges.scores)

        def change(step: Field) -> Field | None:
            there = self(at.position + step)
            usable = np.isfinite(there.log_density) and all_finite(there.gradient)
            return there.gradient - at.gradient if usable else None

        pulls, curvature = [], np.zeros((count, count))
        for k in range(count):
            step = xp.zeros_like(at.position)
            step[first + k] = 1
            if (pull := change(step)) is None:
                return {"ridges": ridges.shortened().saved()}, k + 1
            curvature[k] = -on_host(pull[first:])
            pull[first:] = 0
            pulls.append(pull)

        # Until the coordinates are isotropic, the pulls overshoot by their own stiffness.
        trial: Field = sum(pulls[1:], pulls[0])
        trial = trial / max(dot(trial, trial) ** 0.5, 1e-30)
        response = change(trial)
        gain = 0.0 if response is None else ridges.gain / max(-dot(response, trial), 1)
        fields, scores = zip(*(self._shifts(gain * pull) for pull in pulls), strict=True)
        flat = xp.reshape(xp.stack(fields), (count, -1))
        changes = self._parameters.ridge_changes(ridges.scores, at.parameters)
        ridges = ridges.refined(changes, flat, np.array(scores), curvature)
        return {"ridges": ridges.saved()}, count + 1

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

    def _shifts(self, move: Field) -> tuple[Field, Array]:
        """Those of the field, but for what ridges carry, and of the parameters' normal scores."""
        xp, size = namespace(move), self._model.grid.size
        field = self._pyramid.apply(xp.reshape(move[:size], self._field.shape))
        rest = on_host(move[size - 1 :])[1:]  # not every kind of array allows an empty slice
        joint, distances = np.split(rest, [self._first_ridge - size])
        shift = self._parameters.along(joint)
        return field, shift + np.einsum(
            "k,kp->p", distances, self._ridges.scores
        ) if self._ridges else shift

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
        return _without(memory, "record", "loosening", "pyramid", "ridges") | {"held": held}
    field = _without(memory.get("record", {}).get("field", {}), "count", "power", "new_samples")
    return _without(memory, "loosening") | {"record": {"field": field}}


def _without(memory: Memory, *names: str) -> Memory:
    return {name: item for name, item in memory.items() if name not in names}
