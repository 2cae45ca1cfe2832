"""The layout of a run's directory, and its HDF5 files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from manticore.errors import InputError, require
from manticore.storage import atomically

FORMAT_VERSION = 1

FIELDS = ("noise", "initial_density", "density", "velocity")
UNITS = {
    "noise": "dimensionless, unit variance",
    "initial_density": "dimensionless linear contrast at a = 1",
    "density": "dimensionless contrast, real space",
    "velocity": "km/s, ICRS axes",
    "expected_counts": "galaxies per voxel",
    "counts": "galaxies per voxel",
    "uniform_counts": "galaxies per voxel",
    "positions": "Mpc/h, ICRS axes",
    "position": "Mpc/h, ICRS axes",
    "particles": "1/65536 of the box, from its corner",
    "m200c": "Msun/h",
    "m500c": "Msun/h",
    "sides": "h/Mpc",
    "bispectrum": "(Mpc/h)^6",
    "box": "Mpc/h",
    "k": "h/Mpc",
    "power": "(Mpc/h)^3",
}


def header_path(directory: Path) -> Path:
    return directory / "run.h5"


def checkpoint_path(directory: Path, chain: int) -> Path:
    return directory / f"chain-{chain}" / "checkpoint.h5"


def sample_path(directory: Path, chain: int, index: int) -> Path:
    return directory / f"chain-{chain}" / f"sample-{index:06d}.h5"


def write(path: Path, tree: Mapping[str, Any], attributes: Mapping[str, Any]) -> None:
    """Writes nested dicts of arrays, atomically. A dataset's units follow from its name, or else
    from its group's."""
    with atomically(path) as partial, h5py.File(partial, "w", locking=False) as file:
        file.attrs.update({"format_version": FORMAT_VERSION, **attributes})
        _write_tree(file, tree, None)


@contextmanager
def reading(path: Path) -> Iterator[h5py.File]:
    """Files are replaced and never changed, so they need no lock."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            version = file.attrs.get("format_version")
            require(version is not None, f"{path} was not written by Manticore.")
            require(
                version <= FORMAT_VERSION,
                f"{path} has format version {version}, which needs a newer Manticore.",
            )
            yield file
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def read_tree(group: h5py.Group) -> dict[str, Any]:
    return {
        name: read_tree(item) if isinstance(item, h5py.Group) else item[...]
        for name, item in group.items()
    }


def _write_tree(group: h5py.Group, tree: Mapping[str, Any], inherited: str | None) -> None:
    for name, value in tree.items():
        units = UNITS.get(name, inherited)
        if isinstance(value, Mapping):
            _write_tree(group.create_group(name), value, units)
            continue
        dataset = group.create_dataset(name, data=value)
        if units:
            dataset.attrs["units"] = f"square of: {units}" if name == "squares" else units
