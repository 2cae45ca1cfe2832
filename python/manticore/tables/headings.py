"""The headings of a tabulated function, such as "# k [1/Mpc]  P(k) [Mpc^3]"."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from manticore.arrays import Array
from manticore.tables.formats import read_table
from manticore.tables.quantities import parse_unit
from manticore.tables.table import LoadedTable

_WORD = re.compile(r"(?:\[[^\]]*\]|\((?:[^()]|\([^()]*\))*\)|[^\s,;|])+")
_GOES_ON = re.compile(r"[\[(/*]|in$|.*pc|h(\W|$)", re.IGNORECASE)
_LABEL = re.compile(r"(?P<name>[^\s\[(]*?)(_(?=[h1]/)|/(?=h$|\(|.*pc)|\s+(in\s+)?|(?=[\[(])|$)")
_ARGUMENT = re.compile(r"\((k|z|k, ?z[^)]*)\)")
_RAISED = re.compile(r"\(([^()]+)\) *(?:\^|\*\*)?(-?\d)")
_SUPERSCRIPTS = str.maketrans("⁻¹²³", "-123")


class Heading(NamedTuple):
    """The `name` and the `unit` above a column, either of which may be empty.

    The name is in lower case, and has lost any argument such as (k).
    """

    name: str = ""
    unit: str = ""


@dataclass(frozen=True)
class TabulatedFunction:
    """A table such as P(k) or n(z), with the `headings` that say what its columns hold.

    `notes` are the lines of text above the numbers. Columns are counted from 0.
    """

    table: LoadedTable
    headings: list[Heading]
    notes: list[str]

    @classmethod
    def read(cls, path: Path) -> TabulatedFunction:
        """Reads a table of at least two columns. In plain text, the headings come from the lowest
        line above the numbers that names every column, and from any line of units below it."""
        from astropy.utils.data import get_readable_fileobj

        table = read_table(path, [1, 2])
        width = len(table.names)
        if table.lines is None:
            named = enumerate(map(_heading, table.names), 1)
            return cls(
                table,
                [x._replace(unit=_heading(f"x {table.unit(i)}").unit or x.unit) for i, x in named],
                [],
            )
        while not any(table.texts(width)):  # a separator ends each line
            width -= 1
        with get_readable_fileobj(str(path), encoding="utf-8-sig") as file:
            notes = [line.strip("#%! \t\r\n") for line in islice(file, table.lines[0] - 1)]
        labels = [""] * width
        for row in filter(lambda row: len(row) == width, map(_labels, reversed(notes))):
            labels = [f"{above} {below}" for above, below in zip(row, labels, strict=True)]
            if any(map(_is_named, row)):
                break  # it was not a row of units
        return cls(table, [_heading(label) for label in labels], notes)

    def find(self, pattern: str) -> list[int]:
        """The indices of the columns whose whole names match the regular expression `pattern`."""
        return [i for i, found in enumerate(self.headings) if re.fullmatch(pattern, found.name)]

    def numbers(self, column: int) -> Array:
        """The values in the column of that index, as float64, with NaN where one is missing."""
        return self.table.numbers(column + 1)

    def mentioned(self) -> list[Heading]:
        """Whatever could be a name and a unit in the notes, from the lowest line up."""
        return [_heading(label) for line in reversed(self.notes) for label in _labels(line)]


def _is_named(label: str) -> bool:
    return bool(re.match(r"(?!h\b|.?pc|none|unitless|dimensionless)[^\W\d]", label, re.IGNORECASE))


def _labels(line: str) -> list[str]:
    """The labels in a line. Spaces divide them, except before a unit."""
    line = re.sub(r'["{}$\\]|(?<!\S)\d+:', "", line)
    words = [word[0] for word in _WORD.finditer(line)]
    if words and not _is_named(words[0]):
        cells = re.split(r"\s*[\t,;|]\s*", line)
        return cells[: len(cells) - (not cells[-1])] if cells[1:] else words
    labels: list[str] = []
    for word in words:
        is_new = not labels or not _GOES_ON.match(word) or (_is_named(word) and word != "in")
        labels.append(word if is_new else f"{labels.pop()} {word}")
    return labels


def _heading(label: str) -> Heading:
    label = _ARGUMENT.sub(lambda m: "z" * (m[1] == "z"), label.strip())
    found = _LABEL.match(label if _is_named(label) else f" {label}")
    assert found
    unit = re.sub("[⁻¹²³]+", r"^\g<0>", found.string[found.end() :]).translate(_SUPERSCRIPTS)
    return Heading(
        found["name"].lower().translate(_SUPERSCRIPTS), _RAISED.sub(_multiplied_out, unit).strip()
    )


def _multiplied_out(raised: re.Match[str]) -> str:
    """A unit such as (Mpc/h)^3 without its brackets, which astropy cannot read."""
    unit = parse_unit(raised[1])
    return raised[0] if unit is None else str(unit ** int(raised[2]))
