"""Gravity that resolves haloes: a particle mesh, and a short-range force between pairs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from manticore.arrays import Array
from manticore.cosmology import Cosmology, Growth
from manticore.devices import Device, get_device
from manticore.errors import require, require_count
from manticore.forward.gravity.integrators import BullFrog
from manticore.forward.gravity.particles import MAX_MESH
from manticore.forward.mean_flow import MeanFlow
from manticore.grid import Grid
from manticore.parallel import ALONE

if TYPE_CHECKING:
    from manticore.compiled.generic import _NBody

Particles = Mapping[str, Array]
"""A centred lattice's `displacement` [Mpc/h] and peculiar `velocity` [km/s], each (3, n, n, n)."""

SOFTENING = 0.1


class _EvenInTime(BullFrog):
    """Steps even in a^(3/2). Those even in growth would end too long for the orbits in haloes."""

    def edges(self, growth: Growth, a_end: float) -> Array:
        """The growth factor D₁ at the ends of the steps."""
        times = np.linspace(self.a_start**1.5, a_end**1.5, self.steps + 1)
        return np.asarray(growth.factors(times ** (2 / 3))[0])


def default_steps(grid: Grid, softening: float = SOFTENING) -> int:
    """The number of steps that resolves orbits down to the `softening` [lattice spacings].

    In a halo's cusp, an orbit's period goes as the square root of its radius.
    """
    return max(round(26.25 / (softening * grid.spacing) ** 0.5), 20)


class NBody:
    """Evolves one particle for each node of `grid`, from `a_start` to today. It has no gradient.

    softening: in lattice spacings. Within it, a particle pulls like a uniform ball.
    done: how many of the `steps` have been made.
    """

    def __init__(
        self,
        grid: Grid,
        cosmology: Cosmology,
        a_start: float,
        *,
        steps: int | None = None,
        softening: float = SOFTENING,
        device: str = "cpu",
        dtype: DTypeLike = "float32",
    ) -> None:
        require(0.01 <= softening <= 0.75, f"softening must be from 0.01 to 0.75, not {softening}.")
        require_count("The resolution", grid.n, minimum=4)
        require(grid.n <= MAX_MESH // 2, f"The resolution can be at most {MAX_MESH // 2}.")
        self.steps = default_steps(grid, softening) if steps is None else steps
        self.grid, self.device, self.dtype = grid, get_device(device), np.dtype(dtype)
        self.done = 0
        self._growth, self._a_start = cosmology.growth, a_start
        self._schedule = _EvenInTime(self.steps, 2, a_start).schedule(self._growth, 1.0)
        self._core: _NBody = self.device.compiled("NBody", dtype)(ALONE, grid.n, softening)

    @property
    def bytes(self) -> int:
        """The memory that it needs on its device, with the copy that `state` makes."""
        return self._core.bytes + 6 * self.dtype.itemsize * self.grid.size

    def evolve(self, particles: Particles) -> Particles:
        """Takes the particles at `a_start` through every step, and gives today's."""
        self.start(particles)
        while self.done < self.steps:
            self.advance()
        return self.particles()

    def start(self, particles: Particles) -> None:
        """Loads the particles at `a_start`, and drifts them to the first force."""
        a = self._a_start
        per_velocity = 100 * a * self._growth.expansion_rate(a) * self._growth.rates(a)[0]
        move = particles["velocity"] * float(self._schedule.move[0] / per_velocity)
        state = {"displacement": particles["displacement"] + move / 2, "move": move}
        self.restore({name: x / self.grid.spacing for name, x in state.items()}, 0)

    def advance(self) -> None:
        """Makes the next step: one kick by the mesh's and the pairs' forces, and one drift."""
        keep, kick = self._schedule.steps[self.done, :2]
        self._core.step(keep, kick)
        self.done += 1

    def state(self) -> dict[str, Array]:
        """All that `restore` needs to carry on bit for bit.

        That is each particle's `displacement` and latest drift, `move`, in lattice spacings. Both
        are on the host, with shape (3, n, n, n).
        """
        arrays = [self.device.empty((3, *self.grid.shape), self.dtype) for _ in range(2)]
        self._core.store(*map(self.device.expose, arrays))
        return dict(zip(("displacement", "move"), map(self.device.to_host, arrays), strict=True))

    def restore(self, state: Mapping[str, Array], done: int) -> None:
        """Loads a `state` that was taken after `done` steps."""
        self.device.require_memory(self.bytes, "This simulation", "Use fewer particles.")
        _load(self._core, self.device, self.grid, self.dtype, state["displacement"], state["move"])
        self.done = done

    def particles(self) -> Particles:
        """Today's `displacement` [Mpc/h] and `velocity` [km/s], once every step has been made."""
        require(self.done == self.steps, "The simulation has not reached today.")
        displacement, velocity = self.state().values()
        displacement *= self.grid.spacing
        velocity *= float(100 * self.grid.spacing * self._schedule.velocity_per_move)
        return {"displacement": displacement, "velocity": velocity}


class Painting:
    """The fields of the particles of a `lattice`, by TSC, on grids of any size in the same box."""

    def __init__(self, particles: Particles, lattice: Grid, device: str = "cpu") -> None:
        self._device = get_device(device)
        self._core: _NBody = self._device.compiled("NBody", np.float32)(ALONE, lattice.n, SOFTENING)
        in_spacings = particles["displacement"] / lattice.spacing
        _load(self._core, self._device, lattice, np.float32, in_spacings, particles["velocity"])

    def density(self, n: int) -> Array:
        """The density contrast on n³ nodes, on the host."""
        contrast = self._device.empty((n, n, n), np.float32)
        self._core.paint(n, self._device.expose(contrast), None)
        return self._device.to_host(contrast)

    def fields(self, n: int) -> dict[str, Array]:
        """The `density` contrast on n³ nodes, and the mass-weighted `velocity` [km/s] there."""
        device = self._device
        contrast, momentum = (device.empty((*more, n, n, n), np.float32) for more in ((), (3,)))
        self._core.paint(n, device.expose(contrast), device.expose(momentum))
        velocity, _ = MeanFlow(n, np.float32, device)(contrast, momentum)
        fields = {"density": contrast, "velocity": velocity}
        return {name: device.to_host(field) for name, field in fields.items()}


def _load(core: _NBody, device: Device, grid: Grid, dtype: DTypeLike, *arrays: Array) -> None:
    fields = [device.as_field("A particle array", x, (3, *grid.shape), dtype) for x in arrays]
    core.load(*map(device.expose, fields))
