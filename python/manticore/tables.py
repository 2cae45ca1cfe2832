"""Reading tables, as people save them."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require, unknown

Column = str | int
"""A column's name, in any letter case, or its number counted from 1."""

_SELF_DESCRIBING = {".fits", ".fit", ".fts", ".h5", ".hdf5", ".ecsv", ".vot", ".xml", ".parquet"}
_SEPARATORS = "\t;|,"
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_MISSING = ("", "na", "n/a", "null", "none", "-", "--", "---", *_SPREADSHEET_ERRORS)
_SAMPLE_ROWS = 200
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
        with _naming(self.path):
            return _numbers(self.table.columns[_find(column, self.names)], column, list(self.lines))

    def has(self, column: Column) -> bool:
        return isinstance(column, int) or column.lower() in map(str.lower, self.names)

    def texts(self, column: Column) -> list[str]:
        """As written, and empty where a value is missing."""
        with _naming(self.path):
            index = _find(column, self.names)
            if self.lines:
                return [
                    row[index].strip() for row in _split_all(self.lines.values(), self.separator)
                ]
            return [text.strip() for text in _as_texts(self.table.columns[index])]

    def as_written(self) -> Any:
        """A copy with distinct column names. Identifiers such as 007 and 2005E3 stay text."""
        from astropy.table import Table

        columns = list(self.table.columns.values())
        rows = _split_all(self.lines.values(), self.separator)
        for index, texts in enumerate(zip(*rows, strict=True)):
            if columns[index].dtype.kind in "if" and _IDENTIFIER.search("\n".join(texts)):
                columns[index] = np.array(texts)
        copy = Table()
        for index, (name, column) in enumerate(zip(self.names, columns, strict=True), start=1):
            copy.add_column(column, name=name or f"col{index}", rename_duplicate=True)
        return copy


def read_columns(path: Path, columns: Sequence[Column]) -> list[Array]:
    """Float64 arrays of the given columns, with NaN where a value is missing."""
    table = read_table(path, columns)
    return [table.numbers(column) for column in columns]


def read_table(path: Path, wanted: Sequence[Column], numbers: int = 2) -> LoadedTable:
    """In a text file, the `wanted` names show which line is the header, and the least count of
    `numbers` in a row shows the separator."""
    from astropy.table import Table
    from astropy.units import UnitsWarning

    require(path.is_file(), f"There is no file {path}.")
    with _naming(path):
        if Path(path.name.lower().removesuffix(".gz")).suffix not in _SELF_DESCRIBING:
            return _read_text(path, wanted, numbers)
        with warnings.catch_warnings(action="ignore", category=UnitsWarning):
            table = Table.read(path)
        return LoadedTable(path, table, table.colnames)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except Exception as error:  # astropy's readers raise many kinds
        raise InputError(f"{path} cannot be read as a table: {error}") from error


def _read_text(path: Path, columns: Sequence[Column], numbers: int) -> LoadedTable:
    from astropy.io import ascii as ascii_tables
    from astropy.utils.data import get_readable_fileobj

    with get_readable_fileobj(str(path), encoding="utf-8-sig") as file:
        lines = dict(enumerate(file.read().splitlines(), start=1))
    lines = {number: line for number, line in lines.items() if line.strip(_SEPARATORS + ' "')}
    rows = {number: line for number, line in lines.items() if not _is_comment(line)}
    require(rows, "it holds no rows.")
    separator, width = _layout(list(rows.values()), numbers)

    first = _first_data_line(rows, separator, width, _wanted_names(columns))
    above = [_split(line.lstrip("# "), separator) for n, line in lines.items() if n < first]
    names = _header([row for row in above if len(row) == width], columns, width)
    rows = {number: line for number, line in rows.items() if number >= first}

    try:
        body = [line if separator != " " else " ".join(line.split()) for line in rows.values()]
        table = ascii_tables.read(
            body, format="no_header", delimiter=separator, comment=None, guess=False
        )
    except ascii_tables.InconsistentTableError:
        for number, line in rows.items():
            found = len(_split(line, separator))
            require(found == width, f"line {number} has {found} values, but most have {width}.")
        raise
    return LoadedTable(path, table, names, rows, separator)


def _is_comment(line: str) -> bool:
    start = line.lstrip()[:8].lower()
    return start.startswith(("#", "```")) and not start.startswith(_SPREADSHEET_ERRORS)


def _layout(rows: list[str], numbers: int) -> tuple[str, int]:
    """The separator, and the number of values, that most rows have."""
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
    widths = {}
    for separator in _SEPARATORS + " ":
        split = [_split(row, separator) for row in sample]
        widths[separator] = Counter(
            len(values) for values in split if len(values) > 1 and _census(values)[0] >= numbers
        )
    most = max(counts.total() for counts in widths.values())
    separator = next((s for s, counts in widths.items() if 2 * counts.total() >= most > 0), " ")
    return separator, widths[separator].most_common(1)[0][0] if most else 0


def _split(line: str, separator: str) -> list[str]:
    return [value.strip() for value in next(_split_all([line], separator))]


def _split_all(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    tidy = (" ".join(line.split()) if separator == " " else line for line in lines)
    return csv.reader(tidy, delimiter=separator or ",", skipinitialspace=True)


def _parse(text: str) -> float:
    """Reads decimal commas and typeset minus signs too."""
    text = text.strip().lower()
    return np.nan if text in _MISSING else float(text.replace(",", ".").replace("−", "-"))


def _census(values: list[str]) -> tuple[int, int]:
    """How many values are numbers, and how many are text. Missing values are neither."""
    parsed = []
    for value in values:
        with suppress(ValueError):
            parsed.append(_parse(value))
    return int(np.isfinite(parsed).sum()), len(values) - len(parsed)


def _first_data_line(rows: dict[int, str], separator: str, width: int, wanted: set[str]) -> int:
    """The first of three rows in a row that are not titles, names or units."""
    run: list[int] = []
    for number, line in rows.items():
        values = _split(line, separator)
        numbers, texts = _census(values)
        is_header = wanted & {value.lower() for value in values} if wanted else texts > 1
        if run and not numbers and len(values) == width and not is_header:
            continue  # an object with only a name
        is_preamble = len(values) != width and texts > numbers if numbers else texts or "-" in line
        run = [] if is_preamble else [*run, number]
        if len(run) == 3:
            break
    require(run, "it holds no rows of numbers.")
    return run[0]


def _wanted_names(columns: Sequence[Column]) -> set[str]:
    return {column.lower() for column in columns if isinstance(column, str)}


def _header(candidates: list[list[str]], columns: Sequence[Column], width: int) -> list[str]:
    """The line above the data that has most of the wanted names; the lowest, if several do."""
    wanted = _wanted_names(columns)
    if not wanted:
        return [""] * width
    require(
        candidates,
        f"no line above the data names its {width} columns. Add one, or give columns by number.",
    )
    return max(reversed(candidates), key=lambda row: len(wanted & {name.lower() for name in row}))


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


def _numbers(values: Any, column: Column, lines: Sequence[int] | None = None) -> Array:
    require(values.ndim == 1, f"column {column!r} holds more than one value in each row.")
    if values.dtype.kind in "fiub":
        return np.asarray(np.ma.filled(np.ma.asarray(values).astype(np.float64), np.nan))
    numbers = np.empty(len(values))
    for row, text in enumerate(_as_texts(values)):
        try:
            numbers[row] = _parse(text)
        except ValueError:
            place = f"line {lines[row]}" if lines else f"row {row + 1}"
            raise InputError(f"{place} has {text!r} in column {column!r}, not a number.") from None
    return numbers
