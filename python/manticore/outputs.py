"""The guard on every file that a user names as an output.

A command may replace what it wrote itself. It knows such a file by a receipt in the cache, which
holds the command's name and the file's hash, so a file that was edited since is the user's.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from manticore.errors import require
from manticore.machine import cache_directory
from manticore.storage import atomically, digest, file_digest

# For the file that marks each kind of directory, the names that belong to that directory.
_RESERVED = {
    "run.h5": ("run.h5", ".lock", ".lease", "chain-*/sample-*.h5", "chain-*/checkpoint*"),
    "resimulations.json": ("resimulations.json", ".lock", ".lease", "*.h5", "*.checkpoint"),
    "export.json": ("export.json",),
    "config.toml": ("truth.h5",),  # a mock
}


@runtime_checkable
class HasInputs(Protocol):
    """Something that knows the files it was made from, such as a `Run` or a `Job`."""

    @property
    def inputs(self) -> Mapping[str, str]:
        """The SHA-256 hash of each input file, by its path."""


Input = str | Path | HasInputs | None


@dataclass
class _Command:
    name: str
    outputs: dict[Path, tuple[int, int] | None] = field(default_factory=dict)
    """The version of each before the command began."""


_command: ContextVar[_Command | None] = ContextVar("command", default=None)


def require_writable(
    path: str | Path, *, inputs: Iterable[Input] = (), overwrite: bool = False
) -> None:
    """Refuses an output `path` whose present content would be a loss.

    Call it before the work, and then write the file in any way.

    inputs: the files that are being read, and the `Run` or `Job` itself, which stands for its
        catalogue, masks and other inputs, even if they have moved. None is skipped.
    overwrite: allows replacing a file that this command did not write. Nothing allows replacing an
        input, or a file of any run.
    """
    path, command = Path(path), _command.get()
    require(not _is_reserved(path), f"{path} is one of a run's own files. Choose another name.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    require(folder.is_dir(), f"{folder} is a file, not a directory.")
    if path.exists():
        require(path.is_file(), f"{path} is not a file. Name the file to write.")
        content = file_digest(path)
        require(
            not any(_is_among(path, content, source) for source in inputs if source),
            f"{path} is an input, so it is never replaced. Choose another name.",
        )
        require(
            overwrite
            or (command and path.absolute() in command.outputs)  # already allowed
            or not path.stat().st_size
            or _has_receipt(path, content, command)
            or _is_a_runs_report(path),
            f"{path} already exists, and is not as this command wrote it. Choose another name, or "
            "replace it with --overwrite (in Python, overwrite=True).",
        )
    if command:
        command.outputs.setdefault(path.absolute(), _version(path))


@contextmanager
def command_named(name: str) -> Iterator[None]:
    """Keeps a receipt for each file that passes `require_writable` in the block, and is then
    written. Within another command, the outer name holds."""
    if _command.get():
        yield
        return
    token = _command.set(command := _Command(name))
    try:
        yield
    finally:
        _command.reset(token)
        for path, before in command.outputs.items():
            if _version(path) not in (None, before):
                with suppress(OSError), atomically(_receipt(path)) as partial:
                    partial.write_text(f"{name} {file_digest(path)}", encoding="utf-8")


@contextmanager
def writing(name: str, path: str | Path, overwrite: bool) -> Iterator[Path]:
    """Guards `path` for the function called `name`, and yields the temporary path to write.

    The file takes its place only if the block succeeds, and gets a receipt.
    """
    with command_named(name):
        require_writable(path, overwrite=overwrite)
        with atomically(Path(path)) as partial:
            yield partial


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None


def _receipt(path: Path) -> Path:
    return cache_directory() / "outputs" / digest(str(path.resolve()))


def _has_receipt(path: Path, content: str, command: _Command | None) -> bool:
    with suppress(OSError):
        return bool(command and _receipt(path).read_bytes() == f"{command.name} {content}".encode())
    return False


def _is_a_runs_report(path: Path) -> bool:
    """Whether `path` is a run's own report. That needs no receipt, so that it can be renewed after
    the run moves to another machine."""
    in_place = path.name == "report.html" and path.with_name("run.h5").exists()
    return in_place and b"Manticore report</title>" in path.read_bytes()


def _is_among(path: Path, content: str, source: str | Path | HasInputs) -> bool:
    if isinstance(source, HasInputs):
        named = (_is_among(path, content, name) for name in source.inputs)
        return content in source.inputs.values() or any(named)
    return Path(source).exists() and path.samefile(source)


def _is_reserved(path: Path) -> bool:
    """Whether `path` has a name that its directory keeps for itself. Letter case is ignored, as
    some file systems ignore it."""
    path = path.resolve()
    folded = Path(str(path).lower())
    return any(
        folded.match(name) and (path.parents[name.count("/")] / marker).exists()
        for marker, names in _RESERVED.items()
        for name in names
    )
