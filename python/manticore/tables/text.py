"""Finding the separator, the header and the rows of a table in plain text.

Below the header, every line that holds a value is a row, a counted comment, or an error.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, count, islice, takewhile
from typing import Any, NamedTuple

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require
from manticore.tables.quantities import bare_name, is_blank, is_frame, parse_unit
from manticore.tables.values import (
    SPREADSHEET_ERRORS,
    Column,
    is_sexagesimal,
    number,
    unescape_formula,
)

_SAMPLE_ROWS = 200
_RULE = re.compile(r"[-=_+:|;,\s]*")
_NUMBERED = re.compile(r"\s*#\d{1,9}[\t;|, ]")
_NAME_AND_LABELS = re.compile(r'"[^"]*"|\S+(?: +(?:\[[^]]*\]|\([^)]*\))(?!\S))*')

_SEPARATORS = "\t;|, "
_QUOTED_CELL = re.compile(r'(?<![^\t;|, \n])"(?:[^"]|""){0,1000}+"(?![^\t;|, \n])')
_TAB_OR_QUOTED = re.compile(r'("[^"]*")|\t')
_ROWS = 8192


class TextTable(NamedTuple):
    """`table` holds the cells as text. `lines` has each row's line number."""

    table: Any
    names: list[str]
    units: list[str]
    lines: Array
    comments: int


@dataclass(frozen=True)
class _Layout:
    """How the rows of one file look.

    numeric: whether each column mostly holds numbers. least: how many numbers make a row.
    first: what the first column holds: a "measure" that is wanted, a "serial" number, or a "name".
    """

    separator: str
    numeric: list[bool]
    least: int
    first: str

    @property
    def width(self) -> int:
        return len(self.numeric)

    def has_numbers(self, line: str) -> bool:
        """Whether it has the width of a row, and enough numbers."""
        kinds = _kinds(_split(line, self.separator))
        return len(kinds) == self.width and kinds.count("number") >= self.least

    def is_row(self, line: str) -> bool:
        """Whether a line `has_numbers`, and has no text where other rows have numbers."""
        kinds = zip(_kinds(_split(line, self.separator)), self.numeric, strict=False)
        return self.has_numbers(line) and ("text", True) not in kinds

    def labels(self, line: str) -> list[str]:
        """The names or units in a line that may be a comment."""
        bare = line.strip(" ").lstrip("#").lstrip(" ")
        ways = [_split(bare, self.separator), _split(line, self.separator)]
        if self.separator == " ":
            ways.insert(0, [name.strip('"') for name in _NAME_AND_LABELS.findall(bare)])
        return next((way for way in ways if len(way) == self.width), ways[0])

    def units(self, line: str, header: str = "") -> list[str]:
        """Each column's unit, if `line` is a line of units; or else nothing. Where spaces are the
        separator, each unit lies under its name in `header`."""
        cells = self.labels(line)
        if self.separator != " ":
            cells += [""] * (self.width - len(cells))
        elif len(cells) != self.width:
            cells = _aligned(line.replace("#", " "), header.replace("#", " "))
        found = [x for x, numeric in zip(cells, self.numeric, strict=False) if numeric and x != "1"]
        if len(cells) != self.width or "number" in _kinds(found):
            return []
        found = [x for x in found if not is_blank(x)]
        known = sum(parse_unit(x) is not None or is_frame(x) for x in found)
        return cells if 2 * known >= len(found) > 0 else []


