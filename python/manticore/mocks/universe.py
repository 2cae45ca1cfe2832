"""The matter and the haloes of a mock: an N-body simulation of a box around the inferred one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from manticore.analysis.clusters.haloes import Haloes, find_haloes
from manticore.analysis.smoothing import smoothed
from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.errors import require, require_count
from manticore.forward import ForwardModel, Linear
from manticore.forward.gravity.nbody import NBody, Painting
from manticore.forward.resolution import at_resolution
from manticore.grid import Grid
from manticore.interop.formats import InitialConditions
from manticore.interop.initial_conditions import SimulationStart, particle_mass
from manticore.machine import require_memory
from manticore.randomness import stream, white_noise
from manticore.resimulation.box import positions_of
from manticore.terms.term import Progress

PARENT_FACTOR = 1.25
DEFAULT_SPACING, COARSEST_SPACING = 1.4, 4.0  # of the particles [Mpc/h]
FLOW_SMOOTHING = 2.0
"""The deviation [Mpc/h] of the Gaussian under which the matter's mean velocity is its flow."""

_FIELD_SPACING = 2.5  # Mpc/h, at most, unless the particles are farther apart
_BYTES_PER_PARTICLE = 130  # while haloes are found and filled
_ADVICE = "Lower mock.particle_factor or mock.parent_factor, or use a smaller box."


@dataclass(frozen=True)
class Universe:
    """A periodic box today. Positions [Mpc/h] are from its centre, along the ICRS axes.

    parent, noise: the box in voxels of the inferred grid's size, and the white noise on those.
    lattice: the box with one cell for each particle.
    positions, velocities [km/s]: the particles', with shape (particles, 3).
    matter: the `density` contrast and `velocity` on a fine grid, painted by TSC.
    """

    cosmology: Cosmology
    parent: Grid
    noise: Array
    lattice: Grid
    positions: Array
    velocities: Array
    matter: dict[str, Array]

    @property
    def box(self) -> float:
        """The side of the box [Mpc/h]."""
        return self.parent.box

    @property
    def particle_mass(self) -> float:
        """The mass of each particle [M☉/h]."""
        return particle_mass(self.lattice, self.cosmology)

    @property
    def matter_grid(self) -> Grid:
        """The grid of `matter`."""
        return Grid(len(self.matter["density"]), self.box)

    @cached_property
    def haloes(self) -> Haloes:
        """The haloes among the particles, heaviest first."""
        return find_haloes(self.positions.T, self.velocities.T, self.box, self.particle_mass)

    def flow(self) -> Array:
        """The mass-weighted mean velocity [km/s] under a Gaussian of `FLOW_SMOOTHING`, with shape
        (3, ...) on `matter_grid`. That width includes the painting's, and that of reading the
        result by trilinear interpolation."""
        grid, mass = self.matter_grid, 1 + self.matter["density"]
        width = max(FLOW_SMOOTHING**2 - grid.spacing**2 * (1 / 4 + 1 / 6), 0) ** 0.5
        momentum = np.array([smoothed(mass * v, grid, width) for v in self.matter["velocity"]])
        return np.asarray(momentum / np.maximum(smoothed(mass, grid, width), 1e-3))

    def fields(self, n: int) -> dict[str, Array]:
        """The four fields of a sample, in the central n³ voxels of `parent`.

        The `density` contrast and the mass-weighted `velocity` are means over each voxel. A voxel
        with no particle has a velocity of 0.
        """
        grid = self.parent
        cells = (np.floor(grid.in_cells(self.positions) + 0.5).astype(np.intp) % grid.n).T
        voxels = np.ravel_multi_index(tuple(cells), grid.shape)
        counts, *momentum = (
            np.bincount(voxels, weights, grid.size).reshape(grid.shape)
            for weights in (None, *self.velocities.T)
        )
        linear = ForwardModel(grid, self.cosmology, Linear())
        whole = {
            "noise": self.noise,
            "initial_density": linear.initial_density(self.noise),
            "density": counts / counts.mean() - 1,
            "velocity": np.array(momentum) / np.maximum(counts, 1),
        }
        inner = slice((grid.n - n) // 2, (grid.n + n) // 2)
        return {name: x[..., inner, inner, inner].astype(np.float32) for name, x in whole.items()}


def parent_grid(grid: Grid, factor: float) -> Grid:
    """`grid` with whole voxels added on every side, until it is about `factor` times as wide."""
    require(1 <= factor <= 8, f"parent_factor must be from 1 to 8, not {factor}.")
    n = grid.n + 2 * round(grid.n * (factor - 1) / 2)
    return Grid(n, n * grid.spacing)


def simulate(
    grid: Grid,
    cosmology: Cosmology,
    seed: int,
    parent_factor: float = PARENT_FACTOR,
    particle_factor: int | None = None,
    device: str = "cpu",
    progress: Progress = lambda done, total: None,
) -> Universe:
    """Simulates a box that shares its centre with `grid`, and is `parent_factor` times as wide.

    particle_factor: particles along each side of a voxel. By default, there are enough to lie
        within 1.4 Mpc/h of each other. The modes that the voxels hold do not depend on it.
    """
    if particle_factor is None:
        particle_factor = int(np.ceil(grid.spacing / DEFAULT_SPACING))
    require_count("particle_factor", particle_factor)
    parent = parent_grid(grid, parent_factor)
    lattice = Grid(parent.n * particle_factor, parent.box)
    require(
        lattice.spacing <= COARSEST_SPACING,
        f"Particles {lattice.spacing:.3g} Mpc/h apart resolve too few haloes; the limit is "
        f"{COARSEST_SPACING:g} Mpc/h. Raise mock.particle_factor.",
    )
    job = f"A halo mock of {lattice.n}³ particles"
    require_memory(_BYTES_PER_PARTICLE * lattice.size, job, advice=_ADVICE)
    redshift, order = InitialConditions.redshift, InitialConditions.order
    simulation = NBody(lattice, cosmology, 1 / (1 + redshift), device=device)
    simulation.device.require_memory(simulation.bytes, job, _ADVICE)

    noise = white_noise(stream(seed, "halo mock"), parent.shape)
    fine = at_resolution(noise, lattice.n, stream(seed, "halo mock's small scales"))
    simulation.start(SimulationStart(fine, lattice, cosmology, redshift, order, seed).particles())
    while simulation.done < simulation.steps:
        progress(simulation.done, simulation.steps)
        simulation.advance()
    particles = simulation.particles()
    del simulation, fine

    cells = min(lattice.n, int(np.ceil(parent.box / _FIELD_SPACING)))
    matter = Painting(particles, lattice, device).fields(cells)
    positions, velocities = positions_of(particles, lattice), particles["velocity"]
    return Universe(
        cosmology,
        parent,
        noise,
        lattice,
        positions.reshape(3, -1).T,
        velocities.reshape(3, -1).T,
        matter,
    )
