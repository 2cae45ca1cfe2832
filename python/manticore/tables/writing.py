"""Writing tables so that they read back unchanged."""

import csv
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from manticore.errors import require, require_choice
from manticore.hdf5 import create_hdf5
from manticore.storage import atomically
from manticore.tables.quantities import portable_unit
from manticore.tables.table import LoadedTable
from manticore.tables.values import as_texts, escape_formula

_SEPARATORS = {"ascii.csv": ",", "ascii.tab": "\t", "ascii.basic": " "}
_FORMATS = {
    ".csv": "ascii.csv",
    ".tsv": "ascii.tab",
    ".txt": "ascii.basic",
    ".dat": "ascii.basic",
    ".ecsv": "ascii.ecsv",
    ".fits": "fits",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".vot": "votable",
}
_CELLS = 400_000  # that are turned into text at a time
_NAME = re.compile(r"name|id$|^id|label|desig|obj|code|version", re.IGNORECASE)
_NOT_A_MEASURE = re.compile(rb"^0\d+$|^\d+[eE]\d+$|^\d{16,}$|_", re.MULTILINE)


def table_format(path: Path) -> str:
    """Astropy's name for the format that the ending of `path` stands for. It refuses
    other endings."""
    require_choice("ending for a table", path.suffix.lower(), _FORMATS)
    return _FORMATS[path.suffix.lower()]


def is_plain_text(path: Path) -> bool:
    """Whether `path` names a table of separated text, which cannot state units or types."""
    return table_format(path) in _SEPARATORS


def as_written(source: LoadedTable, measures: Collection[int], typed: bool) -> Any:
    """A copy of the astropy table in `source` that is fit to write, with distinct column names.

    The cells of plain text stay as they are, unless `typed`. Then they become numbers where that
    loses nothing, and in the columns whose indices are among the `measures`.
    """
    from astropy.table import Table

    copy = Table()
    for index, (name, column) in enumerate(zip(source.names, source.table.itercols(), strict=True)):
        if typed and source.lines is not None:
            column = _typed(source, index, index in measures)
            column.unit = portable_unit(source.unit(index + 1))
        copy.add_column(column, name=name or f"col{index + 1}", rename_duplicate=True, copy=False)
    return copy


def write_table(path: Path, table: Any) -> None:
    """Writes an astropy table atomically, in the format that the ending of `path` stands for."""
    kind = table_format(path)
    with atomically(path) as partial:
        if kind.startswith("ascii"):
            with partial.open("w", encoding="utf-8", newline="") as file:
                if kind in _SEPARATORS:
                    _write_plain(file, table, _SEPARATORS[kind])
                else:
                    _write_ecsv(file, table)
            return
        for name in table.colnames if kind == "fits" else ():
            require(name.isascii(), f"FITS cannot name a column '{name}'. Choose another format.")
        options = {"path": "objects", "serialize_meta": True} if kind == "hdf5" else {}
        opened = create_hdf5(partial) if kind == "hdf5" else nullcontext(partial)
        with opened as target, warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", ".*(W03|W50|did not parse as|recommended that column)"
            )
            _storable(table, kind).write(target, format=kind, **options)


def _typed(source: LoadedTable, index: int, is_measure: bool) -> Any:
    """A column of text as numbers, if that loses nothing. Names such as 007, 2005E3 and
    1.10 stay."""
    from astropy.table import Column, MaskedColumn

    cells = source.table.columns[index].data
    blank = cells == b""
    given = cells[~blank]

    def column(values: Any) -> Any:
        return MaskedColumn(values, mask=blank) if blank.any() else Column(values)

    with suppress(ValueError, OverflowError):
        if (given.astype(np.int64).astype(bytes) == given).all():
            return column(np.where(blank, b"0", cells).astype(np.int64))
    with suppress(ValueError):  # with InputError
        if is_measure:
            return column(source.numbers(index + 1))
        values = np.where(blank, b"nan", cells).astype(np.float64)
        if _are_measures(
            given, values[~blank], not index or bool(_NAME.search(source.names[index]))
        ):
            return column(values)
    return Column(cells)