def read_text(text: str, columns: Sequence[Column], numbers: int) -> TextTable:
    """Splits plain `text` into a table of cells, with the names and units of its columns.

    The names among `columns` show which line is the header. The separator is the one that gives
    most rows at least `numbers` numbers.
    """
    from astropy.table import Table

    lines = _numbered_lines(text)
    require(lines, "it holds no rows.")
    wanted = {column.lower() for column in columns if isinstance(column, str)}
    marked = {n for n, line in lines.items() if _is_marked(line)}
    layout = _layout(lines, marked, wanted, numbers, 1 in columns)
    comments = {n for n in marked if not _is_named_row(lines[n], layout)}

    first = next((n for n, x in lines.items() if n not in comments and layout.is_row(x)), 0)
    first = first or next(
        n for n, x in lines.items() if n not in comments and layout.has_numbers(x)
    )
    above = {n: lines[n] for n in takewhile(lambda n: n < first, lines)}
    header = _header(above, layout, wanted)
    names = (
        list(map(unescape_formula, layout.labels(above[header]))) if header else [""] * layout.width
    )
    stated = {n: layout.units(x, above.get(header, "")) for n, x in above.items() if n > header}
    units_line = next(
        (n for n, units in stated.items() if units and (header or n not in comments)), 0
    )
    labels = [above[n] for n in (header, units_line) if n]

    # A line that is only guessed to be the header may be a title, with more titles below it.
    is_sure = header and (wanted or (header not in comments and layout.separator != " "))
    starts = (
        n for n, x in above.items() if n > header and n not in comments and _is_broken(x, layout)
    )
    start = header + 1 if is_sure else next(starts, first)
    for n in above:
        if n < start or n == units_line or _RULE.fullmatch(above[n]):
            del lines[n]
    skipped = _comments(lines, comments, labels, layout)
    for n in skipped:
        del lines[n]

    cells = _columns_of(lines, layout.separator, layout.width)
    units = stated.get(units_line) or [""] * layout.width
    return TextTable(Table(cells, copy=False), names, units, np.fromiter(lines, int), len(skipped))


def _is_marked(line: str) -> bool:
    line = line.lstrip()
    return line.startswith(("#", "```")) and not line.lower().startswith(SPREADSHEET_ERRORS)


def _is_named_row(line: str, layout: _Layout) -> bool:
    """Whether a line that starts with # is the row of an object with a name such as #1."""
    if layout.first != "name" or not _NUMBERED.match(line):
        return False
    kinds = _kinds(_split(line, layout.separator))
    is_blank_row = len(kinds) == layout.width and "text" not in kinds[1:]
    return is_blank_row or layout.has_numbers(line)


def _is_broken(line: str, layout: _Layout) -> bool:
    """Whether a line above the first good row is more like a row than like a title."""
    kinds = _kinds(_split(line, layout.separator))
    return layout.has_numbers(line) or kinds.count("number") >= max(kinds.count("text"), 1)


def _comments(
    lines: dict[int, str], marked: set[int], labels: list[str], layout: _Layout
) -> list[int]:
    """The numbers of the marked lines, the rules, and repeats of the header and units in
    `labels`."""
    names = layout.labels(labels[0]) if labels else []
    for n in sorted(marked & lines.keys()):
        line = lines[n].lstrip()
        cells = layout.labels(line)
        require(
            cells == names or sorted(cells) != sorted(names),
            f"line {n} names the columns again, but in another order.",
        )
        require(
            line[1:2] in "# "
            or layout.first == "measure"
            or not (layout.is_row(line) or layout.is_row(line[1:])),
            f"line {n} could be a comment, or a row whose name starts with #. Put a space after "
            "the # of a comment, or put the name in quotes.",
        )
    repeats = {line.strip("\ufeff ") for line in labels}
    return [
        n
        for n, line in lines.items()
        if n in marked or line.strip("\ufeff ") in repeats or _RULE.fullmatch(line)
    ]


