"""Users' tables of objects: reading them, and writing them back with results."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.survey.sky import unit_vectors
from manticore.survey.sky_columns import UNITS, columns_for, read_quantities
from manticore.tables import Column, LoadedTable, read_table
from manticore.tables.quantities import equinox_in, parse_unit, unit_in
from manticore.tables.writing import as_written, is_plain_text, write_table
from manticore.velocities.querying import Query
from manticore.velocities.tracers import Tracers, column_names


@dataclass(frozen=True)
class ObjectTable:
    """A user's table of objects, and the quantities that were read from it.

    wanted: the column that each quantity was read from.
    values: the quantities by name, with ICRS `ra` and `dec` in degrees, and a CMB-frame `z` where
        the file has z or cz.
    """

    loaded: LoadedTable
    wanted: dict[str, Column]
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
        h: float | None = None,
        distance_unit: float = 1.0,
    ) -> ObjectTable:
        """Reads the quantities `names`, each from the column of its own name or that in `columns`.

        `sky_columns.read_quantities` explains the other arguments.
        """
        wanted = columns_for(names, columns)
        loaded = read_table(Path(path), list(wanted.values()))
        values = read_quantities(
            loaded,
            wanted,
            angle_unit,
            redshift_frame=redshift_frame,
            h=h,
            distance_unit=distance_unit,
        )
        return cls(loaded, wanted, values)

    def as_written(self, path: Path) -> Any:
        """The table, for the format of `path`. Where that cannot state a unit or an equinox which
        is needed to read it again, the column's name does, as in "ra [h]"."""
        source, is_plain = self.loaded, is_plain_text(path)
        indices = {name: source.index(column) for name, column in self.wanted.items()}
        table = as_written(source, indices.values(), typed=not is_plain)
        for name, index in indices.items():
            label, stated = table.colnames[index], source.unit(index + 1)
            unit, usual = parse_unit(stated), parse_unit(UNITS.get(name, "deg"))
            if name == "ra" and source.is_sexagesimal(index + 1):
                usual = parse_unit("h")
            is_needed = name == "distance" or unit != usual
            if is_plain and stated and unit is not None and is_needed and not unit_in(label):
                label += f" [{stated}]"
            if name == "ra" and (equinox := source.equinox(index + 1)) != equinox_in(label):
                label += f" ({equinox})"
            table.rename_column(table.colnames[index], label)
        return table


def read_tracers(
    path: str | Path,
    kind: str,
    columns: Mapping[str, Column] | None = None,
    *,
    angle_unit: str | None = None,
    redshift_frame: str | None = None,
) -> Tracers:
    """Reads a catalogue of distances, whose `kind` is "modulus", "tully-fisher" or "supernova".

    It needs `ra`, `dec`, `z`, and that kind's quantities with their errors, such as `mu` and
    `e_mu`. `Tracers.of` says which rows are left out.

    columns: the file's own name or number for any of those quantities.
    angle_unit: "deg", "rad" or "hour", for a file that states none.
    redshift_frame: that of the file's redshifts, "cmb" or "heliocentric".
    """
    objects = ObjectTable.read(
        path, column_names(kind), columns or {}, angle_unit, redshift_frame=redshift_frame
    )
    return Tracers.of(kind, **objects.values)


def read_positions(
    path: str | Path,
    cosmology: Cosmology,
    columns: Mapping[str, Column] | None = None,
    *,
    angle_unit: str | None = None,
    redshift_frame: str | None = None,
) -> Array:
    """The ICRS positions [Mpc/h] of a table's objects at their redshift distances.

    The shape is (objects, 3). They come from `ra`, `dec` and `z`, or from the `columns` given.

    A row with a missing value, or with a redshift that is not positive, has NaN.
    """
    values = ObjectTable.read(
        path, ["ra", "dec", "z"], columns or {}, angle_unit, redshift_frame=redshift_frame
    ).values
    known = (values["z"] > 0) & (values["z"] <= MAX_REDSHIFT)
    distance = np.where(known, cosmology.comoving_distance(np.where(known, values["z"], 0)), np.nan)
    return np.asarray(unit_vectors(values["ra"], values["dec"]) * distance[:, None])


def write_query(path: Path, objects: ObjectTable, result: Query, per_sample: bool) -> None:
    """Writes the objects' own columns, and then those of `result`, in the format of `path`.

    `per_sample` adds each sample's values. In plain text, the columns' names carry the units.
    """
    is_plain, table = is_plain_text(path), objects.as_written(path)
    samples = {f"{name}_samples": result.samples[name] for name in result.samples if per_sample}
    for name, values in (result.columns | samples).items():
        unit = {"velocity": "km/s", "distance": "Mpc/h"}.get(name.partition("_")[0])
        if values.dtype.kind == "f":
            decimals = 8 if name.startswith("z_") else 2 if unit == "km/s" else 4
            values = np.asarray(values, np.float64).round(decimals)
        if not is_plain:
            _add(table, name, values)
            table[name].unit, table[name].description = unit if unit == "km/s" else None, unit
            continue
        ending = "_" + unit.lower().replace("/", "_") if unit else ""
        if values.ndim == 1:
            _add(table, name + ending, values)
        for index, column in enumerate(values.T if values.ndim == 2 else ()):
            _add(table, f"{name.removesuffix('s')}_{index}{ending}", column)
    write_table(path, table)


def _add(table: Any, name: str, values: Array) -> None:
    """A column of the user's that has the same name, in any case, gets the prefix `input_`."""
    for clash in [column for column in table.colnames if column.lower() == name]:
        renamed = clash
        while renamed in table.colnames:
            renamed = f"input_{renamed}"
        table.rename_column(clash, renamed)
    table.add_column(values, name=name, copy=False)
