"""Telling a table's format, and reading it.

Astropy reads the binary formats, and the kinds of text that declare their columns: ECSV, VOTable,
IPAC, and CDS with or without a ReadMe. Any other text goes to `tables.text`.
"""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatch
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from manticore.arrays import Array
from manticore.errors import require, require_file
from manticore.machine import require_memory
from manticore.tables.quantities import as_numbers, equinox_in, to_icrs
from manticore.tables.table import LoadedTable, errors_naming
from manticore.tables.text import read_text
from manticore.tables.values import Column

_BINARY = {
    **dict.fromkeys((".fits", ".fit", ".fts"), "fits"),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), "hdf5"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
}
_CUT_OFF = re.compile(r"QUERY_STATUS\W+(value\W+)?OVERFLOW|truncated result")
_TEXT_IN_VOTABLE = re.compile(r"<CSV[^>]*><!\[CDATA\[(.*?)\]\]>", re.DOTALL)
_BYTES_PER_CHARACTER = 4  # at least

_CDS_HEADING = "Byte-by-byte Description of file"
_CDS_SECTION = re.compile(
    rf"^{_CDS_HEADING}s?:(.*\n(?:.*\n)*?)-{{9,}}\s*\n.*\n-{{9,}}\s*\n(?:.*\n)+?-{{9,}}",
    re.MULTILINE | re.IGNORECASE,
)
_CDS_NULL = re.compile(r"\*?\s*(?:[\[\]]\S*[\[\]])?\s*\*?\?=(\S+)")
_CDS_PARTS = {"m": 60, "dm": 600, "s": 3600, "ds": 36_000, "cs": 360_000}
_IPAC_TYPES = r"(?:[ -]*(?:i|int|integer|l|long|d|double|r|real|f|float|c|char|date)[ -]*\|)+"
_IPAC = re.compile(
    rf"(?:\\.*\n\s*)+\||\|.*\|[ \t]*\n\|{_IPAC_TYPES}|\|.*\|[ \t]*\n [^|\n]*(\n|$)", re.IGNORECASE
)


def read_columns(path: Path, columns: Sequence[Column]) -> list[Array]:
    """Float64 arrays of the given columns, with NaN where a value is missing."""
    table = read_table(path, columns)
    return [table.numbers(column) for column in columns]


def read_table(path: Path, wanted: Sequence[Column], numbers: int = 2) -> LoadedTable:
    """Reads a table in any format that is known, which may be gzipped.

    The ending tells the binary formats, and the content tells the kinds of text. For plain text,
    the `wanted` columns show which line is the header, and a row holds at least `numbers` numbers.
    """
    from astropy.units import UnitsWarning
    from astropy.utils.data import get_readable_fileobj

    require_file(path)
    name = path.name[:-3] if path.suffix.lower() == ".gz" else path.name
    kind = _BINARY.get(Path(name).suffix.lower())
    if not kind:
        needed, advice = _BYTES_PER_CHARACTER * path.stat().st_size, "Save it as FITS."
        require_memory(needed, f"Reading {path}", advice=advice)
    with (
        errors_naming(path),
        warnings.catch_warnings(action="ignore", category=UnitsWarning),
        get_readable_fileobj(str(path), encoding="binary" if kind else "utf-8-sig") as file,
    ):
        if kind:
            warnings.filterwarnings("ignore", ".*recommended that column names")
            table = _read_binary(file, kind)
            _require_whole(str(table.meta))
            return _loaded(path, table)
        _require_whole(text := file.read())
        if embedded := text.lstrip().startswith("<") and _TEXT_IN_VOTABLE.search(text):
            text = "\n" * text.count("\n", 0, embedded.start()) + embedded[1]
        elif (table := _read_described(text, path.with_name(name))) is not None:
            return _loaded(path, table)
        return LoadedTable(path, *read_text(text, wanted, numbers))


def _loaded(path: Path, table: Any) -> LoadedTable:
    """Wraps an astropy table. Times and coordinates that astropy stored become plain columns."""
    from astropy.table import represent_mixins_as_columns
    from astropy.utils.data_info import serialize_context_as

    if table.has_mixin_columns:
        with serialize_context_as("ecsv"):
            table = represent_mixins_as_columns(table)
    return LoadedTable(path, table, table.colnames)


def _require_whole(text: str) -> None:
    require(
        not (("OVERFLOW" in text or "truncated" in text) and _CUT_OFF.search(text)),
        "the server cut this export off at its limit on rows, so it is not the whole table. "
        "Export it again without that limit.",
    )


