"""The forward model that users call."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from manticore.arrays import Array, Field, namespace
from manticore.cosmology import Cosmology
from manticore.devices import get_device
from manticore.errors import InputError, require, require_choice, require_count
from manticore.forward.gravity.particles import ParticleSolver
from manticore.forward.light_cone import when_seen
from manticore.forward.painted import DENSITY, OBSERVED_DENSITY, VELOCITY, Painted, add_to
from manticore.forward.redshift_errors import RedshiftErrors
from manticore.forward.solver import Fields, FieldsPullback, Gravity, Pullback, Setup, solver_of
from manticore.fourier import Isotropic
from manticore.grid import Grid
from manticore.parallel import ALONE, Ranks
from manticore.randomness import white_noise

OPTIONS = (
    "particle_factor",
    "lattice",
    "assignment",
    "map_assignment",
    "rsd",
    "redshift_error",
    "scale_factor",
    "dtype",
)
"""The keyword arguments that change a model's results."""


class ForwardModel:
    """Maps unit white noise on `grid` to the density contrast at `scale_factor`, or today.

    particle_factor: particles along each side of a voxel.
    lattice: "centre" starts particles half a lattice cell off the nodes; "node" starts them on.
    assignment: "cic" or "tsc", for painting the output. Forces always use CIC.
    map_assignment: another assignment for `fields` alone, and so for the maps that a run saves.
    rsd: whether the density is in radial redshift space.
    redshift_error: σ_z/(1 + z). It blurs what is observed along the lines of sight, not `fields`.
    device: "cpu" or "cuda". Results are arrays on it: NumPy's or CuPy's. Inputs may be NumPy's too.
    memory: the bytes that a gradient may use to store its steps: by default half of the machine's,
        or most of what is free on the GPU. Steps that do not fit are recomputed.
    slabs: ranks that divide the box along x. Every array is then this rank's slab, of `shape`, and
        they must all make the same calls.
    """

    def __init__(
        self,
        grid: Grid,
        cosmology: Cosmology,
        gravity: Gravity,
        *,
        particle_factor: int = 1,
        lattice: str = "centre",
        assignment: str = "cic",
        map_assignment: str | None = None,
        rsd: bool = False,
        redshift_error: float = 0.0,
        device: str = "cpu",
        dtype: DTypeLike = "float32",
        scale_factor: float | None = None,
        memory: float | None = None,
        slabs: Ranks = ALONE,
    ) -> None:
        self.given_scale_factor = scale_factor
        scale_factor = 1.0 if scale_factor is None else scale_factor
        require_count("particle_factor", particle_factor)
        require_choice("lattice", lattice, ("centre", "node"))
        require_choice("assignment", assignment, ("cic", "tsc"))
        require_choice("map_assignment", map_assignment or assignment, ("cic", "tsc"))
        require_choice("dtype", np.dtype(dtype).name, ("float32", "float64"))
        require(
            1e-4 <= scale_factor <= 1, f"scale_factor must lie in [1e-4, 1], not {scale_factor}."
        )
        self.grid, self.cosmology, self.gravity = grid, cosmology, gravity
        self.particle_factor, self.lattice, self.assignment = particle_factor, lattice, assignment
        self.map_assignment = None if map_assignment == assignment else map_assignment
        self.rsd, self.device, self.scale_factor = bool(rsd), get_device(device), scale_factor
        self.dtype, self.redshift_error = np.dtype(np.dtype(dtype).name), float(redshift_error)
        self.slabs, self.planes, self.shape = slabs, slabs.planes(grid.n), slabs.shape(grid.n)
        self.field_bytes = math.prod(self.shape) * self.dtype.itemsize
        self._given_memory = memory
        self.memory = self.device.gradient_memory(self.field_bytes) if memory is None else memory
        self.device.require_memory(4 * self.field_bytes, f"A grid of {grid.n}³")
        self.setup = Setup(**{x.name: getattr(self, x.name) for x in dataclasses.fields(Setup)})
        self.release()

    def __call__(self, noise: ArrayLike) -> Field:
        """The density contrast that the survey sees, with shape (n, n, n)."""
        return self.evaluate(noise, [OBSERVED_DENSITY])[OBSERVED_DENSITY]

    def vjp(self, noise: ArrayLike) -> tuple[Field, Pullback]:
        """The same contrast δ, and `pullback(cotangent)`: the noise's gradient of Σ cotangent·δ.

        A pullback stays valid whatever the model does afterwards.
        """
        fields, pullback = self.paint(noise, [OBSERVED_DENSITY])
        return fields[OBSERVED_DENSITY], lambda cotangent: pullback({OBSERVED_DENSITY: cotangent})

    def paint(self, noise: ArrayLike, wanted: Iterable[Painted]) -> tuple[Fields, FieldsPullback]:
        """The `wanted` fields from one simulation, and their pullback. `Painted` lists the fields.

        `pullback(cotangents)` takes a cotangent for any of those fields, by the same keys and with
        the same shapes. In one adjoint pass, it gives the gradient by the noise of the sum of
        Σ cotangent·field. It stays valid whatever the model does afterwards.
        """
        return self._paint(noise, wanted, gradient=True)

    def evaluate(self, noise: ArrayLike, wanted: Iterable[Painted]) -> Fields:
        """The fields that `paint` gives, without the time and memory that a gradient needs."""
        return self._paint(noise, wanted, gradient=False)[0]

    def initial_density(self, noise: ArrayLike) -> Field:
        """The linear contrast δ_L of that white noise, scaled to a = 1, with shape (n, n, n)."""
        return self.setup.initial_density(self._checked(noise))

    def fields(self, noise: ArrayLike) -> dict[str, Field]:
        """The real-space `density` contrast, and `velocity` [km/s] with shape (3, n, n, n)."""
        fields = (self._of_maps or self).evaluate(noise, [DENSITY, VELOCITY])
        return {"density": fields[DENSITY], "velocity": fields[VELOCITY]}

    def particles(self, noise: ArrayLike) -> dict[str, Field]:
        """Each particle's `displacement` [Mpc/h] and `velocity` [km/s], shape (3, m, m, m).

        The lattice has m = n·particle_factor sites along each side. With a zoom, these are the
        whole box's coarse particles, and m = n.
        """
        if not isinstance(self._solver, ParticleSolver):
            raise InputError(f"{type(self.gravity).__name__} gravity has no particles.")
        displacement, flow = self._solver.particles(self._checked(noise))
        sites = np.arange(flow.shape[-1]) + 0.5 * (self.lattice == "centre")
        axis = (sites / len(sites) - 0.5) * self.grid.box
        return {"displacement": displacement, "velocity": flow * self._velocity_unit(axis)}

    def white_noise(self, rng: np.random.Generator) -> Array:
        """Random unit white noise on the host. It is the same field on any number of ranks."""
        return white_noise(rng, self.grid.shape, self.dtype, self.planes)

    @property
    def on_light_cone(self) -> bool:
        """Whether each place is shown at the epoch at which it is seen."""
        return bool(getattr(self.gravity, "light_cone", False))

    @property
    def bytes(self) -> int:
        """The memory that the observed density and its gradient need."""
        return self.bytes_for([OBSERVED_DENSITY])

    def bytes_for(self, wanted: Iterable[Painted]) -> int:
        """The memory that `paint` needs for those fields and their gradient."""
        painted = _in_order(map(self.setup.unblurred, wanted))
        return self._solver.bytes_for(painted) + (self._errors.bytes if self._errors else 0)

    @property
    def map_bytes(self) -> int:
        """The further memory that `fields` needs for a `map_assignment`."""
        return self._of_maps.bytes_for([DENSITY, VELOCITY]) if self._of_maps else 0

    def release(self) -> None:
        """Frees the working memory. It comes back when it is next needed."""
        self._solver = solver_of(self.gravity, self.setup)
        self._of_maps: ForwardModel | None = None
        if self.map_assignment:
            self._of_maps = self.replace(assignment=self.map_assignment, memory=0)
        self._errors = RedshiftErrors(self.setup) if self.redshift_error else None

    def replace(self, **changes: Any) -> ForwardModel:
        """A new model with some arguments changed."""
        place: dict[str, Any] = {
            "device": self.device.name,
            "memory": self._given_memory,
            "scale_factor": self.given_scale_factor,
            "slabs": self.slabs,
        }
        return ForwardModel(**self.describe() | place | changes)

    def describe(self) -> dict[str, Any]:
        """The arguments that decide the model's results, by name, as a run stores them."""
        names = ("grid", "cosmology", "gravity", *OPTIONS)
        return {name: getattr(self, name) for name in names} | {"dtype": self.dtype.name}

    @property
    def isotropic(self) -> Isotropic:
        """The Fourier filters and power sums for fields on this grid, device and slabs."""
        return self.setup.isotropic

    @property
    def amplitude(self) -> Array:
        """The filter √(P n³/L³) from white noise to the linear contrast, for each integer k²."""
        return self.setup.amplitude

    def _paint(
        self, noise: ArrayLike, wanted: Iterable[Painted], gradient: bool
    ) -> tuple[Fields, FieldsPullback]:
        sources = {field: self.setup.unblurred(field) for field in _in_order(wanted)}
        distinct = _in_order(sources.values())
        checked = self._checked(noise, distinct)
        if distinct:
            painted, adjoint = self._solver.paint(checked, distinct, gradient)

        def pullback(cotangents: Mapping[Painted, Field]) -> Field:
            summed: Fields = {}
            for field in _in_order(cotangents):
                require(field in sources, f"A cotangent is for {field}, which was not painted.")
                shape = (*field.components, *self.shape)
                part = self.device.as_field("The cotangent", cotangents[field], shape, self.dtype)
                add_to(summed, sources[field], self._in_km_s(field, self._blurred(field, part)))
            return (
                adjoint(summed) if summed else self.device.upload(np.zeros(self.shape, self.dtype))
            )

        fields: Fields = {}
        for field, source in sources.items():
            values = self._blurred(field, self._in_km_s(field, painted[source]))
            is_shared = any(values is other for other in fields.values())
            fields[field] = namespace(values).asarray(values, copy=True) if is_shared else values
        return fields, pullback

    def _blurred(self, field: Painted, values: Field) -> Field:
        return self._errors(values) if self._errors and field.space == "observed" else values

    def _in_km_s(self, field: Painted, values: Field) -> Field:
        return values * self._voxel_velocity_unit if field.components else values

    @cached_property
    def _voxel_velocity_unit(self) -> Field:
        return self._velocity_unit(self.grid.axis)

    def _velocity_unit(self, axis: Array) -> Field:
        """aH in km/s per Mpc/h, at the points with those coordinates from the box's centre."""

        def at(a: ArrayLike) -> Array:
            return np.asarray(100 * np.asarray(a) * self.cosmology.growth.expansion_rate(a))

        if not self.on_light_cone:
            return float(at(self.scale_factor))
        x, y, z = (np.add.outer(self.grid.centre, axis) ** 2).astype(self.dtype)
        distance = np.sqrt(x[self.slabs.planes(len(axis)), None, None] + y[:, None] + z)
        return self.device.upload(when_seen(at, distance, self.cosmology).astype(self.dtype))

    def _checked(self, noise: ArrayLike, wanted: Iterable[Painted] = ()) -> Field:
        self.device.require_memory(self.bytes_for(wanted), "This forward model")
        return self.device.as_field("The noise", noise, self.shape, self.dtype)


def _in_order(fields: Iterable[Painted]) -> list[Painted]:
    """A set's order differs between processes, but sums must repeat and ranks must keep in step."""
    distinct = set(fields)
    for field in distinct:
        if not isinstance(field, Painted):
            raise InputError(f"A field is named by a Painted, not by {field!r}.")
    return sorted(distinct, key=lambda field: (field.space, field.quantity))
