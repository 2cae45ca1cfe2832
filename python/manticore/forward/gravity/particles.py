"""The solver for every model that moves particles, over the compiled core."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.errors import require
from manticore.forward.light_cone import LightCone
from manticore.forward.solver import Pullback, Setup
from manticore.parallel import ALONE, Ranks

if TYPE_CHECKING:
    from manticore.compiled.generic import _ParticleModel

MAX_MESH = 16_384
_EMPTY = 1e-3
"""The density, in units of the mean, below which a voxel takes its surroundings' velocity."""


@dataclass(frozen=True)
class Schedule:
    """Each pair multiplies the Lagrangian displacements ψ₁ and ψ₂.

    Particles start with displacement x = `position` and u = `move`. A row (keep, kick, c₁, c₂) of
    `steps` then does

        u ← keep·u + kick·A(x) + c₁ψ₁ + c₂ψ₂;   x ← x + u,   where ∇·A = −δ.

    At the end, dx/dln a = `velocity_per_move`·u + `velocity`.

    With a `light_cone`, there are no steps, and x and u come from its polynomials.
    """

    position: Array
    move: Array
    steps: Array
    velocity_per_move: float
    velocity: Array
    force_factor: int = 1
    light_cone: LightCone | None = None
    zoom: float = 1.0


class Zoom(NamedTuple):
    """`side` is in voxels, and is 0 if the whole box has the full resolution."""

    side: int
    outer_force_factor: int

    @classmethod
    def of(cls, setup: Setup, schedule: Schedule) -> Zoom:
        n = setup.grid.n
        side = n - 2 * round(n * (1 - schedule.zoom) / 2)
        if side == n:
            return cls(0, schedule.force_factor)
        least = 2 * setup.device.core.ZOOM_MARGIN + 2
        require(side >= least, f"A zoom needs {least} voxels along its side, and this has {side}.")
        require(setup.lattice == "centre", 'A zoom needs lattice = "centre".')
        require(setup.slabs.size == 1, "A zoom has no slabs. Give each chain one rank.")
        return cls(side, max(schedule.force_factor // 2, 1))


class ParticleSolver:
    def __init__(self, setup: Setup, schedule: Schedule) -> None:
        finest = setup.grid.n * max(setup.particle_factor, schedule.force_factor)
        require(finest <= MAX_MESH, f"A mesh of {finest}³ is past the limit of {MAX_MESH}³.")
        device = self._device = setup.device
        cone, zoom = schedule.light_cone, Zoom.of(setup, schedule)

        def compiled(taped_steps: int) -> _ParticleModel:
            settings = device.core.ModelSettings(
                n=setup.grid.n,
                centre=[x / setup.grid.spacing for x in setup.grid.centre],
                particle_factor=setup.particle_factor,
                force_factor=schedule.force_factor,
                centred_lattice=setup.lattice == "centre",
                tsc=setup.assignment == "tsc",
                redshift_space=setup.rsd,
                taped_steps=taped_steps,
                amplitude=setup.amplitude,
                position=schedule.position.tolist(),
                move=schedule.move.tolist(),
                steps=schedule.steps.tolist(),
                velocity_per_move=schedule.velocity_per_move,
                velocity=schedule.velocity.tolist(),
                light_cone=cone.terms.tolist() if cone else [],
                light_cone_reach=cone.reach / setup.grid.spacing if cone else 0.0,
                zoom_side=zoom.side,
                outer_force_factor=zoom.outer_force_factor,
            )
            built: _ParticleModel = device.compiled("ParticleModel", setup.dtype)(
                setup.slabs, settings
            )
            return built

        least = compiled(0).bytes
        per_step = max(compiled(1).bytes - least, 1)
        affordable = int(np.clip((setup.memory - least) / per_step, 0, len(schedule.steps)))
        self._core = compiled(min(setup.slabs.gather(affordable)))
        self._grid, self._dtype, self._slabs = setup.grid, setup.dtype, setup.slabs
        self._lattice = setup.grid.n * (1 if zoom.side else setup.particle_factor)
        self._recorded_noise: Field | None = None
        self._lock = threading.RLock()

    @property
    def bytes(self) -> int:
        return self._core.bytes

    def density(self, noise: Field) -> Field:
        return self._density(noise, record=False)

    def vjp(self, noise: Field) -> tuple[Field, Pullback]:
        noise = namespace(noise).asarray(noise, copy=True)

        def pullback(cotangent: Field) -> Field:
            gradient = self._empty()
            with self._lock:
                if self._recorded_noise is not noise or not self._core.can_pull_back:
                    self._density(noise, record=True)
                self._core.pullback(*map(self._device.expose, (cotangent, gradient)))
            return gradient

        return self._density(noise, record=True), pullback

    def fields(self, noise: Field) -> tuple[Field, Field]:
        contrast, momentum = self._empty(), self._empty(3)
        with self._lock:
            self._core.real_space_fields(*map(self._device.expose, (noise, contrast, momentum)))
        return contrast, mean_flow(contrast, momentum, self._slabs) * self._grid.spacing

    def particles(self, noise: Field) -> tuple[Field, Field]:
        """Displacements and dx/dln a [Mpc/h], each of shape (3, lattice)."""
        shape = (3, *self._slabs.shape(self._lattice))
        displacement, flow = (self._device.empty(shape, self._dtype) for _ in range(2))
        with self._lock:
            self._core.particles(*map(self._device.expose, (noise, displacement, flow)))
        return displacement * self._grid.spacing, flow * self._grid.spacing

    def _density(self, noise: Field, record: bool) -> Field:
        contrast = self._empty()
        with self._lock:
            self._recorded_noise = noise if record else None
            self._core.density(self._device.expose(noise), self._device.expose(contrast), record)
        return contrast

    def _empty(self, *components: int) -> Field:
        return self._device.empty((*components, *self._slabs.shape(self._grid.n)), self._dtype)


def mean_flow(contrast: Field, momentum: Field, slabs: Ranks = ALONE) -> Field:
    """The mass-weighted mean in each voxel."""
    moved, mass = (slabs.periodic(_with_surroundings, x, 2) for x in (momentum, abs(1 + contrast)))
    return moved / (mass + _EMPTY**3)


def _with_surroundings(field: Field) -> Field:
    """Adds a trace of the field smoothed over two voxels on each side."""
    xp, smooth = namespace(field), field
    for axis in (-3, -2, -1) * 2:
        smooth = 0.5 * smooth + 0.25 * (
            xp.roll(smooth, 1, axis=axis) + xp.roll(smooth, -1, axis=axis)
        )
    return field + _EMPTY * smooth
