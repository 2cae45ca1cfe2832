"""Reading what SWIFT leaves today: SOAP's halo catalogues, and snapshots of the dark matter.

The simulation began from `export`, so the observer is at the centre of its box.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from manticore.analysis.clusters.haloes import Haloes, nearest_image
from manticore.arrays import Array
from manticore.errors import InputError, require, require_file
from manticore.forward.gravity.nbody import Particles
from manticore.grid import Grid
from manticore.hdf5 import open_hdf5
from manticore.machine import require_memory

_TO_CGS = "Conversion factor to physical CGS (including cosmological corrections)"
_LATEST = 0.005  # the largest redshift that counts as today
_ROWS = 2**22


def read_soap(path: str | Path) -> Haloes:
    """The central haloes of a SOAP catalogue at redshift 0, heaviest first, in our units.

    If the catalogue has no `SO/500_crit`, every M500c is 0.
    """
    with _opened(Path(path), "a SOAP catalogue") as file:
        h, box = _hubble_and_box(file)
        m200c = h * _values(file, "SO/200_crit/TotalMass", "solMass")
        has_500 = "SO/500_crit/TotalMass" in file
        m500c = h * _values(file, "SO/500_crit/TotalMass", "solMass") if has_500 else 0 * m200c
        centre = "InputHalos/HaloCentre"
        position = _values(file, centre if centre in file else "SO/200_crit/CentreOfMass", "Mpc")
        velocity = _values(file, "SO/200_crit/CentreOfMassVelocity", "km/s")
    haloes = Haloes(box, nearest_image(h * position - box / 2, box), velocity, m200c, m500c)
    return haloes[m200c > 0].heaviest_first()  # SOAP gives satellites no mass


def read_snapshot(path: str | Path) -> tuple[Particles, Grid]:
    """The particles of a SWIFT snapshot at redshift 0, and the lattice on which they began.

    Their `displacement` [Mpc/h] and `velocity` [km/s] have shape (3, n, n, n). The IDs must count
    through the lattice's sites in C order, as those of `export` do.
    """
    with _opened(Path(path), "a SWIFT snapshot") as file:
        h, box = _hubble_and_box(file)
        others = [name for name in file if name.startswith("PartType") and name != "PartType1"]
        count = len(_dataset(file, "PartType1/ParticleIDs"))
        n = round(count ** (1 / 3))
        require(
            n**3 == count and not any(len(file[name].get("ParticleIDs", ())) for name in others),
            "it must hold a whole cubic lattice of dark matter, and nothing else.",
        )
        require_memory(100 * count, "This snapshot", advice="Import the catalogue alone.")
        lattice, sites = Grid(n, box), np.empty(count, np.int64)
        sites[np.argsort(file["PartType1/ParticleIDs"][...])] = np.arange(count)
        displacement, velocity = np.empty((2, 3, count), np.float32)
        for rows in (slice(start, start + _ROWS) for start in range(0, count, _ROWS)):
            start = lattice.positions(sites[rows]) + (lattice.spacing + box) / 2
            position = h * _values(file, "PartType1/Coordinates", "Mpc", rows)
            displacement[:, sites[rows]] = nearest_image(position - start, box).T
            velocity[:, sites[rows]] = _values(file, "PartType1/Velocities", "km/s", rows).T
    shape = (3, *lattice.shape)
    particles = {"displacement": displacement.reshape(shape), "velocity": velocity.reshape(shape)}
    return particles, lattice


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[h5py.File]:
    require_file(path)
    try:
        with open_hdf5(path) as file:
            yield file
    except (InputError, OSError, KeyError) as error:
        raise InputError(f"{path} cannot be read as {kind}: {error}") from None


def _hubble_and_box(file: h5py.File) -> tuple[float, float]:
    """h, and the side in Mpc/h."""
    from astropy import units

    redshift = np.ravel(file["Header"].attrs["Redshift"])[0]
    require(abs(redshift) <= _LATEST, f"it is at redshift {redshift:.3g}, not today.")
    sides, h = np.ravel(file["Header"].attrs["BoxSize"]), np.ravel(file["Cosmology"].attrs["h"])[0]
    require(np.allclose(sides, sides[0]), "its box is not a cube.")
    unit = np.ravel(file["Units"].attrs["Unit length in cgs (U_L)"])[0] / units.Mpc.to("cm")
    return float(h), float(sides[0] * unit * h)


def _dataset(file: h5py.File, name: str) -> h5py.Dataset:
    require(name in file, f"it has no {name}.")
    return file[name]


def _values(file: h5py.File, name: str, unit: str, rows: slice = slice(None)) -> Array:
    from astropy import units

    dataset = _dataset(file, name)
    factor = float(np.ravel(dataset.attrs[_TO_CGS])[0]) / units.Unit(unit).cgs.scale
    values = np.asarray(dataset[rows], np.float64) * factor
    require(np.isfinite(values).all(), f"{name} holds NaN or infinite values.")
    return np.asarray(values)
