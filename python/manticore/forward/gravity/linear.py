"""Linear theory, with no particles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from manticore.arrays import Field
from manticore.errors import require
from manticore.forward.solver import Pullback
from manticore.fourier import Isotropic, wavenumbers
from manticore.grid import Grid

if TYPE_CHECKING:
    from manticore.forward.model import ForwardModel


@dataclass(frozen=True)
class Linear:
    """δ = D₁ δ_lin, in real space."""

    def solver(self, model: ForwardModel) -> LinearSolver:
        require(not model.rsd, "Linear gravity has no redshift space. Use LPT(order=1).")
        return LinearSolver(model)


class LinearSolver:
    def __init__(self, model: ForwardModel) -> None:
        growth, a = model.cosmology.growth, model.scale_factor
        self._grid, self._isotropic = model.grid, model.isotropic
        self._amplitude = model.amplitude * growth.factors(a)[0]
        self._growth_rate = float(growth.rates(a)[0] / growth.factors(a)[0])
        self.bytes = 4 * model.field_bytes

    def density(self, noise: Field) -> Field:
        return self._isotropic.filter(noise, self._amplitude)

    def vjp(self, noise: Field) -> tuple[Field, Pullback]:
        return self.density(noise), self.density

    def fields(self, noise: Field) -> tuple[Field, Field]:
        density = self.density(noise)
        return density, self._growth_rate * potential_flow(density, self._grid, self._isotropic)


def potential_flow(density: Field, grid: Grid, isotropic: Isotropic) -> Field:
    """i k δ / k² [Mpc/h], shape (3, n, n, n). By continuity, dx/dln a is f times that."""
    k = np.maximum(wavenumbers(grid.n), 1) * grid.fundamental
    return isotropic.gradient(density, 1 / (k**2 * grid.spacing))
