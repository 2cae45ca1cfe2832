"""Linear theory, with no particles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.errors import require
from manticore.forward.painted import DENSITY, MOMENTUM, OBSERVED_DENSITY, VELOCITY, Painted, add_to
from manticore.forward.solver import Fields, FieldsPullback, Setup, Solver
from manticore.fourier import Isotropic, wavenumbers
from manticore.grid import Grid


@dataclass(frozen=True)
class Linear:
    """Linear theory in real space: δ = D₁ δ_L, and v = aH f i k δ / k².

    It paints the density, the velocity and their product (1 + δ) v, the momentum.
    """

    def solver(self, setup: Setup) -> LinearSolver:
        """The solver for that set-up, which must be in real space."""
        _require_linear(setup.unblurred(OBSERVED_DENSITY))
        return LinearSolver(setup)


class LinearSolver(Solver):
    """The fields of `Linear` gravity, as Fourier filters of the noise."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        growth, a = setup.cosmology.growth, setup.scale_factor
        self._to_density = setup.amplitude * growth.factors(a)[0]
        self._to_potential = setup.amplitude * growth.rates(a)[0] * _potential(setup.grid)

    def paint(
        self, noise: Field, wanted: Sequence[Painted], gradient: bool
    ) -> tuple[Fields, FieldsPullback]:
        """The real-space density, velocity or momentum, as `Solver.paint` describes."""
        for field in wanted:
            _require_linear(field)
        isotropic, xp, fields = self.setup.isotropic, namespace(noise), {}
        if DENSITY in wanted or MOMENTUM in wanted:
            fields[DENSITY] = isotropic.filter(noise, self._to_density)
        if VELOCITY in wanted or MOMENTUM in wanted:
            fields[VELOCITY] = isotropic.gradient(noise, self._to_potential)
        if MOMENTUM in wanted:
            # Both are copies, as the caller may change the fields before it pulls back.
            mass, flow = 1 + fields[DENSITY], xp.asarray(fields[VELOCITY], copy=True)
            fields[MOMENTUM] = mass * flow

        def pullback(cotangents: Mapping[Painted, Field]) -> Field:
            of = dict(cotangents)
            if MOMENTUM in of:
                add_to(of, DENSITY, xp.sum(of[MOMENTUM] * flow, axis=0))
                add_to(of, VELOCITY, of[MOMENTUM] * mass)
            parts = [isotropic.filter(of[DENSITY], self._to_density)] if DENSITY in of else []
            if VELOCITY in of:
                parts.append(isotropic.divergence(of[VELOCITY], -self._to_potential))
            return sum(parts[1:], parts[0])

        return fields, pullback

    def bytes_for(self, wanted: Sequence[Painted]) -> int:
        """The memory that those fields and their gradient need."""
        fields = 4 + 8 * (VELOCITY in wanted) + 20 * (MOMENTUM in wanted)
        return fields * self.setup.field_bytes


def potential_flow(density: Field, grid: Grid, isotropic: Isotropic) -> Field:
    """The displacement i k δ / k² [Mpc/h] of a contrast, with shape (3, planes, n, n).

    By the linear continuity equation, dx/dln a is the growth rate f times this.
    """
    return isotropic.gradient(density, _potential(grid))


def _potential(grid: Grid) -> Array:
    """The table 1/k² for `Isotropic.gradient`, whose derivatives are per voxel."""
    k = np.maximum(wavenumbers(grid.n), 1) * grid.fundamental
    return np.asarray(1 / (k**2 * grid.spacing))


def _require_linear(field: Painted) -> None:
    require(field.space == "real", "Linear gravity has no redshift space. Use LPT(order=1).")
    require(
        field in (DENSITY, VELOCITY, MOMENTUM),
        f"Linear gravity has no particles to weigh by {field.quantity}. Use LPT(order=1).",
    )
