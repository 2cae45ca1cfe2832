"""A table that has been read, and its columns as numbers, angles or text."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require, unknown
from manticore.tables.text import split_all
from manticore.tables.values import Column, is_sexagesimal, number, sexagesimal

_THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2},\d{3}")
_IDENTIFIER = re.compile(r"^(0\d+|\d+[eE]\d+|\d{16,})\s*$", re.MULTILINE)


@dataclass(frozen=True)
class LoadedTable:
    """An astropy table as it was read. A text file also has its `lines`, by number."""

    path: Path
    table: Any
    names: Sequence[str]
    lines: dict[int, str] = field(default_factory=dict)
    separator: str = ""

    def numbers(self, column: Column) -> Array:
        """Float64, with NaN where a value is missing."""
        values = self._column(column)
        if values.dtype.kind in "fiub":
            return np.asarray(np.ma.filled(np.ma.asarray(values).astype(np.float64), np.nan))
        return self._parsed(column, number, "a number")

    def is_sexagesimal(self, column: Column) -> bool:
        values = self._column(column)
        return values.dtype.kind in "SUO" and any(map(is_sexagesimal, _as_texts(values[:1000])))

    def sexagesimal(self, column: Column, in_hours: bool) -> Array:
        """In degrees. `in_hours` is for values that do not say."""
        what = "hours, minutes and seconds" if in_hours else "degrees, minutes and seconds"
        return self._parsed(column, partial(sexagesimal, in_hours=in_hours), what)

    def may_have_thousands(self, column: Column) -> bool:
        """Whether its commas could all group digits, and not mark decimals."""
        values = self._column(column)
        texts = (
            [t.strip() for t in _as_texts(values) if "," in t] if values.dtype.kind in "SU" else []
        )
        return bool(texts) and all(map(_THOUSANDS.fullmatch, texts))

    def is_single(self, column: Column) -> bool:
        dtype = self._column(column).dtype
        return (dtype.kind, dtype.itemsize) == ("f", 4)

    def unit(self, column: Column) -> str:
        """As the file states it, without spaces; or empty."""
        return str(self._column(column).unit or "").replace(" ", "")

    def name(self, column: Column) -> str:
        with naming(self.path):
            return self.names[_find(column, self.names)]

    def has(self, column: Column) -> bool:
        return isinstance(column, int) or column.lower() in map(str.lower, self.names)

    def texts(self, column: Column) -> list[str]:
        """As written, and empty where a value is missing."""
        with naming(self.path):
            index = _find(column, self.names)
            if self.lines:
                return [
                    row[index].strip() for row in split_all(self.lines.values(), self.separator)
                ]
            return [text.strip() for text in _as_texts(self.table.columns[index])]

    def as_written(self) -> Any:
        """A copy with distinct column names. Identifiers such as 007 and 2005E3 stay text."""
        from astropy.table import Table

        columns = list(self.table.columns.values())
        rows = split_all(self.lines.values(), self.separator)
        for index, texts in enumerate(zip(*rows, strict=True)):
            if columns[index].dtype.kind in "if" and _IDENTIFIER.search("\n".join(texts)):
                columns[index] = np.array(texts)
        copy = Table()
        for index, (name, column) in enumerate(zip(self.names, columns, strict=True), start=1):
            copy.add_column(column, name=name or f"col{index}", rename_duplicate=True)
        return copy

    def _column(self, column: Column) -> Any:
        with naming(self.path):
            values = self.table.columns[_find(column, self.names)]
            require(values.ndim == 1, f"column {column!r} holds more than one value in each row.")
        return values

    def _parsed(self, column: Column, parse: Callable[[str], float], what: str) -> Array:
        results = np.empty(len(self.table))
        for row, text in enumerate(_as_texts(self._column(column))):
            try:
                results[row] = parse(text)
            except ValueError:
                place = f"line {list(self.lines)[row]}" if self.lines else f"row {row + 1}"
                raise InputError(
                    f"{self.path}: {place} has {text!r} in column {column!r}, not {what}."
                ) from None
        return results


@contextmanager
def naming(path: Path) -> Iterator[None]:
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
    exact = [i for i, name in enumerate(names) if name == column]
    matches = exact or [i for i, name in enumerate(names) if name.lower() == column.lower()]
    if not matches:
        raise unknown("column", column, names)
    require(len(matches) == 1, f"more than one column is called '{column}'.")
    return matches[0]


def _as_texts(values: Any) -> list[str]:
    return list(np.ma.filled(np.ma.asarray(values).astype(str), "").tolist())
