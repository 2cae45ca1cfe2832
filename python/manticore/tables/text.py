"""Finding the separator, the header and the rows of a table in plain text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, count, takewhile
from typing import Any, NamedTuple

import numpy as np

from manticore.errors import require
from manticore.tables.values import SPREADSHEET_ERRORS, Column, is_sexagesimal, number

_SEPARATORS = "\t;|,"
_BLANKS = _SEPARATORS + ' "'
_SAMPLE_ROWS = 200
_QUOTED_CELL = re.compile(r'(?<![^\t;|,\n])"(?:[^"]|""){0,1000}+"(?![^\t;|,\n])')


class TextTable(NamedTuple):
    table: Any
    names: list[str]
    lines: dict[int, str]
    separator: str


def read_text(text: str, columns: Sequence[Column], numbers: int) -> TextTable:
    """The names among `columns` show which line is the header, and the least count of `numbers` in
    a row shows the separator."""
    from astropy.io import ascii as ascii_tables

    rows = _records(text)
    comments = {n: rows.pop(n) for n in _comments(rows)} if "#" in text or "`" in text else {}
    require(rows, "it holds no rows.")
    separator, width = _layout(list(rows.values()), numbers)

    first = _first_data_line(rows, separator, width, _wanted_names(columns))
    preamble = {n: rows.pop(n) for n in list(takewhile(lambda n: n < first, rows))}
    preamble |= {n: line for n, line in comments.items() if n < first}
    above = [_split(line.lstrip("# "), separator) for _, line in sorted(preamble.items())]
    names = _header([row for row in above if len(row) == width], columns, width)

    try:
        body = list(_tidy(rows.values(), separator))
        table = ascii_tables.read(
            body, format="no_header", delimiter=separator, comment=None, guess=False
        )
    except ascii_tables.InconsistentTableError:
        for n, line in rows.items():
            found = len(_split(line, separator))
            require(found == width, f"line {n} has {found} values, but most have {width}.")
        raise
    return TextTable(table, names, rows, separator)


def _records(text: str) -> dict[int, str]:
    """The lines that hold a value, by number. A quoted cell with line breaks in it stays on its
    first line."""
    if '"' in text:
        text = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", "\0"), text)
    lines = text.splitlines()
    numbers: Iterable[int] = count(1)
    if "\0" in text:
        numbers = accumulate([1 + line.count("\0") for line in lines], initial=1)
        lines = [line.replace("\0", " ") for line in lines]
    return {n: line for n, line in zip(numbers, lines, strict=False) if line.strip(_BLANKS)}


def _comments(lines: dict[int, str]) -> list[int]:
    marked = (n for n, line in lines.items() if line.lstrip().startswith(("#", "```")))
    return [n for n in marked if not lines[n].lstrip().lower().startswith(SPREADSHEET_ERRORS)]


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
    return [value.strip() for value in next(split_all([line], separator))]


def split_all(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(_tidy(lines, separator), delimiter=separator or ",", skipinitialspace=True)


def _tidy(lines: Iterable[str], separator: str) -> Iterable[str]:
    return (" ".join(line.split()) for line in lines) if separator == " " else lines


def _census(values: list[str]) -> tuple[int, int]:
    """How many values are numbers, and how many are text. Missing values are neither."""
    parsed = []
    for value in values:
        with suppress(ValueError):
            parsed.append(0 if is_sexagesimal(value) else number(value))
    return int(np.isfinite(parsed).sum()), len(values) - len(parsed)


def _first_data_line(rows: dict[int, str], separator: str, width: int, wanted: set[str]) -> int:
    """The first of three rows in a row that are not titles, names or units."""
    run: list[int] = []
    below_header = False
    for n, line in rows.items():
        values = _split(line, separator)
        numbers, texts = _census(values)
        is_header = wanted & {value.lower() for value in values} if wanted else texts > 1
        if not numbers and len(values) == width and not is_header:
            if run:
                continue  # an object with only a name
            if below_header and texts == 1 and values[0] and not any(values[1:]):
                run = [n]
                continue
        below_header = bool(is_header)
        is_preamble = len(values) != width and texts > numbers if numbers else texts or "-" in line
        run = [] if is_preamble else [*run, n]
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