def _read_binary(file: BinaryIO, kind: str) -> Any:
    """The astropy table in a binary file. HDF5 may have a dataset for each column instead."""
    from astropy.table import Table

    if kind != "hdf5":
        return Table.read(file, format=kind)
    with h5py.File(file) as root:
        lists = {k: x for k, x in root.items() if getattr(x, "ndim", 0) == 1 and not x.dtype.names}
        lists = {k: x[...] for k, x in lists.items() if not k.endswith("__table_column_meta__")}
        return Table(lists) if lists else Table.read(root, format=kind)


def _read_described(text: str, path: Path) -> Any:
    """The astropy table of text that declares its columns, or None for any other text."""
    from astropy.table import Table

    start = text[:200_000].lstrip()
    if start.startswith("# %ECSV"):
        # Astropy leaves a name such as #1 unquoted, and then takes its row for a comment.
        return Table.read(re.sub(r"(?m)^(#[^#\s,]+)(?=[ ,])", r'"\1"', text), format="ascii.ecsv")
    if start.startswith("<") and "<VOTABLE" in start:
        return _read_votable(text)
    if _IPAC.match(start):
        return _read_with_nulls(text, "Ipac")
    if _CDS_HEADING in start:
        return _with_degrees(_read_with_nulls(text, "Cds"))
    readme = path.with_name("ReadMe")
    for section in _CDS_SECTION.finditer(readme.read_text("utf-8") if readme.is_file() else ""):
        if any(fnmatch(path.name, name) for name in re.split(r"[\s,]+", section[1])):
            return _with_degrees(_read_with_nulls(f"{section[0]}\n{text}", "Cds"))
    return None


def _read_votable(text: str) -> Any:
    """The one table of a VOTable. The description of a column in FK4 gains its equinox."""
    from astropy.io.votable import parse

    document = parse(BytesIO(text.encode()), verify="ignore")
    tables = list(document.iter_tables())
    if len(tables) != 1:
        raise ValueError(f"it holds {len(tables)} tables. Save the one that you mean on its own.")
    table = tables[0].to_table(use_names_over_ids=True)
    old = {x.ID: x.equinox or "B1950" for x in document.iter_coosys() if "FK4" in (x.system or "")}
    for field, column in zip(tables[0].fields, table.itercols(), strict=True):
        if field.ref in old and not equinox_in(column.description or ""):
            column.description = f"{column.description or ''} ({old[field.ref]})".strip()
    return table


def _read_with_nulls(text: str, kind: str) -> Any:
    """Reads IPAC or CDS text, and masks null values by their number. Astropy compares them as text,
    so it would take 0.00 for a measurement under `?=0`."""
    from astropy.io import ascii as ascii_tables
    from astropy.table import MaskedColumn

    reader = ascii_tables.get_reader(getattr(ascii_tables, kind), fill_values=[("", "0")])
    table = reader.read([line for line in text.split("\n") if line.strip()])
    nulls = [(name, fill[0]) for fill in reader.data.fill_values for name in fill[2:]]
    notes = {column.name: _CDS_NULL.match(column.description or "") for column in table.itercols()}
    for name, null in nulls + [(name, note[1]) for name, note in notes.items() if note]:
        with suppress(ValueError):
            if table[name].dtype.kind in "fi":
                is_null = np.asarray(table[name]) == float(null)
                table[name] = MaskedColumn(table[name], mask=is_null)
    return table


def _with_degrees(table: Any) -> Any:
    """CDS splits a position into up to seven columns. They become an ICRS `ra` and `dec`."""
    from astropy.table import Column

    def joined(prefix: str, whole: str) -> Array:
        parts = {prefix + part: size for part, size in ({whole: 1} | _CDS_PARTS).items()}
        columns = {name: table[name].data for name in parts if name in table.colnames}
        return np.asarray(
            np.sum([as_numbers(x, "", name) / parts[name] for name, x in columns.items()], axis=0)
        )

    if {"RAh", "DEd"} <= set(table.colnames):
        signs = table["DE-"] == "-" if "DE-" in table.colnames else np.signbit(table["DEd"])
        ra = 15 * joined("RA", "h")
        table["DEd"], degrees = abs(table["DEd"]), table["DEd"]
        dec = np.where(np.ma.filled(signs, False), -1, 1) * joined("DE", "d")
        table["DEd"] = degrees
        notes = [
            x.description or "" for x in table.itercols() if re.fullmatch("(RA|DE)[-hdms]", x.name)
        ]
        if equinox := equinox_in(*notes):
            ra, dec = to_icrs(ra, dec, equinox)
        table["ra"], table["dec"] = (Column(x, unit="deg", description="ICRS") for x in (ra, dec))
    return table
