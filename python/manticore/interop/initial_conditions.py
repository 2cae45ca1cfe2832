"""The start of a simulation, and the files that hand it to other codes.

monofonIC and MUSIC get white noise, with a config and the run's spectrum. SWIFT and Gadget-4 get
particles, with the parameter files that run them to today.
"""

from __future__ import annotations

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from jinja2 import StrictUndefined, Template
from scipy.io import FortranFile

from manticore.arrays import Array
from manticore.cosmology import Cosmology, spectra
from manticore.cosmology.cosmology import CRITICAL_DENSITY
from manticore.forward import LPT, ForwardModel
from manticore.forward.resolution import at_cell_centres
from manticore.grid import Grid
from manticore.hdf5 import create_hdf5

_TRANSFER_COLUMNS = 12  # after k, in a CAMB transfer file

_MASS_UNIT = 1e10  # M☉, or M☉/h
_KM = 1e5  # cm
_TYPES = 6
_SOFTENING = 1 / 25  # of the particles' spacing
_GADGET_BYTES = 500  # of memory for each particle, with room for the mesh and for imbalance
_GADGET_RANK = 2000  # MB


@dataclass(frozen=True)
class SimulationStart:
    """All that defines the initial conditions of one simulation.

    noise: white noise on `grid`, shape (n, n, n). There is one particle for each node.
    redshift, order: the starting redshift, and the order of the LPT that leads to it.
    seed: for any finer modes that another code adds.
    """

    noise: Array
    grid: Grid
    cosmology: Cosmology
    redshift: float
    order: int
    seed: int

    @property
    def scale_factor(self) -> float:
        """The scale factor at the start, 1/(1 + z)."""
        return 1 / (1 + self.redshift)

    @property
    def particle_mass(self) -> float:
        """The mass of each particle [M☉/h]."""
        return particle_mass(self.grid, self.cosmology)

    def particles(self) -> dict[str, Array]:
        """The particles at the start: their comoving `displacement` from the lattice [Mpc/h], and
        their peculiar `velocity` [km/s]. Each has shape (3, n, n, n)."""
        return starting_model(self.grid, self.cosmology, self.redshift, self.order).particles(
            self.noise
        )

    def write_config(self, path: Path, template: str, **more: Any) -> None:
        """Writes another code's settings for this start, from a Jinja `template` in this
        package."""
        source = (files(__package__) / f"{template}.jinja").read_text(encoding="utf-8")
        form = Template(source, undefined=StrictUndefined, keep_trailing_newline=True)
        path.write_text(form.render(start=self, cosmology=self.cosmology, **more), encoding="utf-8")


def particle_mass(lattice: Grid, cosmology: Cosmology) -> float:
    """The mass [M☉/h] of all matter in one cell of `lattice`, Ω_m ρ_crit spacing³."""
    return cosmology.omega_m * CRITICAL_DENSITY * lattice.spacing**3


def starting_model(grid: Grid, cosmology: Cosmology, redshift: float, order: int) -> ForwardModel:
    """The LPT model of that `order` which takes white noise on `grid` to the starting
    `redshift`."""
    return ForwardModel(grid, cosmology, LPT(order), scale_factor=1 / (1 + redshift))


def write_monofonic(folder: Path, start: SimulationStart) -> None:
    """Writes the white noise as noise.h5, with monofonic.conf and the run's transfer function."""
    with create_hdf5(folder / "noise.h5") as file:
        file["noise"] = start.noise
    _write_with_transfer(folder, "monofonic.conf", start)


def write_music(folder: Path, start: SimulationStart) -> None:
    """Writes the white noise as noise.bin, with music.conf and the run's transfer function.

    MUSIC's values lie at the centres of its cells, with x fastest.
    """
    noise, n = at_cell_centres(start.noise), start.grid.n
    with FortranFile(folder / "noise.bin", "w") as file:
        file.write_record(np.array([n, n, n, 0], np.int32))
        for z in range(n):
            file.write_record(np.ascontiguousarray(noise[:, :, z].T, np.float32))
    _write_with_transfer(folder, "music.conf", start, level=n.bit_length() - 1)


def _write_with_transfer(folder: Path, name: str, start: SimulationStart, **more: Any) -> None:
    cosmology = start.cosmology
    np.savetxt(
        folder / "transfer.txt",
        _transfer_table(cosmology),
        "%.9e",
        header="k [h/Mpc], and T(k) for each species",
    )
    start.write_config(folder / name, name, sigma8=spectra.sigma8(cosmology.linear_power), **more)


def _transfer_table(cosmology: Cosmology) -> Array:
    """A table of k and T(k) in CAMB's layout. Both codes take P = T² kⁿ, and scale it to σ₈. Every
    species follows the total matter."""
    table = cosmology.tabulated_power()
    transfer = np.sqrt(table.power / table.k**cosmology.n_s)
    return np.column_stack([table.k, *[transfer / transfer[0]] * _TRANSFER_COLUMNS])


