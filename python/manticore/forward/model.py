"""The forward model that users call."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from manticore.arrays import Array, Field
from manticore.cosmology import Cosmology
from manticore.devices import get_device
from manticore.errors import InputError, require, require_choice, require_count
from manticore.forward.gravity.particles import ParticleSolver
from manticore.forward.light_cone import when_seen
from manticore.forward.redshift_errors import RedshiftErrors
from manticore.forward.solver import Gravity, Pullback, Solver
from manticore.fourier import Isotropic, wavenumbers
from manticore.grid import Grid
from manticore.parallel import ALONE, Ranks
from manticore.randomness import white_noise

OPTIONS = (
    "particle_factor",
    "lattice",
    "assignment",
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
    rsd: whether the density is in radial redshift space.
    redshift_error: σ_z/(1 + z). It blurs the density along the lines of sight, but not `fields`.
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
        require_choice("dtype", np.dtype(dtype).name, ("float32", "float64"))
        require(
            1e-4 <= scale_factor <= 1, f"scale_factor must lie in [1e-4, 1], not {scale_factor}."
        )
        self.grid, self.cosmology, self.gravity = grid, cosmology, gravity
        self.particle_factor, self.lattice, self.assignment = particle_factor, lattice, assignment
        self.rsd, self.device, self.scale_factor = bool(rsd), get_device(device), scale_factor
        self.dtype, self.redshift_error = np.dtype(np.dtype(dtype).name), float(redshift_error)
        self.slabs, self.planes, self.shape = slabs, slabs.planes(grid.n), slabs.shape(grid.n)
        self.field_bytes = math.prod(self.shape) * self.dtype.itemsize
        self._given_memory = memory
        self.memory = self.device.gradient_memory(self.field_bytes) if memory is None else memory
        self.device.require_memory(4 * self.field_bytes, f"A grid of {grid.n}³")
        self.release()

    def __call__(self, noise: ArrayLike) -> Field:
        """The density contrast, shape (n, n, n)."""
        return self._blurred(self._solver.density(self._checked(noise)))

    def vjp(self, noise: ArrayLike) -> tuple[Field, Pullback]:
        """The contrast, and `pullback(cotangent)`: the gradient of Σ cotangent·δ by the noise.

        A pullback stays valid whatever the model does afterwards.
        """
        density, pullback = self._solver.vjp(self._checked(noise))
        return self._blurred(density), lambda cotangent: pullback(
            self._blurred(self._checked(cotangent, "The cotangent"))
        )

    def initial_density(self, noise: ArrayLike) -> Field:
        """The linear contrast, scaled to a = 1."""
        return self.isotropic.filter(self._checked(noise), self.amplitude)

    def fields(self, noise: ArrayLike) -> dict[str, Field]:
        """The real-space `density` contrast, and `velocity` [km/s] with shape (3, n, n, n)."""
        density, flow = self._solver.fields(self._checked(noise))
        return {"density": density, "velocity": flow * self._velocity_unit(self.grid.axis)}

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
        """A random input, on the host. It is the same field on any number of ranks."""
        return white_noise(rng, self.grid.shape, self.dtype, self.planes)

    @property
    def on_light_cone(self) -> bool:
        """Whether each place is shown at the epoch at which it is seen."""
        return bool(getattr(self.gravity, "light_cone", False))

    @property
    def bytes(self) -> int:
        """The memory that a value and gradient needs."""
        return self._solver.bytes + (self._errors.bytes if self._errors else 0)

    def release(self) -> None:
        """Frees the working memory. It comes back when it is next needed."""
        self._solver: Solver = self.gravity.solver(self)
        self._errors = RedshiftErrors(self) if self.redshift_error else None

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
        names = ("grid", "cosmology", "gravity", *OPTIONS)
        return {name: getattr(self, name) for name in names} | {"dtype": self.dtype.name}

    @cached_property
    def isotropic(self) -> Isotropic:
        return Isotropic(self.grid.n, self.dtype, self.device, slabs=self.slabs)

    @cached_property
    def amplitude(self) -> Array:
        """√(P n³/L³), as a table for `isotropic`."""
        power = self.cosmology.linear_power(wavenumbers(self.grid.n) * self.grid.fundamental)
        return np.asarray(np.sqrt(power / self.grid.spacing**3))

    def _blurred(self, field: Field) -> Field:
        return self._errors(field) if self._errors else field

    def _velocity_unit(self, axis: Array) -> Field:
        """aH in km/s per Mpc/h, at the points with those coordinates from the box's centre."""

        def at(a: ArrayLike) -> Array:
            return np.asarray(100 * np.asarray(a) * self.cosmology.growth.expansion_rate(a))

        if not self.on_light_cone:
            return float(at(self.scale_factor))
        x, y, z = (np.add.outer(self.grid.centre, axis) ** 2).astype(self.dtype)
        distance = np.sqrt(x[self.slabs.planes(len(axis)), None, None] + y[:, None] + z)
        return self.device.upload(when_seen(at, distance, self.cosmology).astype(self.dtype))

    def _checked(self, field: ArrayLike, name: str = "The noise") -> Field:
        self.device.require_memory(self.bytes, "This forward model")
        return self.device.as_field(name, field, self.shape, self.dtype)
