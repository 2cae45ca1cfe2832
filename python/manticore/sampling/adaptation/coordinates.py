"""Learnt coordinates in which the posterior is nearly isotropic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.devices import beside, on_host
from manticore.fourier import Isotropic, largest_modes
from manticore.posterior.posterior import Evaluation
from manticore.sampling import Memory, Phase, blocks
from manticore.sampling.adaptation import pyramid
from manticore.sampling.adaptation.field_axes import FieldAxes
from manticore.sampling.adaptation.parameter_axes import ParameterAxes
from manticore.sampling.adaptation.ridges import Ridges
from manticore.sampling.plain import Iteration, State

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
    field: Callable[[], Field]
    """Makes the state's `position`, which few points need."""
    parameters: Array
    """As the flat list of `ParameterAxes`."""
    evaluation: Evaluation | None
    isotropic: Isotropic

    def slow_quantities(self) -> Array:
        """The largest modes: to move, they have to carry all the constrained structure along."""
        return largest_modes(self.isotropic, self.field())


class Coordinates:
    """The posterior as a function of a flat move away from `state`: the field's part, that of
    the galaxy parameters, and then the distances along any ridges. On slabs, the last rank has all
    but the field's part."""

    def __init__(self, iteration: Iteration, state: State) -> None:
        posterior, (parameters, subcatalogues) = iteration.posterior, state.theta.shape
        self._model, self._evaluate = posterior.model, iteration.evaluate
        self._field, self._slabs = self._model.device.upload(state.position), self._model.slabs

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

        self.parameters = ParameterAxes(iteration, state, information)
        self.ridges: Ridges | None = None
        if (on_ridge := self.parameters.on_ridge).any():
            saved = self._memory.get("ridges")
            self.ridges = (
                Ridges.load(saved, self._model.device)
                if saved
                else Ridges.first(on_ridge, self._field)
            )

        self._field_axes = FieldAxes(
            posterior, self._field, self._pyramid, self._memory.get("loosening")
        )
        self._rest_size = self.parameters.count + on_ridge.sum()
        still = namespace(self._field).zeros_like(self._field)
        self.origin = self.joined(still, np.zeros(self._rest_size))

    def __call__(self, move: Field) -> Move:
        xp, axes, ridges = namespace(move), self.parameters, self.ridges
        of_field, shift = self._unpacked(move)
        point, isotropic = axes.at(shift), self._model.isotropic
        field = cache(partial(self._position, of_field, point.theta))
        noise, log_prior, pullback = self._field_axes.noise(of_field, field)
        if not (self._slabs.all_finite(noise) and (point.stretch > 0).all()):
            return Move(move, -np.inf, xp.zeros_like(move), field, point.theta, None, isotropic)

        evaluation = self._evaluate(noise, *axes.split(point.theta), self._field_axes.own_prior)
        evaluation = replace(evaluation, log_density=evaluation.log_density + log_prior)
        by_values = np.append(evaluation.theta_gradient, evaluation.primordial_gradient)
        by_scores = point.by_scores(by_values)
        if self._learning:
            by_z = axes.split(by_scores)[0]
            self._information += np.einsum("pb,qb->bpq", by_z, by_z)
        by_rest = axes.projected(by_scores)
        if ridges:
            by_values[axes.on_ridge] += self._slabs.sum(ridges.projected(evaluation.gradient))
            by_rest = np.append(
                by_rest, np.einsum("kp,p->k", ridges.scores, point.by_scores(by_values))
            )
        gradient = self.joined(pullback(evaluation.gradient), by_rest)
        log_density = evaluation.log_density + float(point.log_jacobian())
        return Move(move, log_density, gradient, field, point.theta, evaluation, isotropic)

    def memory(self, usable_gradients: int) -> Memory:
        """The state's memory, with what this trajectory has taught, unless none of its gradients
        are usable. When a window is complete, the coordinates are fitted anew."""
        loosening = self._field_axes.loosening
        memory = self._memory | ({} if loosening is None else {"loosening": loosening})
        if not self._learning:
            return _without(memory, "record", "mode")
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
            memory["pyramid"], field = pyramid.fit(field, _FADING, self._slabs)
            information = _FADING * information
            due = seen + np.clip(_WINDOW_SHARE * seen, *_WINDOW_LIMITS)
        record = {"field": field, "information": information, "seen": seen, "due": due}
        return memory | {"record": record}

    def shifts(self, move: Field) -> tuple[Field, Array]:
        """Those of the field, but for what ridges carry, and of the parameters' normal scores."""
        of_field, shift = self._unpacked(move)
        return self._pyramid.apply(of_field), shift

    def joined(self, of_field: Field, rest: Array) -> Field:
        """A move, from its field's part and the rest."""
        xp, is_last = namespace(of_field), self._slabs.rank == self._slabs.size - 1
        own = np.asarray(rest if is_last else [], self._model.dtype)
        return xp.concat([xp.reshape(of_field, (-1,)), beside(of_field, own)])

    def parts(self, move: Field) -> tuple[Field, Array]:
        """The inverse of `joined`."""
        size = self._field.size
        rest = np.zeros(self._rest_size)
        if move.size > size:
            rest[:] = on_host(move[size:])
        return namespace(move).reshape(move[:size], self._field.shape), self._slabs.sum(rest)

    def _unpacked(self, move: Field) -> tuple[Field, Array]:
        """The field's part, and the shift of the parameters' normal scores."""
        of_field, rest = self.parts(move)
        shift = self.parameters.along(rest[: self.parameters.count])
        if self.ridges:
            shift += np.einsum("k,kp->p", rest[self.parameters.count :], self.ridges.scores)
        return of_field, shift

    def _position(self, of_field: Field, parameters: Array) -> Field:
        field, axes = self._field_axes.position(of_field), self.parameters
        if self.ridges:
            carried = self.ridges.carried((parameters - axes.start)[axes.on_ridge])
            field += namespace(field).reshape(carried, field.shape)
        return field


def for_a_new_stage(memory: Memory, old_n: int, n: int) -> Memory:
    """Learning starts afresh, from the fitted values and the samples that still apply.

    On a finer grid the large scales are held at first, or the misfit of the new modes would throw
    them off.
    """
    if n != old_n:
        held = {"n": old_n // 2, "iterations": _HELD_ITERATIONS}
        return _without(memory, "record", "loosening", "pyramid", "ridges", "mode") | {"held": held}
    field = _without(memory.get("record", {}).get("field", {}), "count", "power", "new_samples")
    return _without(memory, "loosening") | {"record": {"field": field}}


def _without(memory: Memory, *names: str) -> Memory:
    return {name: item for name, item in memory.items() if name not in names}
