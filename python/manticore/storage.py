"""Writing files so that a crash never leaves half of one, and naming inputs by their content."""

import dataclasses
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from manticore.errors import require_file


@contextmanager
def atomically(path: Path, previous: Path | None = None) -> Iterator[Path]:
    """Yields a path to write, as a file or a folder of files. `path` gets its content whole, and
    only if the block succeeds. What it held before then moves to `previous`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        for file in partial.iterdir() if partial.is_dir() else [partial]:
            with file.open("rb") as written:
                os.fsync(written.fileno())
        if previous and path.exists():
            path.replace(previous)
        partial.replace(path)
    except (OSError, RuntimeError) as error:
        # HDF5 buries the system's error, such as a full disk, in a long text.
        if buried := re.search(r"errno = (\d+)", str(error)):
            raise OSError(int(buried[1]), os.strerror(int(buried[1])), str(path)) from None
        raise
    finally:
        shutil.rmtree(partial) if partial.is_dir() else partial.unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    require_file(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe(value: Any) -> Any:
    """JSON-ready settings of an object: equal descriptions mean the same model.

    An object speaks for itself through a `describe()` method, or as a dataclass. Any other is known
    by its class alone.
    """
    if hasattr(value, "describe"):
        return describe(value.describe())
    if isinstance(value, dict):
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, np.ndarray):
        return hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    settings = {field.name: getattr(value, field.name) for field in fields if field.compare}
    return describe({"kind": type(value).__name__, **settings})


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(describe(value), sort_keys=True).encode()).hexdigest()
