"""Telling a table's format, and reading it through astropy."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import h5py

from manticore.arrays import Array
from manticore.errors import require, require_file
from manticore.machine import require_memory
from manticore.tables.described import read_described
from manticore.tables.table import LoadedTable, naming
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


def read_columns(path: Path, columns: Sequence[Column]) -> list[Array]:
    """Float64 arrays of the given columns, with NaN where a value is missing."""
    table = read_table(path, columns)
    return [table.numbers(column) for column in columns]


def read_table(path: Path, wanted: Sequence[Column], numbers: int = 2) -> LoadedTable:
    """Any file may be gzipped. `read_text` explains `wanted` and `numbers`."""
    from astropy.units import UnitsWarning
    from astropy.utils.data import get_readable_fileobj

    require_file(path)
    name = path.name[:-3] if path.suffix.lower() == ".gz" else path.name
    kind = _BINARY.get(Path(name).suffix.lower())
    if not kind:
        needed, advice = _BYTES_PER_CHARACTER * path.stat().st_size, "Save it as FITS."
        require_memory(needed, f"Reading {path}", advice=advice)
    with (
        naming(path),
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
        elif (table := read_described(text, path.with_name(name))) is not None:
            return _loaded(path, table)
        return LoadedTable(path, *read_text(text, wanted, numbers))


def _loaded(path: Path, table: Any) -> LoadedTable:
    """Times and coordinates that astropy stored become plain columns."""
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
    """An HDF5 file may have a dataset for each column, in place of a table."""
    from astropy.table import Table

    if kind != "hdf5":
        return Table.read(file, format=kind)
    with h5py.File(file) as root:
        lists = {k: x for k, x in root.items() if getattr(x, "ndim", 0) == 1 and not x.dtype.names}
        lists = {k: x[...] for k, x in lists.items() if not k.endswith("__table_column_meta__")}
        return Table(lists) if lists else Table.read(root, format=kind)
