"""A run that began from a preset keeps its own settings, though a later release changes that."""

from __future__ import annotations

import re
import sys
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from manticore.config.loading import config_values, load_config, validated
from manticore.config.schema import Config
from manticore.errors import InputError
from manticore.presets import PRESETS
from manticore.runs import Run, files
from manticore.runs.directory import leaves

# These may change when a run is resumed, so they are never taken from the run.
_FREE = ("device", "parallel", "forward.memory_gib", "sampler.samples", "sampler.target_ess")


def config_for_run(
    source: str | Path, directory: str | Path, changes: Sequence[str] = ()
) -> Config:
    """As `load_config`, unless `source` is a preset whose run is already in `directory`. Then the
    `changes` apply to the config that the run stored."""
    config, directory = load_config(source, changes), Path(directory)
    if Path(source).is_file() or not files.header_path(directory).is_file():
        return config
    if not (text := Run(directory).config):
        return config

    def difference(preset: str) -> list[str]:
        now = config_values(load_config(preset, changes))
        return _differing(now, _resumed(text, now, changes))

    if not (kept := difference(str(source))):
        return config
    # A run does not record its preset. It is of the one that it is most like, on the same data.
    if "survey.catalogue" in kept:
        return config
    for other in PRESETS:
        with suppress(InputError):
            if len(difference(other)) < len(kept):
                return config
    print(
        f"The run keeps its own {', '.join(kept)}, where the preset {source} differs.",
        file=sys.stderr,
    )
    return validated(_resumed(text, config_values(config), changes))


def _resumed(stored: str, now: dict[str, Any], changes: Sequence[str]) -> dict[str, Any]:
    values = tomllib.loads(stored)
    for key in (*_FREE, *(change.partition("=")[0].strip() for change in changes)):
        _copy(now, values, key.split("."))
    return config_values(validated(values))


def _copy(source: Any, target: Any, keys: list[str]) -> None:
    """The entry that `keys` lead to, or its absence."""
    key = int(keys[0]) if isinstance(source, list) else keys[0]
    ours, theirs = (dict(enumerate(x)) if isinstance(x, list) else x for x in (source, target))
    if keys[1:] and key in ours and key in theirs:
        _copy(source[key], target[key], keys[1:])
    elif isinstance(target, list):
        target[:] = source
    elif key in source:
        target[key] = source[key]
    else:
        target.pop(key, None)


def _differing(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    """The dotted keys, with a list named once."""
    one, other = dict(leaves(first)), dict(leaves(second))
    keys = (key for key in one | other if one.get(key) != other.get(key))
    return list(dict.fromkeys(re.split(r"\.\d+(?:\.|$)", key)[0] for key in keys))
