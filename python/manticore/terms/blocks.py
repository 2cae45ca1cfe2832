"""Blocks of parameters: their shape, their priors, and the rows that are held."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array
from manticore.errors import require, require_choice, require_count
from manticore.terms.parameter import Parameter, Priors

Values = Mapping[str, Array]
"""An array for each block, by the block's name."""


class Block:
    """Parameters that move together. Their values form one array, with a row for each.

    Each row has `shape`, and so holds one number by default. The entries of a row are called
    columns. Given the fields, the columns must be independent of one another, as sub-catalogues
    are. Parameters that are coupled go in the rows of one column.

    held: the parameters that are not sampled, by name, each with one value or one for each column.
        A term sees every row, while samplers and `Posterior` take only the `free` ones.
    start: where chains start, in the same form. By default that is each prior's centre.
    joint_axes: how many of each column's stiffest combinations move along with the field. They are
        tied to it. Softer ones may have funnels, which would upset the field's trajectories.
    has_trajectories: whether they also get trajectories of their own, given the field. If not, all
        their axes must be joint ones.
    longest_step: a limit on the first steps of any parameter, which are otherwise its prior's
        width.
    needs_gravity: whether the simulation itself depends on these parameters.
    """

    def __init__(
        self,
        parameters: Sequence[Parameter],
        shape: tuple[int, ...] = (),
        *,
        held: Mapping[str, ArrayLike] | None = None,
        start: Mapping[str, ArrayLike] | None = None,
        joint_axes: int = 3,
        has_trajectories: bool = True,
        longest_step: float = np.inf,
        needs_gravity: bool = False,
    ) -> None:
        require_count("joint_axes", joint_axes, 0)
        self.parameters, self.columns, held = tuple(parameters), math.prod(shape), held or {}
        self.joint_axes, self.needs_gravity = joint_axes, needs_gravity
        self.has_trajectories = has_trajectories
        names = [parameter.name for parameter in parameters]
        require(len(set(names)) == len(names), "Two parameters of one block have the same name.")
        self.is_free = np.array([name not in held for name in names], bool)
        self.free = [parameter for parameter in parameters if parameter.name not in held]
        self.shape = (len(self.free), *shape)
        """That of the free rows."""
        self.first_steps = np.array([min(p.width, longest_step) for p in self.free])
        self.priors = Priors(parameters)

        self._first = self.priors.centre.repeat(self.columns, axis=1)
        for name, given in {**(start or {}), **held}.items():
            require_choice("parameter", name, names)
            row = names.index(name)
            self._first[row] = parameters[row].checked(given, self.columns)

    def initial(self) -> Array:
        """The free rows with which a chain starts."""
        return self.free_rows(self._first)

    def whole(self, theta: Array) -> Array:
        """Every row, given the free ones."""
        whole = self.whole_columns(self.as_columns(theta), slice(None))
        return np.asarray(whole.reshape(len(whole), *self.shape[1:]))

    def whole_columns(self, theta: Array, columns: Array | slice) -> Array:
        """Every row of some `columns`, given their free rows."""
        whole: Array = self._first[:, columns].copy()
        whole[self.is_free] = theta
        return whole

    def free_rows(self, whole: Array) -> Array:
        """The inverse of `whole`, and its adjoint."""
        return np.asarray(whole[self.is_free].reshape(self.shape))

    def as_columns(self, values: Array) -> Array:
        """`values` with shape (rows, columns)."""
        return np.reshape(values, (len(values), self.columns))

    def held_values(self) -> dict[str, list[float]]:
        """The value of each held parameter in each column."""
        rows = zip(self.parameters, self._first, self.is_free, strict=True)
        return {parameter.name: row.tolist() for parameter, row, is_free in rows if not is_free}
