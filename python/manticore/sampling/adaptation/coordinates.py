"""Learnt coordinates in which the posterior is nearly isotropic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.devices import beside, on_host
from manticore.fourier import Isotropic, largest_modes
from manticore.posterior.posterior import Evaluation, Posterior
from manticore.sampling.adaptation.field_axes import FieldAxes
from manticore.sampling.adaptation.parameter_axes import ParameterAxes
from manticore.sampling.adaptation.pyramid import GradientRecord, Pyramid, PyramidFit, fit
from manticore.sampling.adaptation.ridges import Ridges
from manticore.sampling.kernel import Phase
from manticore.sampling.move import MoveOptions, Place, Turn
from manticore.sampling.states import IN_SLABS

_FIRST_INFORMATION = 1e6
_WINDOW_SHARE, _WINDOW_LIMITS = 0.3, (24, 400)  # of a stage's gradients so far, between two fits
_FADING = 0.5
_HELD_ITERATIONS = 30


@dataclass(frozen=True)
class Record:
    """What the gradients of a stage have taught, for the next fit.

    information: for each block, the sum of the outer products of the gradients by its scores.
    seen, due: the number of gradients so far, and the number at which to fit next.
    """

    information: dict[str, Array] = field(default_factory=dict)
    seen: int = 0
    due: float = _WINDOW_LIMITS[0]
    field: GradientRecord = field(default_factory=GradientRecord)


@dataclass(frozen=True)
class HeldScales:
    """The scales that fit on a grid of n³ stay still for so many more `iterations`."""

    n: int
    iterations: int


@dataclass(frozen=True)
class Learnt:
    """All that defines the coordinates, and what is needed to go on learning them.

    pyramid: the preconditioner of the field.
    information: that of each block's normal scores, as in `Place`.
    loosening: the settings of any stiff prior's own coordinates.
    mode: the field's most probable value so far, at which the ridges' directions are probed.
    """

    pyramid: PyramidFit = field(default_factory=PyramidFit)
    information: dict[str, Array] = field(default_factory=dict)
    loosening: Array | None = None
    ridges: Ridges | None = None
    record: Record = field(default_factory=Record)
    held: HeldScales | None = None
    mode: Field | None = field(default=None, metadata=IN_SLABS)

    def for_a_new_stage(self, old_n: int, n: int) -> Learnt:
        """Learning starts afresh, from the fitted values and the samples that still apply.

        On a finer grid the large scales are held at first, or the misfit of the new modes would
        throw them off.
        """
        if n != old_n:
            held = HeldScales(old_n // 2, _HELD_ITERATIONS)
            return Learnt(information=self.information, held=held)
        record = Record(field=GradientRecord(samples=self.record.field.samples))
        return replace(self, loosening=None, record=record)


@dataclass(frozen=True)
class JointPoint:
    """A point in these coordinates, with what it stands for."""

    position: Field
    log_density: float
    gradient: Field
    field: Callable[[], Field]
    """Makes the `Place.position`, which few points need."""
    parameters: Array
    """As the flat list of `ParameterAxes`."""
    evaluation: Evaluation | None
    isotropic: Isotropic
    is_joint_only: Array
    """Whether each of `parameters` moves in no other way."""

    def slow_quantities(self) -> Array:
        """The largest modes, which have to carry all the constrained structure along; or else any
        parameters that move only with the field, which are slower still."""
        if self.is_joint_only.any():
            return np.asarray(self.parameters[self.is_joint_only])
        return largest_modes(self.isotropic, self.field())


class Coordinates:
    """The posterior as a function of a flat move away from `place`, which is at `origin`.

    A move has the field's part, then the distances along the parameters' joint axes, and then those
    along any ridges. On slabs, the last rank has all but the field's part. In the learning phase,
    it keeps what `taught` needs of each gradient.
    """

    def __init__(
        self, posterior: Posterior, options: MoveOptions, place: Place, learnt: Learnt, turn: Turn
    ) -> None:
        self._posterior, self._model, self._turn = posterior, posterior.model, turn
        self._field, self._slabs = self._model.device.upload(place.position), self._model.slabs
        self._learning = turn.phase is Phase.LEARNING
        self._pyramid = Pyramid(self._model.isotropic, learnt.pyramid, self._learning)
        if self._learning and learnt.held and learnt.held.iterations > 0:
            self._pyramid.hold(learnt.held.n)

        self._products, self.information = {}, {}
        for name, block in posterior.blocks.items():
            rows = len(block.free)
            self._products[name] = np.zeros((block.columns, rows, rows))
            unknown = self._products[name] + _FIRST_INFORMATION * np.eye(rows)
            self.information[name] = learnt.information.get(name, unknown)
        self.parameters = ParameterAxes(posterior.blocks, place.values, self.information, options)
        self.ridges: Ridges | None = None
        if (on_ridge := self.parameters.on_ridge).any():
            self.ridges = learnt.ridges or Ridges.first(on_ridge, self._field)

        self._field_axes = FieldAxes(posterior, self._field, self._pyramid, learnt.loosening)
        self.learnt = replace(learnt, loosening=self._field_axes.loosening)
        """What it was given, with any loosening that it found, and without what it cannot use."""
        if not self._learning:
            self.learnt = replace(self.learnt, record=Record(), mode=None)
        self._rest_size = self.parameters.count + on_ridge.sum()
        still = namespace(self._field).zeros_like(self._field)
        self.origin = self.joined(still, np.zeros(self._rest_size))

    def __call__(self, move: Field) -> JointPoint:
        """The log-density in these coordinates, Jacobian included, and its gradient."""
        xp, axes, ridges = namespace(move), self.parameters, self.ridges
        of_field, shift = self._unpacked(move)
        point, watched = axes.at(shift), (self._model.isotropic, axes.is_joint_only)
        field = cache(partial(self._position, of_field, point.theta))
        noise, log_prior, pullback = self._field_axes.noise(of_field, field)
        if not (self._slabs.all_finite(noise) and (point.stretch > 0).all()):
            still = xp.zeros_like(move)
            return JointPoint(move, -np.inf, still, field, point.theta, None, *watched)

        self._turn.before_gradient()
        evaluation = self._posterior.at(noise, axes.split(point.theta), self._field_axes.own_prior)
        evaluation = replace(evaluation, log_density=evaluation.log_density + log_prior)
        by_values = axes.flat(evaluation.by_values)
        by_scores = point.by_scores(by_values)
        if self._learning:
            for name, rows in axes.split(by_scores).items():
                by_z = self._posterior.blocks[name].as_columns(rows)
                self._products[name] += np.einsum("pb,qb->bpq", by_z, by_z)
        by_rest = axes.projected(by_scores)
        if ridges:
            by_values[axes.on_ridge] += self._slabs.sum(ridges.projected(evaluation.gradient))
            by_ridges = np.einsum("kp,p->k", ridges.scores, point.by_scores(by_values))
            by_rest = np.append(by_rest, by_ridges)
        gradient = self.joined(pullback(evaluation.gradient), by_rest)
        log_density = evaluation.log_density + float(point.log_jacobian())
        return JointPoint(move, log_density, gradient, field, point.theta, evaluation, *watched)

    def taught(self, usable_gradients: int) -> Learnt:
        """`learnt`, with the gradients that these coordinates have met added to its record, unless
        none are usable. When enough have been seen, the coordinates are fitted anew."""
        learnt, record = self.learnt, self.learnt.record
        if learnt.held and learnt.held.iterations > 0:
            held = replace(learnt.held, iterations=learnt.held.iterations - 1)
            learnt = replace(learnt, held=held)
        if not usable_gradients:
            return learnt
        of_field, seen = self._pyramid.recorded(record.field), record.seen + usable_gradients
        sums = {name: record.information.get(name, 0) + x for name, x in self._products.items()}
        if seen < record.due:
            return replace(learnt, record=Record(sums, seen, record.due, of_field))

        information = {name: total / of_field.count for name, total in sums.items()}
        pyramid, of_field = fit(of_field, _FADING, self._slabs)
        due = seen + float(np.clip(_WINDOW_SHARE * seen, *_WINDOW_LIMITS))
        record = Record({name: _FADING * x for name, x in sums.items()}, seen, due, of_field)
        return replace(
            learnt, pyramid=pyramid, information=information, loosening=None, record=record
        )

    def shifts(self, move: Field) -> tuple[Field, Array]:
        """How a move shifts the field, apart from what ridges carry, and the normal scores."""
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
