"""Writing files so that a crash never leaves half of one, and naming inputs by their content."""

import dataclasses
import hashlib
import inspect
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from manticore.errors import require_file


@contextmanager
def atomically(path: Path, previous: Path | None = None) -> Iterator[Path]:
    """Yields a path to write, as a file or a folder of files. `path` gets its content whole, and
    only if the block succeeds. What it held before then moves to `previous`. A folder that is
    already there gets each file whole, and keeps its others."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        for file in partial.iterdir() if partial.is_dir() else [partial]:
            with file.open("rb") as written:
                os.fsync(written.fileno())
        if previous and path.exists():
            path.replace(previous)
        if partial.is_dir() and path.is_dir():
            for file in list(partial.iterdir()):
                file.replace(path / file.name)
        else:
            partial.replace(path)
    except OSError as error:
        if error.filename and partial.name not in str(error.filename):
            raise
        if error.errno:
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        raise OSError(f"{path} could not be written. Is the disk full? ({error})") from None
    finally:
        shutil.rmtree(partial) if partial.is_dir() else partial.unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    """The SHA-256 hash of a file's content, in hexadecimal."""
    require_file(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Description(dict[str, Any]):
    """An object's settings, with the class that knows their defaults."""

    owner: type

    @classmethod
    def of(cls, value: object, settings: dict[str, Any]) -> Self:
        description = cls(settings)
        description.owner = type(value)
        return description


def describe(value: Any) -> Any:
    """JSON-ready settings of an object: equal descriptions mean the same model.

    An object speaks for itself through a `describe()` method, or as a dataclass. Any other is known
    by its class alone.
    """
    if isinstance(value, _Description):
        return value
    if hasattr(value, "describe"):
        own = describe(value.describe())
        return _Description.of(value, own) if isinstance(own, dict) else own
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
    return _Description.of(value, describe({"kind": type(value).__name__, **settings}))


def as_of(stored: Any, description: Any) -> Any:
    """The `description` without the settings that came after `stored` was written, as long as they
    have their defaults. So the default of a new setting must leave the results as they were."""
    if isinstance(stored, list) and isinstance(description, list):
        return [*map(as_of, stored, description), *description[len(stored) :]]
    if not (isinstance(stored, dict) and isinstance(description, dict)):
        return description
    return {
        name: as_of(stored.get(name), value)
        for name, value in description.items()
        if name in stored or not _is_default(description, name)
    }


def _is_default(description: dict[str, Any], name: str) -> bool:
    """A setting that is no argument of its object's class has the default None or False."""
    value, defaults = description[name], {}
    if isinstance(description, _Description):
        owner = description.owner
        fields = dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ()
        defaults = {key: p.default for key, p in inspect.signature(owner).parameters.items()}
        defaults |= {f.name: f.default_factory() for f in fields if callable(f.default_factory)}
    if name in defaults:
        return bool(value == describe(defaults[name]))
    return value is None or value is False


def digest(value: Any) -> str:
    """The SHA-256 hash of `describe(value)`, in hexadecimal. Equal settings give equal hashes."""
    return hashlib.sha256(json.dumps(describe(value), sort_keys=True).encode()).hexdigest()