def _are_measures(cells: Any, values: Any, may_be_names: bool) -> bool:
    """Whether numbers can stand for the cells: zeros at their ends are no more than a format."""
    if _NOT_A_MEASURE.search(b"\n".join(cells.tolist())):
        return False
    point = np.strings.find(cells, b".")
    lengths = np.strings.str_len(cells)
    decimals = np.where(point < 0, 0, lengths - point - 1)
    has_exponent = np.strings.find(np.strings.lower(cells), b"e") >= 0
    is_padded = (np.strings.endswith(cells, b"0") & (decimals > 1) & ~has_exponent).any()
    if may_be_names:
        return not is_padded and len(np.unique(values)) == len(np.unique(cells))
    return not (is_padded and np.ptp(decimals) and np.ptp(lengths - np.signbit(values)))


def _blocks(table: Any) -> Iterator[Any]:
    rows = 1 + _CELLS // sum(int(np.prod(column.shape[1:])) for column in table.itercols())
    return (table[start : start + rows] for start in range(0, len(table) or 1, rows))


def _write_plain(file: TextIO, table: Any, separator: str) -> None:
    """Writes separated text. A column with several values in each row becomes several columns."""
    needs_quotes = re.compile(r'^$|^#|["\s]' if separator == " " else rf'^#|["\n\r{separator}]')

    def cell(text: str) -> str:
        text = escape_formula(text)
        return '"' + text.replace('"', '""') + '"' if needs_quotes.search(text) else text

    def cells(values: Any) -> list[str]:
        is_plain = values.dtype.kind in "fiub" and not np.ma.is_masked(values)
        return as_texts(values) if is_plain else list(map(cell, as_texts(values)))

    for index, block in enumerate(_blocks(table)):
        columns = [
            ("_".join([name, *map(str, place)]), column[:, *place])
            for name, column in block.columns.items()
            for place in np.ndindex(column.shape[1:])
        ]
        if not index:
            file.write(separator.join(cell(name) for name, _ in columns) + "\n")
        rows = zip(*(cells(values) for _, values in columns), strict=True)
        file.writelines(separator.join(row) + "\n" for row in rows)


def _write_ecsv(file: TextIO, table: Any) -> None:
    """Writes ECSV a block at a time, since astropy holds all of a table's text at once."""
    from astropy.io import ascii as ascii_tables

    table = _storable(table, "ascii.ecsv")
    first = table.columns[0]
    has_marks = first.dtype.kind == "U" and any(
        x.startswith("#") or "\n" in x for x in as_texts(first)
    )
    for index, block in enumerate(_blocks(table)):
        writer = ascii_tables.get_writer(ascii_tables.Ecsv)
        if has_marks:  # or the row would be a comment
            writer.data.splitter.quoting = csv.QUOTE_ALL
        lines = writer.write(block)
        file.writelines(line + "\n" for line in (lines[-len(block) :] if index else lines))


def _storable(table: Any, kind: str) -> Any:
    """The table, with its text, units and blanks in forms that the format `kind` can hold."""
    from astropy.table import Column, MaskedColumn

    table = table.copy(copy_data=False)
    for name, column in list(table.columns.items()):
        if column.unit is not None and kind in ("fits", "votable"):
            column.unit = _storable_unit(column.unit, "fits" if kind == "fits" else "vounit")
        if column.dtype.kind in "SUO":
            texts = np.array(as_texts(column.ravel()), dtype=str).reshape(column.shape)
            stored = np.strings.encode(texts, "utf-8") if kind in ("fits", "hdf5") else texts
            table[name] = Column(stored, unit=column.unit, description=column.description)
        elif kind == "fits" and column.dtype.kind in "iub" and np.ma.is_masked(column):
            table[name] = MaskedColumn(column, dtype=np.int64, fill_value=np.iinfo(np.int64).min)
        elif kind == "votable":  # which would round to these
            column.format = None
            column.meta = {k: x for k, x in column.meta.items() if k not in ("width", "precision")}
    return table


def _storable_unit(unit: Any, standard: str) -> Any:
    """The unit, or else its name as free text where the standard has no such unit."""
    from astropy.units import UnrecognizedUnit

    if re.search("hourangle|littleh", str(unit)):
        unit = portable_unit(str(unit))
    try:
        unit.to_string(standard)
    except ValueError:
        return UnrecognizedUnit(str(unit))
    return unit
