"""Claiming a directory for a run: new, or the same run resumed."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from manticore import machine
from manticore.errors import InputError, require
from manticore.runs import files
from manticore.storage import as_of

_MOST_SHOWN = 8


def require_same_run(
    directory: Path, settings: dict[str, Any], inputs: Mapping[str, str] | None = None
) -> None:
    """Refuses a directory that holds another run. `settings` may be a part of the whole. `inputs`
    are file names with their hashes, so that the message can name those that have changed."""
    if not files.header_path(directory).exists():
        require(
            not any(directory.glob("chain-*")),
            f"{directory} holds chains but no run.h5. Choose another directory.",
        )
        return
    with files.reading(files.header_path(directory)) as header:
        stored, hashes = (json.loads(header.attrs[key]) for key in ("settings", "input_sha256"))
    new_files = [name for name, hash in (inputs or {}).items() if hash not in hashes.values()]
    stored = {key: stored[key] for key in settings if key in stored}
    require_unchanged(stored, settings, directory, "a run", new_files)


def require_unchanged(
    stored: dict[str, Any],
    settings: dict[str, Any],
    directory: Path,
    holding: str,
    new_files: Sequence[str] = (),
) -> None:
    """Raises, and names the differences, unless `settings` are those that were `stored`."""
    old, new = dict(leaves(stored)), dict(leaves(as_of(stored, settings)))
    changed = [key for key in new | old if old.get(key) != new.get(key)]
    if not changed:
        return
    shown = [
        key if len(str(new.get(key))) == 64 else f"{key} ({old.get(key)} then, {new.get(key)} now)"
        for key in changed[:_MOST_SHOWN]
    ]
    more = f", and {len(changed) - len(shown)} more" if len(changed) > len(shown) else ""
    inputs = f" Its inputs did not include this {', '.join(new_files)}." if new_files else ""
    raise InputError(
        f"{directory} holds {holding} that differs in {', '.join(shown)}{more}.{inputs} Use the "
        "same settings to resume it, or choose another directory."
    )


def require_space(directory: Path, size: int) -> None:
    """`size` is that of the whole run; what is already written counts towards it."""
    written = sum(path.stat().st_size for path in directory.glob("chain-*/[!.]*.h5"))
    machine.require_space(
        directory, size - written, "The run", "Save fewer samples, with a larger thin."
    )


def leaves(tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each value in nested dicts and lists, with its dotted path."""
    if isinstance(tree, dict | list):
        for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(item, f"{path}.{key}" if path else str(key))
    else:
        yield path, tree
