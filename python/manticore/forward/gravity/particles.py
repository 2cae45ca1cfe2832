"""The solver for every model that moves particles, over the compiled core."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.errors import require
from manticore.forward.light_cone import LightCone
from manticore.forward.mean_flow import MeanFlow
from manticore.forward.painted import OBSERVED_DENSITY, Painted, add_to
from manticore.forward.solver import Fields, FieldsPullback, Setup, Solver

if TYPE_CHECKING:
    from manticore.compiled.generic import Weight, _ParticleModel

MAX_MESH = 16_384
_FLOW_FIELDS = 16  # scalar arrays that a velocity and its adjoint need, beyond the momentum's
_POWER_OF_LENGTH = {"momentum": 1, "velocity": 1, "linear_density_laplacian": -2}
"""The core's unit of length is the voxel."""


@dataclass(frozen=True)
class Schedule:
    """The coefficients that move particles from their lattice sites to the final epoch.

    Each pair of numbers multiplies the first- and second-order Lagrangian displacements ψ₁ and ψ₂.
    A particle starts with the displacement x = `position`, and u = `move` is how far it drifts
    between two forces. Each row (keep, kick, c₁, c₂) of `steps` then does

        u ← keep·u + kick·A(x) + c₁ψ₁ + c₂ψ₂;   x ← x + u,   where ∇·A = −δ.

    At the end, dx/dln a = `velocity_per_move`·u + `velocity`.

    force_factor: the cells of the force mesh along each side of a voxel.
    light_cone: if given, there are no steps, and x and u come from its polynomials.
    zoom: the side of the central cube that has the full resolution, over the box's.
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
    """The sizes of a zoom, which has the full resolution in a central cube of the box alone.

    side: the cube's, in voxels. It is 0 if the whole box has the full resolution.
    outer_force_factor: the force cells along each side of a voxel outside the cube.
    """

    side: int
    outer_force_factor: int

    @classmethod
    def of(cls, setup: Setup, schedule: Schedule) -> Zoom:
        """The schedule's zoom in whole voxels, once the set-up is known to allow it."""
        n = setup.grid.n
        side = n - 2 * round(n * (1 - schedule.zoom) / 2)
        if side == n:
            return cls(0, schedule.force_factor)
        least = 2 * setup.device.core.ZOOM_MARGIN + 2
        require(side >= least, f"A zoom needs {least} voxels along its side, and this has {side}.")
        require(setup.lattice == "centre", 'A zoom needs lattice = "centre".')
        require(setup.slabs.size == 1, "A zoom has no slabs. Give each chain one rank.")
        return cls(side, max(schedule.force_factor // 2, 1))


class ParticleSolver(Solver):
    """Moves particles by a `Schedule` in the compiled core, and paints every kind of field.

    The core holds the record of one simulation. A pullback whose record has been replaced or used
    up runs its simulation again.
    """

    def __init__(self, setup: Setup, schedule: Schedule) -> None:
        super().__init__(setup)
        finest = setup.grid.n * max(setup.particle_factor, schedule.force_factor)
        require(finest <= MAX_MESH, f"A mesh of {finest}³ is past the limit of {MAX_MESH}³.")
        device = setup.device
        cone, zoom = schedule.light_cone, Zoom.of(setup, schedule)

        def compiled(taped_steps: int) -> _ParticleModel:
            settings = device.core.ModelSettings(
                n=setup.grid.n,
                centre=[x / setup.grid.spacing for x in setup.grid.centre],
                particle_factor=setup.particle_factor,
                force_factor=schedule.force_factor,
                centred_lattice=setup.lattice == "centre",
                tsc=setup.assignment == "tsc",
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

        seen = self._names([setup.unblurred(OBSERVED_DENSITY)])
        least = compiled(0).bytes(seen)
        per_step = max(compiled(1).bytes(seen) - least, 1)
        affordable = int(np.clip((setup.memory - least) / per_step, 0, len(schedule.steps)))
        self._core = compiled(min(setup.slabs.gather(affordable)))
        self._mean_flow = MeanFlow(setup.grid.n, setup.dtype, device, setup.slabs)
        self._lattice = setup.grid.n * (1 if zoom.side else setup.particle_factor)
        self._recorded_noise: Field | None = None
        self._lock = threading.RLock()

    def paint(
        self, noise: Field, wanted: Sequence[Painted], gradient: bool
    ) -> tuple[Fields, FieldsPullback]:
        """Any fields from one simulation, as `Solver.paint` describes."""
        if gradient:
            noise = namespace(noise).asarray(noise, copy=True)
        weighted = _weighted(wanted)
        fields, flow_pullbacks = self._simulate(noise, weighted, gradient), {}
        for field in wanted:
            if field.quantity == "velocity":
                parts = (fields[part] for part in _weighted([field]))
                fields[field], flow_pullbacks[field] = self._mean_flow(*parts)

        def pullback(cotangents: Mapping[Painted, Field]) -> Field:
            summed: Fields = {}
            for field, cotangent in cotangents.items():
                scaled = self._in_mpc(field, cotangent)
                shares = flow_pullbacks[field](scaled) if field in flow_pullbacks else [scaled]
                for part, share in zip(_weighted([field]), shares, strict=True):
                    add_to(summed, part, share)
            result, expose = self._empty(), self.setup.device.expose
            with self._lock:
                if self._recorded_noise is not noise or not self._core.can_pull_back:
                    self._simulate(noise, weighted, record=True)
                arrays = [expose(x) for x in summed.values()]
                self._core.pullback(self._names(summed), arrays, expose(result))
            return result

        return {field: self._in_mpc(field, fields[field]) for field in wanted}, pullback

    def bytes_for(self, wanted: Sequence[Painted]) -> int:
        """The core's memory, and that of each array and cotangent beyond the first field's."""
        weighted = _weighted(wanted)
        arrays = 4 * max(sum(math.prod(field.components) for field in weighted) - 1, 0)
        arrays += _FLOW_FIELDS * sum(field.quantity == "velocity" for field in wanted)
        return self._core.bytes(self._names(weighted)) + arrays * self.setup.field_bytes

    def particles(self, noise: Field) -> tuple[Field, Field]:
        """The displacements and dx/dln a [Mpc/h] of a lattice of m³, as (3, planes, m, m)."""
        setup = self.setup
        shape = (3, *setup.slabs.shape(self._lattice))
        displacement, flow = (setup.device.empty(shape, setup.dtype) for _ in range(2))
        with self._lock:
            self._core.particles(*map(setup.device.expose, (noise, displacement, flow)))
        return displacement * setup.grid.spacing, flow * setup.grid.spacing

    def _simulate(self, noise: Field, weighted: Sequence[Painted], record: bool) -> Fields:
        fields = {field: self._empty(*field.components) for field in weighted}
        expose = self.setup.device.expose
        with self._lock:
            self._recorded_noise = noise if record else None
            arrays = [expose(x) for x in fields.values()]
            self._core.paint(expose(noise), self._names(fields), arrays, record)
        return fields

    def _names(self, fields: Iterable[Painted]) -> list[tuple[Weight, bool]]:
        weights = self.setup.device.core.Weight
        return [(getattr(weights, x.quantity), x.space == "redshift") for x in fields]

    def _in_mpc(self, field: Painted, values: Field) -> Field:
        power = _POWER_OF_LENGTH.get(field.quantity)
        return values * float(self.setup.grid.spacing) ** power if power else values

    def _empty(self, *components: int) -> Field:
        return self.setup.device.empty((*components, *self.setup.shape), self.setup.dtype)


def _weighted(fields: Sequence[Painted]) -> list[Painted]:
    """What the core paints for those fields. A velocity needs the density and the momentum."""
    parts = []
    for field in fields:
        is_ratio = field.quantity == "velocity"
        parts += [Painted(x, field.space) for x in ("density", "momentum")] if is_ratio else [field]
    return list(dict.fromkeys(parts))
