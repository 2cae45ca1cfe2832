"""Learning the ridges, from how the gradient changes along them.

Their directions are probed at the field's mode, and not at the chain. A ridge that knew the chain's
own fluctuations would shrink them with no Jacobian, and so drive its parameter to the joint
maximum.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.sampling import Memory, Phase
from manticore.sampling.adaptation.coordinates import Coordinates, Move
from manticore.sampling.adaptation.ridges import Ridges
from manticore.sampling.plain import Iteration, State

_CLIMBS = 3  # towards the mode, before each probing there
_GAIN = 0.8


class _Overflow(Exception):
    pass


def refined_ridges(iteration: Iteration, state: State, ridges: Ridges) -> tuple[Memory, int]:
    """What to add to the memory, and the gradients spent. Lengths and directions take turns."""
    is_turning = ridges.updates % 2 == 1
    start = state.position
    if is_turning:
        start = state.memory.get("mode", namespace(start).zeros_like(start))
    probe = _Probe(replace(iteration, phase=Phase.SAMPLING), replace(state, position=start))
    learnt: Memory = {}
    try:
        with np.errstate(all="ignore"):
            if is_turning:
                ridges, learnt["mode"] = probe.turned(ridges)
            else:
                ridges = probe.scaled(ridges)
    except _Overflow:
        ridges = ridges.shortened()
    return learnt | {"ridges": replace(ridges, updates=ridges.updates + 1).saved()}, probe.gradients


class _Probe:
    def __init__(self, iteration: Iteration, state: State) -> None:
        self._model, self._coordinates = iteration.posterior.model, Coordinates(iteration, state)
        self._still, self._no_rest = self._coordinates.parts(self._coordinates.origin)
        self.gradients = 0

    def scaled(self, ridges: Ridges) -> Ridges:
        axes = self._coordinates.parameters
        pulls = self._pulls(self._evaluate(self._coordinates.origin))
        joint, along = np.split(np.array([rest for _, rest in pulls]), [axes.count], axis=1)
        return ridges.scaled(np.array([axes.along(row) for row in joint]), -along)

    def turned(self, ridges: Ridges) -> tuple[Ridges, Field]:
        """And the field, nearer to its mode."""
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

    def _pulls(self, at: Move) -> list[tuple[Field, Array]]:
        """The parts of the gradient's change over one length of each ridge."""
        coordinates = self._coordinates
        units = np.eye(len(self._no_rest))[coordinates.parameters.count :]
        steps = (coordinates.joined(self._still, unit) for unit in units)
        return [coordinates.parts(self._change(at, step)) for step in steps]

    def _stiffness(self, at: Move, direction: Field) -> float:
        """Until the coordinates are isotropic, a gradient overshoots by this."""
        dot = self._model.slabs.dot
        unit = direction / max(dot(direction, direction) ** 0.5, 1e-30)
        return max(-dot(self._change(at, unit), unit), 1)

    def _of_field(self, part: Field) -> Field:
        return self._coordinates.joined(part, self._no_rest)

    def _change(self, at: Move, step: Field) -> Field:
        return self._evaluate(at.position + step).gradient - at.gradient

    def _evaluate(self, move: Field) -> Move:
        self.gradients += 1
        point = self._coordinates(move)
        if not (np.isfinite(point.log_density) and self._model.slabs.all_finite(point.gradient)):
            raise _Overflow
        return point
