"""Opening HDF5 files through Python's own, so that the library never meets the file system.

It then takes no locks, which cluster file systems may lack and which clash with the user's own
h5py. Nor does it see a write fail, after which it can crash the process.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Opens an HDF5 file for reading, for the length of a `with` block."""
    with path.open("rb", buffering=0) as raw, h5py.File(_CarefulFile(raw), "r") as file:
        yield file


@contextmanager
def create_hdf5(path: Path) -> Iterator[h5py.File]:
    """Creates or replaces an HDF5 file, which is open for the length of a `with` block.

    A write that fails, as on a full disk, raises its `OSError` when the block ends.
    """
    with path.open("w+b", buffering=0) as raw:
        target = _CarefulFile(raw)
        try:
            with h5py.File(target, "w") as file:
                yield file
        finally:
            if target.failure:
                raise target.failure from None


class _CarefulFile:
    """A file that finishes partial transfers, which h5py does not, and holds back the first
    failure to write."""

    def __init__(self, raw: io.FileIO) -> None:
        self._raw = raw
        self.failure: BaseException | None = None
        self.seek, self.tell, self.read, self.flush = raw.seek, raw.tell, raw.read, raw.flush

    def readinto(self, buffer: Any) -> None:
        rest = memoryview(buffer).cast("B")
        while rest and (count := self._raw.readinto(rest)):
            rest = rest[count:]
        rest[:] = bytes(len(rest))  # as HDF5's own driver does beyond the end

    def write(self, data: Any) -> None:
        try:
            rest = memoryview(data).cast("B")
            while rest and not self.failure:
                rest = rest[self._raw.write(rest) :]
        except (OSError, KeyboardInterrupt) as error:
            self.failure = error

    def truncate(self, size: int) -> None:
        try:
            self._raw.truncate(size)
        except OSError as error:
            self.failure = self.failure or error
