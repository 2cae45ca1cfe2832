"""Users' tables of objects: reading them, and writing them back with results."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from manticore.analysis.querying import Query
from manticore.analysis.tracers import Tracers, column_names
from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.errors import require_choice
from manticore.storage import atomically
from manticore.survey.catalogue import require_sky
from manticore.survey.sky import unit_vectors
from manticore.survey.sky_columns import columns_for, read_quantities
from manticore.tables import Column, LoadedTable, read_table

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
_PLAIN_TEXT = ("ascii.csv", "ascii.tab", "ascii.basic")
_FORMULA = re.compile(r"[=@\t\r]|[+-].*[^\d\s.,:eE+-]")


@dataclass(frozen=True)
class ObjectTable:
    """`values` has `ra` and `dec` in degrees, and `z` where the file has z or cz."""

    loaded: LoadedTable
    values: dict[str, Array]

    @classmethod
    def read(
        cls,
        path: str | Path,
        names: list[str],
        columns: Mapping[str, Column],
        angle_unit: str | None,
        *,
        redshift_frame: str | None = None,
    ) -> ObjectTable:
        """`columns_for` explains `names` and `columns`."""
        wanted = columns_for(names, columns)
        loaded = read_table(Path(path), list(wanted.values()))
        return cls(
            loaded, read_quantities(loaded, wanted, angle_unit, redshift_frame=redshift_frame)
        )


def read_tracers(
    path: str | Path,
    kind: str,
    columns: Mapping[str, Column] | None = None,
    *,
    angle_unit: str | None = None,
) -> Tracers:
    """`kind` is "modulus", "tully-fisher" or "supernova". `columns` renames that kind's
    quantities."""
    return Tracers.of(
        kind, **ObjectTable.read(path, column_names(kind), columns or {}, angle_unit).values
    )


def read_positions(
    path: str | Path,
    cosmology: Cosmology,
    columns: Mapping[str, Column] | None = None,
    *,
    angle_unit: str | None = None,
) -> Array:
    """ICRS positions [Mpc/h] at the redshift distances, from `ra`, `dec` and a CMB-frame `z`.

    A row with a missing value, or with a redshift that is not positive, has NaN.
    """
    values = ObjectTable.read(path, ["ra", "dec", "z"], columns or {}, angle_unit).values
    require_sky(values["dec"], values["z"])
    known = (values["z"] > 0) & (values["z"] <= MAX_REDSHIFT)
    distance = np.where(known, cosmology.comoving_distance(np.where(known, values["z"], 0)), np.nan)
    return np.asarray(unit_vectors(values["ra"], values["dec"]) * distance[:, None])


def table_format(path: Path) -> str:
    require_choice("ending for a table", path.suffix.lower(), _FORMATS)
    return _FORMATS[path.suffix.lower()]


def write_query(path: Path, source: LoadedTable, result: Query, per_sample: bool) -> None:
    """The source's columns, and then the results. In plain text, names carry the units."""
    kind, table = table_format(path), source.as_written()
    samples = {f"{name}_samples": values for name, values in result.samples.items() if per_sample}
    for name, values in (result.columns | samples).items():
        unit = {"velocity": "km/s", "distance": "Mpc/h"}.get(name.partition("_")[0])
        if values.dtype.kind == "f":
            values = values.round(8 if name.startswith("z_") else 2 if unit == "km/s" else 4)
        if kind not in _PLAIN_TEXT:
            _add(table, name, values)
            table[name].unit, table[name].description = unit if unit == "km/s" else None, unit
            continue
        ending = "_" + unit.lower().replace("/", "_") if unit else ""
        if values.ndim == 1:
            _add(table, name + ending, values)
        for index, column in enumerate(values.T if values.ndim == 2 else ()):
            _add(table, f"{name.removesuffix('s')}_{index}{ending}", column)
    write_table(path, table)


def write_table(path: Path, table: Any) -> None:
    """An astropy table, in the format of the path's ending."""
    kind = table_format(path)
    if kind in _PLAIN_TEXT:
        _keep_text_from_spreadsheets(table)
    elif kind in ("fits", "hdf5"):
        table.convert_unicode_to_bytestring()
    with atomically(path) as partial:
        if kind.startswith("ascii"):
            with partial.open("w", encoding="utf-8", newline="") as file:
                table.write(file, format=kind)
        else:
            options = {"path": "objects", "serialize_meta": True} if kind == "hdf5" else {}
            table.write(partial, format=kind, **options)


def _add(table: Any, name: str, values: Array) -> None:
    """A column of the user's that has the same name, in any case, gets the prefix `input_`."""
    for clash in [column for column in table.colnames if column.lower() == name]:
        renamed = clash
        while renamed in table.colnames:
            renamed = f"input_{renamed}"
        table.rename_column(clash, renamed)
    table[name] = values


def _keep_text_from_spreadsheets(table: Any) -> None:
    """Puts an apostrophe before any text that would be run as a formula."""
    for name in table.colnames:
        if table[name].dtype.kind in "SU":
            texts = np.ma.filled(np.ma.asarray(table[name]).astype(str), "").tolist()
            table[name] = ["'" + text if _FORMULA.match(text) else text for text in texts]
        if _FORMULA.match(name):
            table.rename_column(name, "'" + name)
