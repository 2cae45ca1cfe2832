"""The interface between `ForwardModel` and a model of gravity."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from manticore.arrays import Array, Field
from manticore.cosmology import Cosmology
from manticore.devices import Device
from manticore.errors import require
from manticore.forward.painted import DENSITY, OBSERVED_DENSITY, VELOCITY, Painted
from manticore.fourier import Isotropic, wavenumbers
from manticore.grid import Grid
from manticore.parallel import Ranks

Fields = dict[Painted, Field]

Pullback = Callable[[Field], Field]
"""Maps the cotangent c of a field f to the gradient of Σ c·f by the noise."""

FieldsPullback = Callable[[Mapping[Painted, Field]], Field]
"""Maps the cotangents of some fields to the sum of their gradients by the noise."""


@dataclass(frozen=True, eq=False)
class Setup:
    """All that a solver may know of its model. `ForwardModel` explains each setting."""

    grid: Grid
    cosmology: Cosmology
    particle_factor: int
    lattice: str
    assignment: str
    rsd: bool
    redshift_error: float
    device: Device
    dtype: np.dtype[Any]
    scale_factor: float
    memory: float
    slabs: Ranks

    @property
    def planes(self) -> slice:
        """The planes along x that this rank holds."""
        return self.slabs.planes(self.grid.n)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape (planes, n, n) of this rank's slab of a scalar field."""
        return self.slabs.shape(self.grid.n)

    @property
    def field_bytes(self) -> int:
        """The size of this rank's slab of a scalar field."""
        return math.prod(self.shape) * self.dtype.itemsize

    @cached_property
    def isotropic(self) -> Isotropic:
        """The Fourier filters and power sums for fields on this grid, device and slabs."""
        return Isotropic(self.grid.n, self.dtype, self.device, slabs=self.slabs)

    @cached_property
    def amplitude(self) -> Array:
        """The filter √(P n³/L³) from white noise to the linear contrast, for each integer k²."""
        power = self.cosmology.linear_power(wavenumbers(self.grid.n) * self.grid.fundamental)
        return np.asarray(np.sqrt(power / self.grid.spacing**3))

    def initial_density(self, noise: Field) -> Field:
        """The linear contrast of that white noise, scaled to a = 1."""
        return self.isotropic.filter(noise, self.amplitude)

    def unblurred(self, field: Painted) -> Painted:
        """The field that a solver paints for `field`: "observed" becomes "real" or "redshift"."""
        if field.space != "observed":
            return field
        return Painted(field.quantity, "redshift" if self.rsd else "real")


class DensitySolver(Protocol):
    """The least that a model of gravity must give: one density, with its gradient.

    That is enough for galaxy counts. A term that needs any other field needs a `Solver`. The arrays
    that come in have been checked, and have the set-up's shape, precision and device.
    """

    @property
    def bytes(self) -> int:
        """The memory that the density and its gradient need."""

    def density(self, noise: Field) -> Field:
        """The density contrast, in redshift space if the set-up has `rsd`."""

    def vjp(self, noise: Field) -> tuple[Field, Pullback]:
        """The same contrast, and the map from its cotangent to the gradient by the noise."""

    def fields(self, noise: Field) -> tuple[Field, Field]:
        """The real-space contrast, and the flow dx/dln a [Mpc/h] with shape (3, planes, n, n)."""


class Solver:
    """Gravity that paints many fields from one simulation, and differentiates them all at once.

    A subclass writes `paint` and `bytes_for`. The rest follows from those, and makes it a
    `DensitySolver` too, so that one model of gravity can be built on another.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def paint(
        self, noise: Field, wanted: Sequence[Painted], gradient: bool
    ) -> tuple[Fields, FieldsPullback]:
        """The `wanted` fields of that noise, and their pullback.

        At least one field is wanted, each is in real or in redshift space, and every rank has them
        in the same order. Velocities are dx/dln a, in Mpc/h; the model turns them into km/s. A
        field that this gravity cannot give raises an `InputError`.

        The pullback gets cotangents for one or more of the fields, and must not change them. It
        must stay valid after other calls. It is never called if `gradient` is false.
        """
        raise NotImplementedError

    def bytes_for(self, wanted: Sequence[Painted]) -> int:
        """The memory that those fields and their gradient need."""
        raise NotImplementedError

    @property
    def bytes(self) -> int:
        """The memory that the density and its gradient need."""
        return self.bytes_for([self.setup.unblurred(OBSERVED_DENSITY)])

    def density(self, noise: Field) -> Field:
        """The density contrast, in redshift space if the set-up has `rsd`."""
        seen = self.setup.unblurred(OBSERVED_DENSITY)
        return self.paint(noise, [seen], gradient=False)[0][seen]

    def vjp(self, noise: Field) -> tuple[Field, Pullback]:
        """The same contrast, and the map from its cotangent to the gradient by the noise."""
        seen = self.setup.unblurred(OBSERVED_DENSITY)
        fields, pullback = self.paint(noise, [seen], gradient=True)
        return fields[seen], lambda cotangent: pullback({seen: cotangent})

    def fields(self, noise: Field) -> tuple[Field, Field]:
        """The real-space contrast, and the flow dx/dln a [Mpc/h] with shape (3, planes, n, n)."""
        fields, _ = self.paint(noise, [DENSITY, VELOCITY], gradient=False)
        return fields[DENSITY], fields[VELOCITY]


class Gravity(Protocol):
    """A model of gravity. Make it a frozen dataclass, so that a run can store its settings."""

    def solver(self, setup: Setup, /) -> Solver | DensitySolver:
        """The solver for that set-up. This must be cheap: large arrays wait until they are used."""


def solver_of(gravity: Gravity, setup: Setup) -> Solver:
    """The gravity's solver. One that writes its own `vjp` is taken to be a `DensitySolver`."""
    solver = gravity.solver(setup)
    if isinstance(solver, Solver) and type(solver).vjp is Solver.vjp:
        return solver
    return _DensityOnly(setup, solver, type(gravity).__name__)


class _DensityOnly(Solver):
    """Paints what a `DensitySolver` has, and refuses the rest."""

    def __init__(self, setup: Setup, solver: DensitySolver, name: str) -> None:
        super().__init__(setup)
        self._solver, self._name = solver, name

    def paint(
        self, noise: Field, wanted: Sequence[Painted], gradient: bool
    ) -> tuple[Fields, FieldsPullback]:
        seen = self.setup.unblurred(OBSERVED_DENSITY)
        for field in wanted:
            require(
                field == seen or (not gradient and field in (DENSITY, VELOCITY)),
                f"{self._name} gravity cannot give {field}{' with a gradient' * gradient}. "
                "Its solver needs a `paint` method: see manticore.forward.Solver.",
            )
        fields: Fields = {}
        if any(field != seen for field in wanted):
            fields[DENSITY], fields[VELOCITY] = self._solver.fields(noise)
        if gradient:
            fields[seen], pullback = self._solver.vjp(noise)
        elif seen in wanted and seen not in fields:
            fields[seen] = self._solver.density(noise)
        return fields, lambda cotangents: pullback(cotangents[seen])

    def bytes_for(self, wanted: Sequence[Painted]) -> int:
        return self._solver.bytes
