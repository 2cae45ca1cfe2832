"""Particle initial conditions for SWIFT and Gadget-4, with the files that run them to today."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from manticore.hdf5 import create_hdf5
from manticore.interop.start import Start

_MASS_UNIT = 1e10  # M☉, or M☉/h
_KM = 1e5  # cm
_TYPES = 6
_SOFTENING = 1 / 25  # of the particles' spacing
_GADGET_BYTES = 500  # of memory for each particle, with room for the mesh and for imbalance
_GADGET_RANK = 2000  # MB


def write_swift(folder: Path, start: Start) -> None:
    """In Mpc, 10¹⁰ M☉ and km/s, with no h, and with peculiar velocities."""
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


def write_gadget(folder: Path, start: Start) -> None:
    """In Mpc/h, 10¹⁰ M☉/h and km/s, with peculiar velocities over √a."""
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


def _numerics(start: Start) -> dict[str, float]:
    """The units in cgs, the softening in Mpc/h, and the cells along the long-range force's mesh."""
    from astropy import units

    return {
        "length_unit": units.Mpc.to("cm"),
        "mass_unit": _MASS_UNIT * units.solMass.to("g"),
        "softening": _SOFTENING * start.grid.spacing,
        "mesh": 32 * -(-start.grid.n // 32),
    }


def _header(start: Start, per_h: float) -> dict[str, Any]:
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
    file: h5py.File, start: Start, per_length: float, per_velocity: float, identifier: type
) -> h5py.Group:
    """One plane of the lattice at a time. A particle's ID is 1 + its lattice site, in C order."""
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
