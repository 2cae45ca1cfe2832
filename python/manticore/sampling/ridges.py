"""Directions in which a parameter carries the field along with it.

Given the field, such a parameter is far narrower than its posterior. A ridge moves it together with
the mean of everything else, and is one deviation long. The warm-up learns each one from how the
gradient changes along it: what remains across the ridge is the error in its direction.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array, Field, beside, namespace
from manticore.devices import Device, on_host
from manticore.sampling.algebra import on_one_thread
from manticore.sampling.kernel import Memory

_FIRST_LENGTH = 0.01
_LAST_GAIN, _LAST_LENGTH_GAIN = 0.08, 0.3
_MOST_GROWTH = 5.0


@dataclass(frozen=True)
class Ridges:
    """A row for each ridge.

    fields: the flattened field's change for a unit change in that ridge's parameter.
    scores: its move of all the parameters' normal scores.
    updates: the times that they have been refined.
    """

    fields: Field
    scores: Array
    updates: int = 0

    @classmethod
    def first(cls, chosen: Array, field: Field) -> Ridges:
        """For the parameters where `chosen` is true."""
        xp, scores = namespace(field), _FIRST_LENGTH * np.eye(len(chosen))[chosen]
        return cls(xp.stack([xp.zeros_like(xp.reshape(field, (-1,)))] * len(scores)), scores)

    @classmethod
    def load(cls, memory: Memory, device: Device) -> Ridges:
        return cls(device.upload(memory["fields"]), memory["scores"], int(memory["updates"]))

    def saved(self) -> Memory:
        return vars(self) | {"fields": on_host(self.fields)}

    def carried(self, changes: Array) -> Field:
        """The field's change for those in the parameters."""
        return _combined(changes, self.fields)

    def projected(self, by_field: Field) -> Array:
        """The adjoint of `carried`."""
        with on_one_thread():
            return on_host(self.fields @ namespace(by_field).reshape(by_field, (-1,)))

    @property
    def gain(self) -> float:
        """The share of the next correction to take."""
        return max(2 / (self.updates + 2), _LAST_GAIN)

    def refined(self, changes: Array, fields: Field, scores: Array, curvature: Array) -> Ridges:
        """Each row of `changes`, in the parameters, should have come with that much more of
        `fields` and `scores`. The ridges are also scaled towards a `curvature` of the identity."""
        prior = np.einsum("kp,jp->kj", self.scores, self.scores)
        with on_one_thread():
            # The data can make the density convex in places, but no ridge is longer than the prior.
            values, axes = np.linalg.eigh((curvature + curvature.T) / 2 - prior)
            values, axes = np.linalg.eigh((axes * np.maximum(values, 0)) @ axes.T + prior)
            power = -max(self.gain, _LAST_LENGTH_GAIN) / 2
            mixing = (axes * np.maximum(values, _MOST_GROWTH**-2) ** power) @ axes.T
            corrections = _combined(np.linalg.inv(changes), fields)
            mixed = mixing @ (self.scores + scores)
        return Ridges(self.fields + corrections, mixed, self.updates + 1)

    def shortened(self) -> Ridges:
        return Ridges(self.fields, self.scores / _MOST_GROWTH, self.updates)


def _combined(weights: Array, fields: Field) -> Field:
    with on_one_thread():
        return namespace(fields).astype(beside(fields, weights), fields.dtype) @ fields
