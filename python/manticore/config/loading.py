"""From a file or a preset's name, and `--set` changes, to a checked `Config`; and back to text."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from manticore.config.derived import derived_defaults
from manticore.config.schema import UNIFORM, Config
from manticore.cosmology.spectra import SOLVERS
from manticore.errors import InputError, require, unknown
from manticore.presets import PRESETS, preset_text
from manticore.survey.datasets import is_reference

# The keys that hold paths, each with the words that it may have instead.
_PATHS: dict[str, Collection[str]] = {
    "cosmology.spectrum": SOLVERS,
    "survey.distance_bins.radial": [UNIFORM],
    **{f"survey.{key}": () for key in ("catalogue", "truth", "k_correction")},
    **{
        f"survey.{sky}.{key}": ()
        for sky in ("distance_bins", "flux_bins.*")
        for key in ("completeness", "randoms.catalogue")
    },
    **dict.fromkeys(("galaxies.exponents", "galaxies.foregrounds.*.map", "sampler.start.*"), ()),
}


def load_config(source: str | Path, changes: Sequence[str] = ()) -> Config:
    """`changes` have the form "grid.n=32". The value `none` removes a key.

    Paths in a file are relative to that file, and those in `changes` to the working directory.
    """
    path = Path(source)
    if path.is_file():
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not valid TOML: {error}") from None
        map_paths(values, lambda file: str(path.absolute().parent / file.expanduser()))
    elif str(source) in PRESETS:
        values = tomllib.loads(preset_text(str(source)))
    else:
        require(not path.suffix, f"There is no file {path}.")
        raise unknown("preset", source, PRESETS)

    for change in changes:
        _apply(values, change)
    map_paths(values, lambda file: str(file.expanduser().absolute()))
    config = validated(values)
    for section, defaults in derived_defaults(config, "samples" in config.sampler.given()).items():
        given = values.get(section, {})
        # An assignment that the config names is that of its maps too.
        values[section] = given if "assignment" in given else defaults | given
    return validated(values)


def validated(values: dict[str, Any]) -> Config:
    """The config with those values. It raises with one line for each that is wrong."""
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise InputError("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None


def config_text(values: dict[str, Any]) -> str:
    """The values as TOML."""
    return tomli_w.dumps(values)


def config_values(config: Config) -> dict[str, Any]:
    """Plain values that load as the same config, with the defaults written out."""
    values = config.model_dump(exclude_none=True)
    values["sampler"]["stages"] = [s.model_dump(exclude_unset=True) for s in config.sampler.stages]
    return values


def map_paths(values: dict[str, Any], change: Callable[[Path], str]) -> None:
    """Changes, in place, each value that is the path of a file."""
    for pattern, words in _PATHS.items():
        for table, key in _places(values, pattern.split(".")):
            if not isinstance(text := table[key], str) or is_reference(text):
                continue
            table[key] = text.lower() if text.lower() in words else change(Path(text))


def input_paths(values: dict[str, Any]) -> list[str]:
    """The values that may name a file."""
    places = (place for pattern in _PATHS for place in _places(values, pattern.split(".")))
    return [table[key] for table, key in places if isinstance(table[key], str)]


def _places(table: Any, keys: list[str]) -> Iterator[tuple[Any, Any]]:
    """The tables and keys that are there. A * stands for any key, or any place in a list."""
    is_list = isinstance(table, list)
    for key in range(len(table)) if is_list else table if isinstance(table, dict) else ():
        if keys[0] in ("*", key):
            yield from _places(table[key], keys[1:]) if keys[1:] else [(table, key)]


def _apply(values: dict[str, Any], change: str) -> None:
    key, equals, text = (part.strip() for part in change.partition("="))
    require(key and equals, f"--set needs the form key=value, not {change!r}.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = {"true": True, "false": False, "none": None}.get(text.lower(), text)

    table: Any = values
    *parents, last = key.split(".")
    try:
        for name in parents:
            table = table[int(name)] if isinstance(table, list) else table.setdefault(name, {})
        place = int(last) if isinstance(table, list) else last
        if value is None:
            del table[place]
        else:
            table[place] = value
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError(f"--set: the config has no '{key}' to change.") from None


def _explain(error: Any) -> str:
    kinds = ("str", "int", "float", "list[float]")
    key = ".".join(str(part) for part in error["loc"] if part not in kinds) or "config"
    if error["type"] == "missing":
        return f"{key} is missing."
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}"
    message = "Input should be a table" if error["type"] == "model_type" else error["msg"]
    return f"{key}: {message}, not {error['input']!r}."
