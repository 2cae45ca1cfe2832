"""Directions in which a parameter carries the field along with it.

Given the field, such a parameter is far narrower than its posterior. A ridge moves it together with
the mean of everything else, and is one deviation long. Of the gradient's change along it, what
lies across the ridge is the error in its direction.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.devices import beside, on_host
from manticore.machine import on_one_thread
from manticore.sampling.states import IN_SLABS

_FIRST_LENGTH = 0.01
_LAST_GAIN = 0.3
_MOST_GROWTH = 5.0


@dataclass(frozen=True)
class Ridges:
    """The ridges that have been learnt. Each array has a row for each ridge.

    fields: the flattened field's change for a unit change in that ridge's parameter.
    scores: its move of all the parameters' normal scores.
    updates: the times that they have been scaled or turned.
    """

    fields: Field = field(metadata=IN_SLABS)
    scores: Array
    updates: int = 0

    @classmethod
    def first(cls, chosen: Array, field: Field) -> Ridges:
        """Short ridges that carry nothing yet, for the parameters where `chosen` is true."""
        xp, scores = namespace(field), _FIRST_LENGTH * np.eye(len(chosen))[chosen]
        return cls(xp.stack([xp.zeros_like(xp.reshape(field, (-1,)))] * len(scores)), scores)

    def carried(self, changes: Array) -> Field:
        """The field's change for those in the parameters."""
        return _combined(changes, self.fields)

    def projected(self, by_field: Field) -> Array:
        """The adjoint of `carried`."""
        with on_one_thread():
            return on_host(self.fields @ namespace(by_field).reshape(by_field, (-1,)))

    def turned(self, changes: Array, fields: Field) -> Ridges:
        """Each row of `changes`, in the parameters, should have come with that much more of
        `fields`."""
        with on_one_thread():
            return replace(self, fields=self.fields + _combined(np.linalg.inv(changes), fields))

    def scaled(self, missing: Array, curvature: Array) -> Ridges:
        """The ridges with a share of their `missing` scores added, and mixed so that the
        `curvature` along them comes nearer to the identity."""
        gain = max(4 / (self.updates + 4), _LAST_GAIN)
        prior = np.einsum("kp,jp->kj", self.scores, self.scores)
        with on_one_thread():
            # The data can make the density convex in places, but no ridge is longer than the prior.
            values, axes = np.linalg.eigh((curvature + curvature.T) / 2 - prior)
            values, axes = np.linalg.eigh((axes * np.maximum(values, 0)) @ axes.T + prior)
            mixing = (axes * np.maximum(values, _MOST_GROWTH**-2) ** (-gain / 2)) @ axes.T
            return replace(self, scores=mixing @ (self.scores + _LAST_GAIN * missing))

    def shortened(self) -> Ridges:
        """The ridges at a fifth of their length, after one overflowed."""
        return replace(self, scores=self.scores / _MOST_GROWTH)


def _combined(weights: Array, fields: Field) -> Field:
    with on_one_thread():
        return namespace(fields).astype(beside(fields, weights), fields.dtype) @ fields
