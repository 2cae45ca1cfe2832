"""Gridded fields as HDF5 and FITS cubes, and as HEALPix maps of shells."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np

from manticore.analysis import cosmography
from manticore.arrays import Array
from manticore.errors import InputError, require
from manticore.grid import Grid
from manticore.hdf5 import create_hdf5, open_hdf5
from manticore.runs.files import UNITS
from manticore.survey.sky_map import COORDSYS, pixel_directions
from manticore.velocities.evidence import GriddedField

Fields = Mapping[str, Array]


def write_hdf5(path: Path, fields: Fields, grid: Grid, h: float) -> None:
    """Writes each of `fields` as a float32 dataset, indexed [x, y, z] along ICRS axes.

    The attributes give the units, the box's side [Mpc/h], h, and the observer's node indices.
    """
    with create_hdf5(path) as file:
        file.attrs.update(
            {
                "box": grid.box,
                "box_units": UNITS["box"],
                "h": h,
                "frame": "icrs",
                "observer": grid.observer,
            }
        )
        for name, values in fields.items():
            file.create_dataset(name, data=values.astype(np.float32)).attrs["units"] = UNITS[name]


def read_hdf5(path: Path) -> GriddedField:
    """Reads a field to test on distances, from a file with the layout of `write_hdf5`.

    It needs the datasets `density` and `velocity` [km/s], and the attribute `box` [Mpc/h]. The
    attributes `frame` and `observer` are optional.
    """
    try:
        with open_hdf5(path) as file:
            require(
                {"density", "velocity"} <= file.keys() and "box" in file.attrs,
                f"{path} needs datasets 'density' and 'velocity', and an attribute 'box'.",
            )
            grid, options = Grid(len(file["density"]), float(file.attrs["box"])), file.attrs
            frame = np.asarray(options.get("frame", "icrs"), str).item().lower()
            observer = np.broadcast_to(np.asarray(options.get("observer", grid.n / 2), float), 3)
            return GriddedField(grid, file["density"][...], file["velocity"][...], frame, observer)
    except InputError:
        raise
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a field in HDF5: {error}") from error


def write_fits(path: Path, fields: Fields, grid: Grid, h: float) -> None:
    """Writes a FITS file with one image extension for each field, or for each of its components.

    FITS axis 1 is x. The coordinates are comoving Mpc with no h, from the observer along ICRS axes.
    """
    from astropy.io import fits

    axes = {"CRVAL": 0.0, "CDELT": grid.spacing / h, "CUNIT": "Mpc"}
    header = fits.Header({f"{key}{i}": value for i in (1, 2, 3) for key, value in axes.items()})
    header.update({f"CRPIX{i}": index + 1 for i, index in enumerate(grid.observer.tolist(), 1)})
    header.update(CTYPE1="X", CTYPE2="Y", CTYPE3="Z", LITTLEH=h)
    header["COMMENT"] = "Comoving, along the ICRS axes, with the observer at the origin."
    units = fits.HDUList([fits.PrimaryHDU()])
    for name, values in fields.items():
        cubes = (
            {f"{name}_{axis}": v for axis, v in zip("xyz", values, strict=True)}
            if values.ndim == 4
            else {name: values}
        )
        for label, cube in cubes.items():
            units.append(fits.ImageHDU(cube.T.astype(np.float32, order="C"), header, label))
            units[-1].header["BUNIT"] = "km/s" if name == "velocity" else ""
    units.writeto(path)


def write_shells(
    folder: Path, fields: Fields, grid: Grid, edges: Array, nside: int, frame: str
) -> None:
    """Writes the density contrast and the radial velocity [km/s] in shells, as HEALPix maps.

    The files are density.fits and radial_velocity.fits. Each is in RING order in `frame`, and has a
    column for each shell between `edges` [Mpc/h]. A pixel whose shell leaves the box is NaN.
    """
    import healpy

    directions = pixel_directions(nside, frame)
    shells = list(pairwise(edges))
    cards = [("DISTUNIT", "Mpc/h", "of the shells' edges")]
    cards += [
        (f"{key}{i}", edge, "")
        for i, pair in enumerate(shells, 1)
        for key, edge in zip(("INNER", "OUTER"), pair, strict=True)
    ]
    for name, field, unit in (
        ("density", fields["density"], ""),
        ("radial_velocity", fields["velocity"], "km/s"),
    ):
        healpy.write_map(
            folder / f"{name}.fits",
            [cosmography.shell_in_box(field, grid, directions, *pair) for pair in shells],
            coord=COORDSYS[frame],
            dtype=np.float32,
            column_names=[f"SHELL_{i}" for i in range(1, len(shells) + 1)],
            column_units=unit,
            extra_header=cards,
        )
