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
from manticore.devices import Device, device_of, on_host
from manticore.errors import InputError, require
from manticore.hdf5 import create_hdf5, open_hdf5
from manticore.parallel import ALONE, Ranks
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
    "centre": "Mpc/h, ICRS axes",
    "k": "h/Mpc",
    "power": "(Mpc/h)^3",
}
# The datasets that have a grid's size. Those with fewer than three axes are flattened along the
# last, and may go on with parameters.
_IN_SLABS = (
    *FIELDS,
    *(f"truth/{name}" for name in FIELDS),
    "survey/*counts",
    "moments/*",
    "state/position",
    "state/memory/sampler/momentum",
    "state/memory/pyramid/scales/*",
    "state/memory/record/field/power/*",
    "state/memory/ridges/fields",
    "state/memory/mode",
)


def header_path(directory: Path) -> Path:
    return directory / "run.h5"


def checkpoint_path(directory: Path, chain: int) -> Path:
    return directory / f"chain-{chain}" / "checkpoint.h5"


def previous_checkpoint_path(directory: Path, chain: int) -> Path:
    return checkpoint_path(directory, chain).with_stem("checkpoint-previous")


def whole_checkpoint(directory: Path, chain: int) -> Path | None:
    """The newest that is whole, if there is one."""
    for path in checkpoint_path(directory, chain), previous_checkpoint_path(directory, chain):
        try:
            with open_hdf5(path):
                return path
        except OSError as error:
            if error.errno not in (None, errno.ENOENT):  # HDF5's own errors have no number
                return path
    return None


def open_checkpoint(directory: Path, chain: int) -> AbstractContextManager[h5py.File | None]:
    path = whole_checkpoint(directory, chain)
    return reading(path) if path else nullcontext()


def sample_path(directory: Path, chain: int, index: int) -> Path:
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
            if _is_in_slabs(name, slabs) and not isinstance(value, Mapping):
                _write_slabs(None, name, on_host(value), slabs)
        return
    with atomically(path, previous) as partial, create_hdf5(partial) as file:
        file.attrs.update({"format_version": FORMAT_VERSION, **attributes})
        for name, value, units in _items(tree):
            if isinstance(value, Mapping):
                file.create_group(name)
                continue
            if _is_in_slabs(name, slabs):
                _write_slabs(file, name, on_host(value), slabs)
            else:
                file.create_dataset(
                    name, data=on_host(value) if device_of(value).owns(value) else value
                )
            if units:
                is_square = name.endswith("/squares")
                file[name].attrs["units"] = f"square of: {units}" if is_square else units


@contextmanager
def reading(path: Path) -> Iterator[h5py.File]:
    """Files are replaced and never changed, so they need no lock."""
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


def read_tree(
    group: h5py.Group, slabs: Ranks = ALONE, device: Device | None = None
) -> dict[str, Any]:
    """Each rank reads only its slab, whatever ranks wrote the file. The fields of a chain's state
    go to any `device`."""
    tree = {}
    for name, item in group.items():
        if isinstance(item, h5py.Group):
            tree[name] = read_tree(item, slabs, device)
            continue
        tree[name] = item[_own(item, slabs)]
        if device and item.name.startswith("/state/") and _is_field(item.name[1:]):
            tree[name] = device.upload(tree[name])
    return tree


def _items(
    tree: Mapping[str, Any], prefix: str = "", inherited: str | None = None
) -> Iterator[tuple[str, Any, str | None]]:
    """Each group and dataset, with its path and units."""
    for name, value in tree.items():
        units = UNITS.get(name, inherited)
        yield prefix + name, value, units
        if isinstance(value, Mapping):
            yield from _items(value, f"{prefix}{name}/", units)


def _is_field(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in _IN_SLABS)


def _is_in_slabs(name: str, slabs: Ranks) -> bool:
    return slabs.size > 1 and _is_field(name)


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


def _own(dataset: h5py.Dataset, slabs: Ranks) -> Any:
    if not _is_in_slabs(dataset.name[1:], slabs):
        return ...
    is_flat = dataset.ndim < 3
    n = (dataset.file["state/position"] if is_flat else dataset).shape[-1]
    planes, unit = slabs.planes(n), n**2 if is_flat else 1
    stop = None if slabs.rank == slabs.size - 1 else planes.stop * unit
    return _along_x(dataset.ndim, planes.start * unit, stop)
