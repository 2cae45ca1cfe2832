"""Learning the ridges, from how the gradient changes along them.

Their directions are probed at the field's mode, and not at the chain. A ridge that knew the chain's
own fluctuations would shrink them with no Jacobian, and so drive its parameter to the joint
maximum.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.parallel import Ranks
from manticore.posterior.posterior import Posterior
from manticore.sampling.adaptation.coordinates import Coordinates, JointPoint, Learnt
from manticore.sampling.adaptation.ridges import Ridges
from manticore.sampling.kernel import Phase
from manticore.sampling.move import MoveOptions, Place, Turn

_CLIMBS = 3  # towards the mode, before each probing there
_GAIN = 0.8


class _Overflow(Exception):
    pass


def with_refined_ridges(
    posterior: Posterior, options: MoveOptions, place: Place, learnt: Learnt, turn: Turn
) -> Learnt:
    """`learnt`, with its ridges improved by probing. Lengths and directions take turns."""
    ridges, mode = learnt.ridges, learnt.mode
    assert ridges
    is_turning = ridges.updates % 2 == 1
    if is_turning:
        start = namespace(place.position).zeros_like(place.position) if mode is None else mode
        place = replace(place, position=start)
    coordinates = Coordinates(
        posterior, options, place, learnt, replace(turn, phase=Phase.SAMPLING)
    )
    probe = _Probe(posterior.model.slabs, coordinates)
    try:
        with np.errstate(all="ignore"):
            ridges, mode = probe.turned(ridges) if is_turning else (probe.scaled(ridges), mode)
    except _Overflow:
        ridges = ridges.shortened()
    return replace(learnt, ridges=replace(ridges, updates=ridges.updates + 1), mode=mode)


class _Probe:
    def __init__(self, slabs: Ranks, coordinates: Coordinates) -> None:
        self._slabs, self._coordinates = slabs, coordinates
        self._still, self._no_rest = coordinates.parts(coordinates.origin)

    def scaled(self, ridges: Ridges) -> Ridges:
        axes = self._coordinates.parameters
        pulls = self._pulls(self._evaluate(self._coordinates.origin))
        joint, along = np.split(np.array([rest for _, rest in pulls]), [axes.count], axis=1)
        return ridges.scaled(np.array([axes.along(row) for row in joint]), -along)

    def turned(self, ridges: Ridges) -> tuple[Ridges, Field]:
        """The ridges in better directions, and the field nearer to its mode."""
        coordinates, xp = self._coordinates, namespace(self._still)
        at = self._evaluate(coordinates.origin)
        for _ in range(_CLIMBS):
            uphill = self._of_field(coordinates.parts(at.gradient)[0])
            at = self._evaluate(at.position + uphill / self._stiffness(at, uphill))

        pulls = [self._of_field(of_field) for of_field, _ in self._pulls(at)]
        gain = _GAIN / self._stiffness(at, sum(pulls[1:], pulls[0]))
        fields = xp.stack([xp.reshape(coordinates.shifts(gain * x)[0], (-1,)) for x in pulls])
        changes = coordinates.parameters.ridge_changes(ridges.scores, at.parameters)
        return ridges.turned(changes, fields), at.field()

    def _pulls(self, at: JointPoint) -> list[tuple[Field, Array]]:
        """The parts of the gradient's change over one length of each ridge."""
        coordinates = self._coordinates
        units = np.eye(len(self._no_rest))[coordinates.parameters.count :]
        steps = (coordinates.joined(self._still, unit) for unit in units)
        return [coordinates.parts(self._change(at, step)) for step in steps]

    def _stiffness(self, at: JointPoint, direction: Field) -> float:
        """Until the coordinates are isotropic, a gradient overshoots by this."""
        dot = self._slabs.dot
        unit = direction / max(dot(direction, direction) ** 0.5, 1e-30)
        return max(-dot(self._change(at, unit), unit), 1)

    def _of_field(self, part: Field) -> Field:
        return self._coordinates.joined(part, self._no_rest)

    def _change(self, at: JointPoint, step: Field) -> Field:
        return self._evaluate(at.position + step).gradient - at.gradient

    def _evaluate(self, move: Field) -> JointPoint:
        point = self._coordinates(move)
        if not (np.isfinite(point.log_density) and self._slabs.all_finite(point.gradient)):
            raise _Overflow
        return point
