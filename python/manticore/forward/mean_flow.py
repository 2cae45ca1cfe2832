"""The mass-weighted velocity of a painted density and momentum, and its adjoint."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from numpy.typing import DTypeLike

from manticore.arrays import Field, namespace
from manticore.devices import Device
from manticore.parallel import ALONE, Ranks

if TYPE_CHECKING:
    from manticore.compiled.generic import _Surroundings

_EMPTY = 1e-3
"""The density, in units of the mean, below which a voxel takes its surroundings' velocity."""


class MeanFlow:
    """The velocity v = S[(1 + δ) v] / (S[1 + δ] + ε³) on a grid of n³, with ε = 0.001.

    S adds to a field ε times that field smoothed over two voxels on each side. So an empty voxel
    takes the velocity of its surroundings, and one in an empty region has none.
    """

    def __init__(self, n: int, dtype: DTypeLike, device: Device, slabs: Ranks = ALONE) -> None:
        self._device, self._dtype = device, dtype
        self._core: _Surroundings = device.compiled("Surroundings", dtype)(slabs, n)

    def __call__(
        self, contrast: Field, momentum: Field
    ) -> tuple[Field, Callable[[Field], tuple[Field, Field]]]:
        """The velocity, in the momentum's unit, and the map from its cotangent to both inputs'.

        That map reads the velocity, which must therefore not be changed.
        """
        # Only rounding makes the mass negative, so `abs` has no part in the derivative.
        mass = self._with_surroundings(abs(1 + contrast)) + _EMPTY**3
        velocity = self._with_surroundings(momentum)
        velocity /= mass

        def pullback(cotangent: Field) -> tuple[Field, Field]:
            per_mass = cotangent / mass
            of_mass = -namespace(mass).sum(per_mass * velocity, axis=0)
            return self._with_surroundings(of_mass), self._with_surroundings(per_mass)

        return velocity, pullback

    def _with_surroundings(self, field: Field) -> Field:
        expose, result = self._device.expose, self._device.empty(field.shape, self._dtype)
        self._core.add(expose(field), 3 if field.ndim > 3 else 1, _EMPTY, expose(result))
        return result
