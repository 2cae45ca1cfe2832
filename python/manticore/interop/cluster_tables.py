"""Users' lists of clusters and of their masses, and the table of results."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from manticore.analysis.clusters.counterparts import SIGMAS, Counterparts
from manticore.analysis.clusters.observed import Clusters, MassEstimate
from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.halo_model import m200c_from_m500c
from manticore.errors import require, require_choice
from manticore.interop.object_tables import ObjectTable
from manticore.survey.sky_columns import read_quantities, read_quantity
from manticore.tables import Column, read_table
from manticore.tables.quantities import conversion

_MASS_COLUMNS = ("name", "m200c", "m500c", "error", "low", "high", "method")
_LIGHTEST, _HEAVIEST = 1e11, 3e16  # M☉/h


def read_clusters(
    path: str | Path,
    cosmology: Cosmology,
    columns: Mapping[str, Column] | None = None,
    *,
    angle_unit: str | None = None,
    distance_unit: float | None = None,
    redshift_frame: str | None = None,
) -> Clusters:
    """Reads a list of clusters from the columns `ra`, `dec`, `z` and, if it is there, `name`.

    `columns` gives other names or numbers for those, and `angle_unit` is for a file that states
    none.

    distance_unit: in Mpc/h, unless the file states one. With it, the column `distance` places the
        clusters, and `z` is optional.
    redshift_frame: "cmb" or "heliocentric".
    """
    renamed = dict(columns or {})
    name = renamed.pop("name", None)
    needs_z = distance_unit is None or renamed.keys() & {"z", "cz"}
    wanted = ["ra", "dec", *(["z"] if needs_z else []), *(["distance"] if distance_unit else [])]
    objects = ObjectTable.read(
        path,
        wanted,
        renamed,
        angle_unit,
        redshift_frame=redshift_frame,
        h=cosmology.h,
        distance_unit=distance_unit or 1.0,
    )
    table, values = objects.loaded, objects.values
    if not needs_z and table.has("z"):
        with_z = {**objects.wanted, "z": "z"}
        values["z"] = read_quantities(
            table, with_z, angle_unit, redshift_frame=redshift_frame, h=cosmology.h
        )["z"]
    names = table.texts(name or "name") if name or table.has("name") else [""] * len(values["ra"])
    return Clusters.at(
        [text or f"Row {row}" for row, text in enumerate(names, start=1)],
        values["ra"],
        values["dec"],
        cosmology,
        z=values.get("z"),
        distance=values.get("distance"),
    )


def read_masses(
    path: str | Path,
    clusters: Clusters,
    cosmology: Cosmology,
    columns: Mapping[str, Column] | None = None,
    *,
    unit: float | None = None,
) -> tuple[list[MassEstimate], list[str]]:
    """Reads a table of masses. It returns the estimates of M200c [M☉/h] for `clusters`, and the
    names in the table that are not among them.

    A row has a `name`, and `m200c` or else `m500c`. It may have a `method`, and an `error` or the
    bounds `low` and `high`. `columns` renames these. `unit` is in M☉/h, for a file that states
    none; by default it is one M☉.
    """
    renamed = dict(columns or {})
    for name in renamed:
        require_choice("quantity", name, _MASS_COLUMNS)
    wanted = {name: renamed.get(name, name) for name in _MASS_COLUMNS}
    table = read_table(Path(path), list(wanted.values()), numbers=1)
    present = {name for name, column in wanted.items() if name in renamed or table.has(column)}
    require(present & {"m200c", "m500c"}, f"{path} has no column m200c or m500c.")
    names = table.texts(wanted["name"])
    scale = cosmology.h if unit is None else unit
    masses = [wanted[name] for name in ("m200c", "m500c") if name in present]
    # An error with no unit of its own has that of the masses.
    stated = [
        conversion(x, "Msun/h", f"{path}: a mass", h=cosmology.h)
        for x in map(table.unit, masses)
        if x
    ]

    def numbers(name: str) -> Array:
        if name not in present:
            return np.full(len(names), np.nan)
        return read_quantity(table, name, wanted[name], h=cosmology.h, unstated=[*stated, scale][0])

    is_500 = np.isnan(numbers("m200c"))
    mass = np.where(is_500, numbers("m500c"), numbers("m200c"))
    low, high = (
        np.where(np.isnan(numbers(bound)), mass + sign * abs(numbers("error")), numbers(bound))
        for bound, sign in (("low", -1), ("high", 1))
    )
    for name, value, below, above in zip(names, mass, low, high, strict=True):
        require(
            np.isnan(value) or _LIGHTEST <= value <= _HEAVIEST,
            f"{path} gives '{name}' a mass of {value / cosmology.h:.3g} M☉. Check the mass unit.",
        )
        require(
            not (below > value or above < value),
            f"{path}: `low` and `high` are bounds, but those of '{name}' do not enclose its mass.",
        )
    values = np.maximum([mass, low, high], 0)
    if (is_500 & ~np.isnan(mass)).any():
        values = np.where(is_500, m200c_from_m500c(cosmology, values), values)

    methods = table.texts(wanted["method"]) if "method" in present else [""] * len(names)
    owners = clusters.find(names)
    estimates = [
        MassEstimate(owner, method or "observed", *row)
        for owner, method, row in zip(owners, methods, values.T.tolist(), strict=True)
        if owner and not np.isnan(row[0])
    ]
    unknown = [name for name, owner in zip(names, owners, strict=True) if not owner]
    return estimates, list(dict.fromkeys(unknown))


def cluster_columns(found: Counterparts, h: float) -> dict[str, Any]:
    """The columns of the table of results, with a row for each cluster.

    Each quantity has its median and its 10th and 90th percentiles. As in McAlpine et al. (2025),
    the units have no h, and each column's name ends in its unit.
    """
    columns: dict[str, Any] = {
        "name": list(found.clusters.names),
        "constrained": found.constrained,
        "detections": found.detected.sum(axis=0),
        "samples": np.full(len(found.clusters), len(found.detected)),
        "observed_cz_km_s": found.clusters.cz,
    }
    units = {
        "m200c": ("_msun", h),
        "m500c": ("_msun", h),
        "distance": ("_mpc", h),
        "cz": ("_km_s", 1),
        "offset": ("_deg", 1),
        "p_value": ("", 1),
    }
    for quantity, (ending, divisor) in units.items():
        low, median, high = found.percentiles(quantity).T / divisor
        for infix, values in (("", median), ("_p10", low), ("_p90", high)):
            columns[quantity + infix + ending] = values
    rates = zip(SIGMAS, found.detection_rates().T, strict=True)
    return columns | {f"rate_{sigma}_sigma": rate for sigma, rate in rates}