def _layout(
    lines: dict[int, str], marked: set[int], wanted: set[str], least: int, wants_first: bool
) -> _Layout:
    """The layout that most rows have. A separator that parts the wanted names is tried first."""
    rows = [x for n, x in lines.items() if n not in marked or _NUMBERED.match(x)]
    sample, top = rows[:: 1 + len(rows) // _SAMPLE_ROWS], list(islice(lines.values(), _SAMPLE_ROWS))
    found = {}
    for separator in _SEPARATORS:
        kinds = (_kinds(_split(row, separator)) for row in sample)
        found[separator] = [x for x in kinds if len(x) > 1 and x.count("number") >= least]
    most = max(map(len, found.values()))
    require(most, "it holds no rows of numbers.")
    separator = max(
        (s for s in _SEPARATORS if 2 * len(found[s]) >= most),
        key=lambda s: (
            s != " " and 1 + max(_matches(_split(x.lstrip("# "), s), wanted) for x in top)
        ),
    )
    widths = Counter(map(len, found[separator]))
    names = max((_split(x.lstrip("# "), separator) for x in top), key=lambda x: _matches(x, wanted))
    width = max(widths, key=lambda n: (widths[n], n == len(names)))
    columns = zip(*(kinds for kinds in found[separator] if len(kinds) == width), strict=True)
    numeric = [x.count("number") >= x.count("text") for x in columns]
    wants_first |= any(_matches(_split(x.lstrip("# "), separator)[:1], wanted) for x in top)
    starts = [x[0] for row in sample if len(x := _split(row, separator)) == width]
    starts = [x for x in starts if _kinds([x]) == ["number"]]
    first = "measure" if wants_first else "serial" if all(map(str.isdigit, starts)) else "name"
    return _Layout(separator, numeric, least, first if numeric[0] and starts else "name")


def _kinds(cells: list[str]) -> list[str]:
    """Whether each cell is a "number", is "text", or is "missing"."""

    def kind(cell: str) -> str:
        try:
            return "number" if np.isfinite(number(cell)) else "missing"
        except ValueError:
            return "number" if is_sexagesimal(cell) else "text"

    return list(map(kind, cells))


def _matches(names: list[str], wanted: set[str]) -> int:
    return len(wanted & {form.lower() for name in names for form in (name, bare_name(name))})


def _header(above: dict[int, str], layout: _Layout, wanted: set[str]) -> int:
    """The number of the line that has most of the wanted names, or else names for most columns of
    numbers; the lowest, if several do. It is 0 if there is none."""
    labels = {n: layout.labels(line) for n, line in above.items()}
    matches = {n: _matches(names, wanted) for n, names in labels.items()}

    def has_names(n: int) -> bool:
        kinds = [x for x, numeric in zip(_kinds(labels[n]), layout.numeric, strict=True) if numeric]
        is_text = "number" not in kinds and 2 * kinds.count("text") > len(kinds)
        return is_text and not _RULE.fullmatch(above[n])

    fitting = [n for n in above if len(labels[n]) == layout.width and (matches[n] or has_names(n))]
    if wanted and not fitting:
        named = max(above, key=matches.__getitem__, default=0)
        near = f" (line {named} names {len(labels[named])})" if matches.get(named) else ""
        raise InputError(
            f"no line above the data names its {layout.width} columns{near}. Add one, or give "
            "columns by number."
        )
    return max(
        fitting,
        key=lambda n: (matches[n], not _is_marked(above[n]), not layout.units(above[n]), n),
        default=0,
    )


def _aligned(line: str, header: str) -> list[str]:
    """The word of `line` that lies under each name; or nothing, unless each lies under one."""
    names = list(re.finditer(r"\S+", header.expandtabs()))
    cells = [""] * len(names)
    for word in re.finditer(r"\S+", line.expandtabs()):
        under = [
            i for i, x in enumerate(names) if x.start() < word.end() and word.start() < x.end()
        ]
        if len(under) != 1 or cells[under[0]]:
            return []
        cells[under[0]] = word[0]
    return cells


def _numbered_lines(text: str) -> dict[int, str]:
    """The lines that hold a value, by number. A quoted cell keeps its line breaks."""
    require("\0" not in text, "it is not UTF-8 text. Save it as UTF-8.")
    if '"' in text:
        text = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", "\0"), text)
    lines = text.split("\n")
    numbers: Iterable[int] = count(1)
    if "\0" in text:
        numbers = accumulate([1 + line.count("\0") for line in lines], initial=1)
        lines = [line.replace("\0", "\n") for line in lines]
    blanks = _SEPARATORS + '"\f\x1a\xa0'
    return {n: line for n, line in zip(numbers, lines, strict=False) if line.strip(blanks)}


def _split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split() if separator == " " else [x.strip() for x in line.split(separator)]
    if separator == " ":
        line = _TAB_OR_QUOTED.sub(lambda found: found[1] or " ", line.strip())
    try:
        return [
            x.strip() for x in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:  # its quotes belong to another separator
        return [line]


def _columns_of(rows: Mapping[int, str], separator: str, width: int) -> list[Array]:
    """Each column's cells as UTF-8, without the apostrophes that guard them in a spreadsheet."""
    stream = _whole_rows(rows, separator, width)
    blocks = []
    while block := list(islice(stream, _ROWS)):
        blocks.append([np.array(list(map(str.encode, x))) for x in zip(*block, strict=True)])
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _whole_rows(rows: Mapping[int, str], separator: str, width: int) -> Iterator[list[str]]:
    for n, line in rows.items():
        cells = _split(line, separator)
        if len(cells) != width or "\n" in line:
            require(
                len(cells) == width, f"line {n} has {len(cells)} values, but most have {width}."
            )
            whole = [len(_split(x.replace('"', "x"), separator)) == width for x in line.split("\n")]
            require(
                not all(whole),
                f'the quote on line {n} joins whole rows into one. Remove it, or write it as """".',
            )
        yield list(map(unescape_formula, cells)) if "'" in line else cells
