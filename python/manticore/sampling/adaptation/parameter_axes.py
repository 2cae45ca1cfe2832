"""The axes along which parameters move together with the field."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from manticore.arrays import Array
from manticore.sampling.blocks import along, block_axes, projected
from manticore.sampling.move import MoveOptions
from manticore.terms import Block, Values
from manticore.terms.parameter import NormalScores, ValuesAtScores

_LEAST_STRETCH = 0.3  # of that at the prior's median
_HASTE = 2.0
"""Parameters with no trajectories of their own move this much faster than their width given the
field. They are too few to add to the energy error, and their posterior is wider than that."""


class ParameterAxes:
    """Here the free parameters of all the `blocks` form one flat list, which starts at `values`.

    `information` is that of each block's normal scores. Its stiffest axes are the joint ones, of
    which there are `count`. They leave out the parameters that are `on_ridge`.
    """

    def __init__(
        self,
        blocks: Mapping[str, Block],
        values: Values,
        information: Mapping[str, Array],
        options: MoveOptions,
    ) -> None:
        self._blocks, moves = blocks, options.sample_parameters
        each = [(b, p) for b in blocks.values() for p in b.free for _ in range(b.columns)]
        self._scores = NormalScores([parameter for _, parameter in each])
        self._z = self._scores.of(self.flat(values)[:, None])[:, 0]
        self.start = self.at(0 * self._z).theta
        is_chosen = [block.needs_gravity or p.name in options.ridges for block, p in each]
        self.on_ridge = moves & np.array(is_chosen, bool)

        self.is_joint_only = moves & np.array([not b.has_trajectories for b, _ in each], bool)

        self._joint = {}
        for name, block in blocks.items():
            rows = ~block.as_columns(self.split(self.on_ridge)[name])[:, 0]
            count = min(block.joint_axes, rows.sum()) if moves else 0
            axes = block_axes(information[name][:, rows][:, :, rows])[..., :count]
            self._joint[name] = np.zeros((block.columns, len(rows), count))
            self._joint[name][:, rows] = axes * (1 if block.has_trajectories else _HASTE)
        self.count = sum(len(axes) * axes.shape[-1] for axes in self._joint.values())

    def at(self, shift: Array) -> ValuesAtScores:
        """The flat list after a shift of its normal scores."""
        return ValuesAtScores(*(x[:, 0] for x in self._scores.values((self._z + shift)[:, None])))

    def flat(self, values: Values) -> Array:
        """The flat list of an array for each block."""
        return np.concatenate([[], *(values[name].ravel() for name in self._blocks)])

    def split(self, flat: Array) -> dict[str, Array]:
        """The inverse of `flat`."""
        values, start = {}, 0
        for name, block in self._blocks.items():
            end = start + len(block.free) * block.columns
            values[name], start = flat[start:end].reshape(block.shape), end
        return values

    def along(self, distances: Array) -> Array:
        """The shift of the normal scores for distances along the `count` joint axes."""
        shifts, start = {}, 0
        for name, axes in self._joint.items():
            columns, _, count = axes.shape
            own = distances[start : start + count * columns].reshape(count, columns)
            shifts[name], start = along(axes, own), start + own.size
        return self.flat(shifts)

    def projected(self, by_scores: Array) -> Array:
        """The adjoint of `along`."""
        by_block = self.split(by_scores)
        return self.flat(
            {
                name: projected(self._joint[name], block.as_columns(by_block[name]))
                for name, block in self._blocks.items()
            }
        )

    def ridge_changes(self, shifts: Array, values: Array) -> Array:
        """How each row of `shifts` changes the parameters on ridges, from `values`. Near a bound it
        is overstated, so that a ridge learns little where it hardly moves its parameter."""
        here, median = (
            self.at(z - self._z).stretch for z in (self._scores.of(values[:, None])[:, 0], 0)
        )
        return np.asarray((shifts * np.maximum(here, _LEAST_STRETCH * median))[:, self.on_ridge])
