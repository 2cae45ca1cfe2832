"""The error for anything that a user can put right."""

import difflib
import importlib
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType


class InputError(ValueError):
    """Bad input, or a job that cannot be done as asked. The message names the cause."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one suggested."""
    choices = list(choices)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {kind} '{name}'. {hint}")


def require(condition: object, message: str) -> None:
    """Raises an `InputError` with `message` unless `condition` is true."""
    if not condition:
        raise InputError(message)


def require_choice(kind: str, name: str, choices: Iterable[str]) -> None:
    """Refuses a `name` that is not among `choices`. `kind` says what it names, for the message."""
    if name not in choices:
        raise unknown(kind, name, choices)


def require_count(name: str, value: object, minimum: int = 1) -> None:
    """Refuses a `value` that is not an integer of at least `minimum`. A bool does not count."""
    is_whole = hasattr(value, "__index__") and not isinstance(value, bool)
    require(
        is_whole and value >= minimum,  # type: ignore[operator]
        f"{name} must be a whole number of at least {minimum}, not {value!r}.",
    )


def require_file(path: Path) -> None:
    """Raises an `InputError` unless `path` is an existing file."""
    require(path.is_file(), f"There is no file {path}.")


def extra(module: str, name: str) -> ModuleType:
    """Imports a `module` that only the extra `name` installs, or else says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"The '{name}' extra needs a package: pip install {module}") from None
