"""The layout of a run's directory, and its HDF5 files."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from manticore.arrays import Array
from manticore.devices import device_of, on_host
from manticore.errors import InputError, require
from manticore.hdf5 import create_hdf5, open_hdf5
from manticore.parallel import ALONE, Ranks
from manticore.sampling.states import Slab
from manticore.storage import atomically

FORMAT_VERSION = 2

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
    "ra": "deg, ICRS",
    "dec": "deg, ICRS",
    "distance": "Mpc/h",
    "radial_velocity": "km/s",
    "radial_flow": "km/s",
    "host_m200c": "Msun/h",
    "m200c": "Msun/h",
    "m500c": "Msun/h",
    "sides": "h/Mpc",
    "bispectrum": "(Mpc/h)^6",
    "box": "Mpc/h",
    "wide_potential": "km/s Mpc/h",
    "wide_wavenumbers": "h/Mpc",
    "bulk_flow": "km/s, ICRS axes",
    "centre": "Mpc/h, ICRS axes",
    "k": "h/Mpc",
    "power": "(Mpc/h)^3",
}
# The datasets, beside a chain's state, that have the grid's shape.
_IN_SLABS = (*FIELDS, *(f"truth/{name}" for name in FIELDS), "survey/*counts", "moments/*")


def header_path(directory: Path) -> Path:
    """The file that holds a run's settings and survey."""
    return directory / "run.h5"


def checkpoint_path(directory: Path, chain: int) -> Path:
    """A chain's newest checkpoint."""
    return directory / f"chain-{chain}" / "checkpoint.h5"


def previous_checkpoint_path(directory: Path, chain: int) -> Path:
    """The checkpoint before the newest, which is kept in case that is damaged."""
    return checkpoint_path(directory, chain).with_stem("checkpoint-previous")


def whole_checkpoint(directory: Path, chain: int) -> Path | None:
    """A chain's newest checkpoint that is not damaged, if there is one."""
    for path in checkpoint_path(directory, chain), previous_checkpoint_path(directory, chain):
        try:
            with open_hdf5(path):
                return path
        except OSError as error:
            if error.errno not in (None, errno.ENOENT):  # HDF5's own errors have no number
                return path
    return None


def open_checkpoint(directory: Path, chain: int) -> AbstractContextManager[h5py.File | None]:
    """Opens `whole_checkpoint`, or gives None if there is none."""
    path = whole_checkpoint(directory, chain)
    return reading(path) if path else nullcontext()


def sample_path(directory: Path, chain: int, index: int) -> Path:
    """The file of one of a chain's samples, counted from 0."""
    return directory / f"chain-{chain}" / f"sample-{index:06d}.h5"


def write(
    path: Path,
    tree: Mapping[str, Any],
    attributes: Mapping[str, Any],
    slabs: Ranks = ALONE,
    previous: Path | None = None,
) -> None:
    """Writes nested dicts of arrays, atomically. A dataset's units follow from its name, or else
    from its group's. The root writes, and takes the others' slabs one at a time."""
    if not slabs.is_root:
        for name, value, _ in _items(tree):
            if isinstance(value, Slab):
                _write_slabs(None, name, on_host(value.array), slabs)
        return
    with atomically(path, previous) as partial, create_hdf5(partial) as file:
        file.attrs.update({"format_version": FORMAT_VERSION, **attributes})
        for name, value, units in _items(tree):
            if isinstance(value, Mapping):
                file.create_group(name)
                continue
            if isinstance(value, Slab):
                _write_slabs(file, name, on_host(value.array), slabs)
            else:
                file.create_dataset(
                    name, data=on_host(value) if device_of(value).owns(value) else value
                )
            if units:
                is_square = name.endswith("/squares")
                file[name].attrs["units"] = f"square of: {units}" if is_square else units


@contextmanager
def reading(path: Path) -> Iterator[h5py.File]:
    """Opens one of a run's files, if this version knows its format. Files are replaced and never
    changed, so they need no lock."""
    try:
        with open_hdf5(path) as file:
            version = file.attrs.get("format_version")
            require(version is not None, f"{path} was not written by Manticore.")
            require(
                version <= FORMAT_VERSION,
                f"{path} has format version {version}, which needs a newer Manticore.",
            )
            yield file
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def read_tree(group: h5py.Group, slabs: Ranks = ALONE) -> dict[str, Any]:
    """Nested dicts of arrays. Each rank reads only its slab of a field, whatever ranks wrote it."""
    return {
        name: read_tree(item, slabs)
        if isinstance(item, h5py.Group)
        else read_slab(item, slabs if _is_field(item.name[1:]) else ALONE)
        for name, item in group.items()
    }


def read_slab(dataset: h5py.Dataset, slabs: Ranks) -> Any:
    """This rank's part of a field. One with fewer than three axes is part of a chain's state: it is
    flattened along the last, and the last rank also gets any parameters that follow it."""
    if slabs.size == 1:
        return dataset[...]
    is_flat = dataset.ndim < 3
    n = (dataset.file["state/position"] if is_flat else dataset).shape[-1]
    planes, unit = slabs.planes(n), n**2 if is_flat else 1
    stop = None if slabs.rank == slabs.size - 1 else planes.stop * unit
    return dataset[_along_x(dataset.ndim, planes.start * unit, stop)]


def _items(
    tree: Mapping[str, Any], prefix: str = "", inherited: str | None = None
) -> Iterator[tuple[str, Any, str | None]]:
    """Each group and dataset, with its path and units. Every field comes as a `Slab`."""
    for name, value in tree.items():
        path, units = prefix + name, UNITS.get(name, inherited)
        units = None if path.startswith("state/") else units
        if isinstance(value, Mapping):
            yield path, value, units
            yield from _items(value, f"{path}/", units)
        else:
            yield path, Slab(value) if _is_field(path) else value, units


def _is_field(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in _IN_SLABS)


def _along_x(ndim: int, start: int, stop: int | None) -> tuple[Any, ...]:
    return (..., slice(start, stop), *[slice(None)] * (2 if ndim >= 3 else 0))


def _write_slabs(file: h5py.File, name: str, own: Array, slabs: Ranks) -> None:
    """Only the root has a file."""
    axis, shape, start = -3 if own.ndim >= 3 else -1, list(own.shape), 0
    shape[axis] = slabs.span(own.shape[axis])[1]
    dataset = file.create_dataset(name, shape, own.dtype) if slabs.is_root else None
    for part in slabs.in_turn(np.ascontiguousarray(own)):
        dataset[_along_x(own.ndim, start, start + part.shape[axis])] = part  # type: ignore[index]
        start += part.shape[axis]