def write_swift(folder: Path, start: SimulationStart) -> None:
    """Writes the particles as ics.hdf5, with SWIFT's parameters in swift.yml.

    The units are Mpc, 10¹⁰ M☉ and km/s, with no h. The velocities are peculiar ones.
    """
    h, count = start.cosmology.h, start.grid.size
    numerics = _numerics(start)
    length = numerics["length_unit"]
    with create_hdf5(folder / "ics.hdf5") as file:
        file.create_group("Header").attrs.update(
            _header(start, 1 / h)
            | {
                "BoxSize": np.full(3, start.grid.box / h),
                "NumPart_Total": _dark_matter(count % 2**32, np.uint32),
                "NumPart_Total_HighWord": _dark_matter(count >> 32, np.uint32),
                "Flag_Entropy_ICs": 0,
                "Dimension": 3,
                "Scale-factor": [start.scale_factor],
            }
        )
        file.create_group("Units").attrs.update(
            {
                "Unit length in cgs (U_L)": [length],
                "Unit mass in cgs (U_M)": [numerics["mass_unit"]],
                "Unit time in cgs (U_t)": [length / _KM],
                "Unit current in cgs (U_I)": [1.0],
                "Unit temperature in cgs (U_T)": [1.0],
            }
        )
        group = _write_particles(file, start, 1 / h, 1.0, np.uint64)
        group["Masses"] = np.full(count, start.particle_mass / h / _MASS_UNIT, np.float32)
    start.write_config(folder / "swift.yml", "swift.yml", **numerics)


def write_gadget(folder: Path, start: SimulationStart) -> None:
    """Writes the particles as ics.hdf5, with Gadget-4's param.txt and Config.sh.

    The units are Mpc/h, 10¹⁰ M☉/h and km/s. The velocities are peculiar ones over √a.
    """
    with create_hdf5(folder / "ics.hdf5") as file:
        file.create_group("Header").attrs.update(_header(start, 1.0))
        identifier = np.uint32 if start.grid.size < 2**32 else np.uint64
        _write_particles(file, start, 1.0, start.scale_factor**-0.5, identifier)
    needed = _GADGET_BYTES * start.grid.size / 1e6
    ranks, numerics = max(int(np.ceil(needed / _GADGET_RANK)), 2), _numerics(start)
    memory = {"ranks": ranks, "megabytes": 200 + int(needed / ranks)}
    start.write_config(folder / "param.txt", "gadget4-param.txt", **numerics, **memory)
    bits = np.iinfo(identifier).bits
    start.write_config(folder / "Config.sh", "gadget4-config.sh", **numerics, identifier_bits=bits)


def _numerics(start: SimulationStart) -> dict[str, float]:
    """The units in cgs, the softening in Mpc/h, and the cells along the long-range force's mesh."""
    from astropy import units

    return {
        "length_unit": units.Mpc.to("cm"),
        "mass_unit": _MASS_UNIT * units.solMass.to("g"),
        "softening": _SOFTENING * start.grid.spacing,
        "mesh": 32 * -(-start.grid.n // 32),
    }


def _header(start: SimulationStart, per_h: float) -> dict[str, Any]:
    counts, cosmology = _dark_matter(start.grid.size, np.uint64), start.cosmology
    return {
        "BoxSize": start.grid.box * per_h,
        "NumPart_ThisFile": counts,
        "NumPart_Total": counts,
        "MassTable": _dark_matter(start.particle_mass * per_h / _MASS_UNIT, np.float64),
        "Time": start.scale_factor,
        "Redshift": float(start.redshift),
        "NumFilesPerSnapshot": np.int32(1),
        "Omega0": cosmology.omega_m,
        "OmegaBaryon": cosmology.omega_b,
        "OmegaLambda": 1 - cosmology.omega_m,
        "HubbleParam": cosmology.h,
    }


def _dark_matter(value: float, dtype: type) -> Any:
    values: Any = np.zeros(_TYPES, dtype)
    values[1] = value
    return values


def _write_particles(
    file: h5py.File,
    start: SimulationStart,
    per_length: float,
    per_velocity: float,
    identifier: type,
) -> h5py.Group:
    """Writes one plane of the lattice at a time. A particle's ID is 1 + its site, in C order."""
    grid, particles, group = start.grid, start.particles(), file.create_group("PartType1")
    coordinates = group.create_dataset("Coordinates", (grid.size, 3), np.float64)
    velocities = group.create_dataset("Velocities", (grid.size, 3), np.float32)
    identifiers = group.create_dataset("ParticleIDs", (grid.size,), identifier)
    sites = (np.indices((1, grid.n, grid.n)).reshape(3, -1).T + 0.5) * grid.spacing
    box = grid.box * per_length
    for x in range(grid.n):
        rows = slice(x * grid.n**2, (x + 1) * grid.n**2)
        displacement, velocity = (
            particles[name][:, x].reshape(3, -1).T for name in ("displacement", "velocity")
        )
        wrapped = (sites + np.array([x * grid.spacing, 0, 0]) + displacement) * per_length % box
        coordinates[rows] = np.where(wrapped < box, wrapped, 0)  # the remainder of −1e-20 is `box`
        velocities[rows] = velocity * per_velocity
        identifiers[rows] = np.arange(rows.start + 1, rows.stop + 1)
    return group
