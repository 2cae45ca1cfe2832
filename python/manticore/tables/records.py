"""Lines of plain text, and the cells in them."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, count, islice

import numpy as np

from manticore.arrays import Array
from manticore.errors import require
from manticore.tables.values import unguarded

SEPARATORS = "\t;|, "
_QUOTED_CELL = re.compile(r'(?<![^\t;|, \n])"(?:[^"]|""){0,1000}+"(?![^\t;|, \n])')
_TAB_OR_QUOTED = re.compile(r'("[^"]*")|\t')
_ROWS = 8192


def records(text: str) -> dict[int, str]:
    """The lines that hold a value, by number. A quoted cell keeps its line breaks."""
    require("\0" not in text, "it is not UTF-8 text. Save it as UTF-8.")
    if '"' in text:
        text = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", "\0"), text)
    lines = text.split("\n")
    numbers: Iterable[int] = count(1)
    if "\0" in text:
        numbers = accumulate([1 + line.count("\0") for line in lines], initial=1)
        lines = [line.replace("\0", "\n") for line in lines]
    blanks = SEPARATORS + '"\f\x1a\xa0'
    return {n: line for n, line in zip(numbers, lines, strict=False) if line.strip(blanks)}


def split(line: str, separator: str) -> list[str]:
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


def columns_of(rows: Mapping[int, str], separator: str, width: int) -> list[Array]:
    """Each column's cells as UTF-8, without the apostrophes that guard them in a spreadsheet."""
    stream = _whole_rows(rows, separator, width)
    blocks = []
    while block := list(islice(stream, _ROWS)):
        blocks.append([np.array(list(map(str.encode, x))) for x in zip(*block, strict=True)])
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _whole_rows(rows: Mapping[int, str], separator: str, width: int) -> Iterator[list[str]]:
    for n, line in rows.items():
        cells = split(line, separator)
        if len(cells) != width or "\n" in line:
            require(
                len(cells) == width, f"line {n} has {len(cells)} values, but most have {width}."
            )
            whole = [len(split(x.replace('"', "x"), separator)) == width for x in line.split("\n")]
            require(
                not all(whole),
                f'the quote on line {n} joins whole rows into one. Remove it, or write it as """".',
            )
        yield list(map(unguarded, cells)) if "'" in line else cells
