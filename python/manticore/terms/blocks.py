"""Galaxy parameters that are held at given values, and so left out of `theta`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array
from manticore.errors import require_choice
from manticore.terms.parameter import Parameter
from manticore.terms.term import Conditional


class Held:
    """Any parameter but the first, ln N̄, can be held."""

    def __init__(
        self, parameters: Sequence[Parameter], values: Mapping[str, ArrayLike], columns: int
    ) -> None:
        self._names = [parameter.name for parameter in parameters]
        self._values = np.zeros((len(parameters), columns))
        for name, given in values.items():
            require_choice("parameter to hold", name, self._names[1:])
            row = self._names.index(name)
            self._values[row] = parameters[row].checked(given, columns)
        self.free = np.array([name not in values for name in self._names])
        self.free_parameters = [p for p in parameters if p.name not in values]

    def whole(self, theta: Array, columns: Array | slice = slice(None)) -> Array:
        """`theta`, for those columns, with the held rows put back."""
        whole = self._values[:, columns].copy()
        whole[self.free] = theta
        return whole

    def describe(self) -> dict[str, list[float]]:
        rows = zip(self._names, self._values, self.free, strict=True)
        return {name: row.tolist() for name, row, free in rows if not free}


@dataclass(frozen=True)
class HeldConditional:
    """A `Conditional` for the free parameters alone."""

    conditional: Conditional
    held: Held

    def __call__(self, theta: Array, subcatalogues: Array) -> Array:
        return self.conditional(self.held.whole(theta, subcatalogues), subcatalogues)

    def gradient(self, theta: Array) -> Array:
        return np.asarray(self.conditional.gradient(self.held.whole(theta))[self.held.free])

    def approximation(self) -> Conditional:
        return HeldConditional(self.conditional.approximation(), self.held)
