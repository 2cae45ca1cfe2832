"""Text that declares its columns: ECSV, VOTable, IPAC, and CDS with or without a ReadMe."""

import re
from contextlib import suppress
from fnmatch import fnmatch
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.tables.labels import equinox_in, to_icrs
from manticore.tables.quantities import as_numbers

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


def read_described(text: str, path: Path) -> Any:
    """An astropy table, or None for any other text."""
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
    """The description of a column in FK4 gains its equinox."""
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
    """Astropy compares null values as text, so that it takes 0.00 for a number under `?=0`."""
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
