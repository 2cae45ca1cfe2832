"""A table that has been read, and its columns as numbers, angles or text."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require, unknown
from manticore.tables.quantities import bare_name, equinox_in, is_blank, unit_in
from manticore.tables.values import Column, as_texts, is_sexagesimal, number, sexagesimal

_THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class LoadedTable:
    """An astropy table as it was read.

    That of a plain text file holds its cells as text. It also has the `units` of a line of units,
    each row's number among the `lines`, and a count of the `comments` below the header.
    """

    path: Path
    table: Any
    names: Sequence[str]
    units: Sequence[str] = ()
    lines: Array | None = None
    comments: int = 0

    def numbers(self, column: Column) -> Array:
        """The values in a column as float64, with NaN where one is missing. No unit is
        converted."""
        values = self._column(column)
        if values.dtype.kind in "fiub":
            return np.asarray(np.ma.filled(np.ma.asarray(values).astype(np.float64), np.nan))
        if self.lines is not None:
            with suppress(ValueError):
                return np.asarray(np.where(values.data == b"", b"nan", values.data), np.float64)
        return self._parsed(column, number, "a number")

    def is_sexagesimal(self, column: Column) -> bool:
        """Whether a column holds angles such as "12:30:00", to judge by a sample of its rows."""
        values = self._column(column)
        if values.dtype.kind not in "SUO":
            return False
        return any(map(is_sexagesimal, as_texts(values[:: 1 + len(values) // 1000])))

    def sexagesimal(self, column: Column, in_hours: bool) -> Array:
        """A column of sexagesimal angles, in degrees.

        in_hours: whether values that have no mark of hours or degrees are in hours.
        """
        what = "hours, minutes and seconds" if in_hours else "degrees, minutes and seconds"
        return self._parsed(column, partial(sexagesimal, in_hours=in_hours), what)

    def may_have_thousands(self, column: Column) -> bool:
        """Whether a column has commas, all of which could group thousands and not mark decimals."""
        values = self._column(column)
        texts = (
            [t.strip() for t in as_texts(values) if "," in t] if values.dtype.kind in "SUO" else []
        )
        return bool(texts) and all(map(_THOUSANDS.fullmatch, texts))

    def is_single(self, column: Column) -> bool:
        """Whether the file stores a column in single precision."""
        dtype = self._column(column).dtype
        return (dtype.kind, dtype.itemsize) == ("f", 4)

    def unit(self, column: Column) -> str:
        """The unit that the file states for a column, or that its name holds. It may be empty."""
        index = self.index(column)
        info = self.table.columns[index].info
        stated = self.units[index] if self.units else str(info.unit or "")
        if not is_blank(stated):
            return stated
        return "Mpc/h" if info.description == "Mpc/h" else unit_in(self.names[index])

    def equinox(self, column: Column) -> str:
        """The equinox that the file states for a column of equatorial positions, such as "B1950".

        It is empty for J2000, and if none is stated.
        """
        description = self._column(column).info.description or ""
        of_file = str(self.table.meta.get("EQUINOX", ""))
        return equinox_in(self.name(column), self.unit(column), description, of_file)

    def index(self, column: Column) -> int:
        """The place of a column, counted from 0. A name that fits none, or several, is an error."""
        with errors_naming(self.path):
            return _find(column, self.names)

    def name(self, column: Column) -> str:
        """A column's name as the file spells it, with any unit that it holds."""
        return self.names[self.index(column)]

    def has(self, column: Column) -> bool:
        """Whether some column answers to that name. It is true for any column given by number."""
        return isinstance(column, int) or bool(_matches(column, self.names))

    def texts(self, column: Column) -> list[str]:
        """A column's values as text, each on one line, and empty where a value is missing."""
        return [text.strip().replace("\n", " ") for text in as_texts(self._column(column))]

    def place(self, row: int) -> str:
        """Words for a message that say where a row, counted from 0, is in the file: "line 12"."""
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def _column(self, column: Column) -> Any:
        values = self.table.columns[self.index(column)]
        require(
            values.ndim == 1,
            f"{self.path}: column {column!r} holds more than one value in each row.",
        )
        return values

    def _parsed(self, column: Column, parse: Callable[[str], float], what: str) -> Array:
        results = np.empty(len(self.table))
        for row, text in enumerate(as_texts(self._column(column))):
            try:
                results[row] = parse(text)
            except ValueError:
                raise InputError(
                    f"{self.path}: {self.place(row)} has {text!r} in column {column!r}, not {what}."
                ) from None
        return results


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Turns any error in the block into an `InputError` whose message begins with `path`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except Exception as error:  # astropy's readers raise many kinds
        raise InputError(f"{path} cannot be read as a table: {error}") from error


def _find(column: Column, names: Sequence[str]) -> int:
    if isinstance(column, int):
        require(1 <= column <= len(names), f"it has {len(names)} columns, so no column {column}.")
        return column - 1
    if not (matches := _matches(column, names)):
        raise unknown("column", column, names)
    require(len(matches) == 1, f"more than one column is called '{column}'.")
    return matches[0]


def _matches(column: str, names: Sequence[str]) -> list[int]:
    """The indices of the names that equal `column`; or else of those that do in another letter
    case; or else of those that do without their unit."""
    forms: list[Callable[[str], str]] = [str, str.lower, lambda name: bare_name(name).lower()]
    for form, wanted in zip(forms, (column, column.lower(), column.lower()), strict=True):
        if matches := [i for i, name in enumerate(names) if form(name) == wanted]:
            return matches
    return []
