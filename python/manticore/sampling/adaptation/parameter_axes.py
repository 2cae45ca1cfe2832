"""The axes along which parameters move together with the field."""

from __future__ import annotations

import math

import numpy as np

from manticore.arrays import Array
from manticore.runs.plan import joint_axes
from manticore.sampling import blocks
from manticore.sampling.plain import Iteration, State
from manticore.terms.parameter import NormalScores, Unscored

_LEAST_STRETCH = 0.3  # of that at the prior's median


class ParameterAxes:
    """Here all the parameters form one flat list: `theta`, and then the primordial ones.

    `information` is that of each sub-catalogue's normal scores. Its stiffest axes are the joint
    ones, but they leave out the parameters that are `on_ridge`.
    """

    def __init__(self, iteration: Iteration, state: State, information: Array) -> None:
        posterior, self._shape = iteration.posterior, state.theta.shape
        columns, moves = self._shape[1], iteration.stage.sample_parameters
        each = [p for p in posterior.parameters for _ in range(columns)]
        each += posterior.primordial.parameters
        self._scores = NormalScores(each)
        self._z = self._scores.of(np.append(state.theta, state.primordial)[:, None])[:, 0]
        self.start = self.at(0 * self._z).theta

        rows = np.isin([p.name for p in posterior.parameters], iteration.plan.ridges)
        self.on_ridge = moves & np.append(
            rows.repeat(columns), [True] * len(state.primordial)
        ).astype(bool)
        count = min(joint_axes(posterior), (~rows).sum()) if moves else 0
        self._joint = np.zeros((columns, len(rows), count))
        self._joint[:, ~rows] = blocks.block_axes(information[:, ~rows][:, :, ~rows])[..., :count]
        self.count = columns * count

    def at(self, shift: Array) -> Unscored:
        """After a shift of the normal scores."""
        return Unscored(*(x[:, 0] for x in self._scores.values((self._z + shift)[:, None])))

    def split(self, flat: Array) -> tuple[Array, Array]:
        size = math.prod(self._shape)
        return flat[:size].reshape(self._shape), flat[size:]

    def along(self, distances: Array) -> Array:
        """The shift for distances along the `count` joint axes."""
        shift = np.zeros_like(self._z)
        self.split(shift)[0][:] = blocks.along(self._joint, distances.reshape(-1, self._shape[1]))
        return shift

    def projected(self, by_scores: Array) -> Array:
        """The adjoint of `along`."""
        return blocks.projected(self._joint, self.split(by_scores)[0]).ravel()

    def ridge_changes(self, shifts: Array, values: Array) -> Array:
        """How each row of `shifts` changes the parameters on ridges, from `values`. Near a bound it
        is overstated, so that a ridge learns little where it hardly moves its parameter."""
        here, median = (
            self.at(z - self._z).stretch for z in (self._scores.of(values[:, None])[:, 0], 0)
        )
        return np.asarray((shifts * np.maximum(here, _LEAST_STRETCH * median))[:, self.on_ridge])
