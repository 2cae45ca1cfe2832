"""Positions and redshifts from a table's columns, in whatever form it has them."""

from collections.abc import Iterable, Mapping

import numpy as np

from manticore.arrays import Array
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.errors import require, require_choice
from manticore.survey.redshifts import in_cmb_frame, is_heliocentric
from manticore.survey.sky import angles, rotation_to, unit_vectors
from manticore.tables import Column, LoadedTable

_FRAMES = {("ra", "dec"): "icrs", ("l", "b"): "galactic", ("sgl", "sgb"): "supergalactic"}
_INSTEAD = {"ra": ("l", "sgl"), "dec": ("b", "sgb"), "z": ("cz",)}
_OF_OTHER_FRAMES = {"l": "l and b", "glon": "l and b", "sgl": "sgl and sgb"}
_DEGREES = {"deg": (1, 1), "rad": (180 / np.pi, 180 / np.pi), "hour": (15, 1)}
_STATED = {"deg": "deg", "degree": "deg", "degrees": "deg", "rad": "rad", "radians": "rad"}
_STATED |= {"hourangle": "hour", "h": "hour"}
_ENOUGH_TO_JUDGE = 20
_NARROWEST = 2  # of the ranges of right ascension that may be taken for hours


def columns_for(quantities: Iterable[str], given: Mapping[str, Column]) -> dict[str, Column]:
    """Each quantity is in the column of its name, unless that is `given`. In place of ra and dec it
    may give l and b, or sgl and sgb; and in place of z, cz."""
    forms = [(name, *_INSTEAD.get(name, ())) for name in quantities]
    for name in given:
        require_choice("quantity", name, [name for form in forms for name in form])
    wanted: dict[str, Column] = {}
    for form in forms:
        named = [name for name in form if name in given] or [form[0]]
        require(len(named) == 1, f"Give a column for {' or for '.join(named)}, but not both.")
        wanted[named[0]] = given.get(named[0], named[0])
    require(
        any(wanted.keys() >= set(pair) for pair in _FRAMES),
        "Give both columns of a position in one frame: ra and dec, l and b, or sgl and sgb.",
    )
    return wanted


def read_quantities(
    table: LoadedTable,
    wanted: Mapping[str, Column],
    angle_unit: str | None,
    rows: Array | slice = slice(None),
    *,
    redshift_frame: str | None = None,
) -> dict[str, Array]:
    """With ICRS `ra` and `dec` in degrees, and `z` for cz [km/s].

    With no `angle_unit`, decimal angles are in the unit that the file states, or else in degrees,
    unless they look like something else.
    """
    pair = next(pair for pair in _FRAMES if pair[0] in wanted)
    longitude, latitude = _angles(table, [wanted[name] for name in pair], pair[0], angle_unit, rows)
    if _FRAMES[pair] != "icrs":
        longitude, latitude = angles(unit_vectors(longitude, latitude) @ rotation_to(_FRAMES[pair]))
    others = {name: table.numbers(wanted[name])[rows] for name in wanted if name not in pair}
    for name in others.keys() & {"cz", "distance"}:
        require(
            not table.may_have_thousands(wanted[name]),
            f"{table.path}: the commas in column {wanted[name]!r} could mark thousands or "
            "decimals. Save it without separators for thousands, and with decimal points.",
        )
    if "z" in others:
        require(
            table.unit(wanted["z"]) != "km/s",
            f"{table.path}: column {wanted['z']!r} is in km/s. Give it as cz, not as z.",
        )
    if "cz" in others:
        cz = others.pop("cz")
        require(
            len(cz) < _ENOUGH_TO_JUDGE or (abs(cz) > MAX_REDSHIFT).any(),
            f"{table.path}: column {wanted['cz']!r} looks like z, not like cz in km/s.",
        )
        others["z"] = cz / SPEED_OF_LIGHT
    if "z" in others:
        column = table.name(wanted["z"] if "z" in wanted else wanted["cz"])
        if is_heliocentric(column, redshift_frame):
            others["z"] = in_cmb_frame(longitude, latitude, others["z"])
    return {"ra": longitude, "dec": latitude, **others}


def _angles(
    table: LoadedTable, columns: list[Column], first: str, unit: str | None, rows: Array | slice
) -> list[Array]:
    path, other_frame = table.path, _OF_OTHER_FRAMES.get(table.name(columns[0]).lower())
    require(
        first != "ra" or not other_frame,
        f"{path}: column {columns[0]!r} is not equatorial. Give the columns as {other_frame}.",
    )
    if unit is not None:
        require_choice("angle unit", unit, _DEGREES)
    stated = _STATED.get(table.unit(columns[0]).lower())
    require(
        len({unit, stated} - {None}) < 2,
        f"{path} says that column {columns[0]!r} is in {stated}, but the angle unit is {unit}.",
    )
    is_text = [table.is_sexagesimal(column) for column in columns]
    longitude, latitude = (
        table.sexagesimal(column, in_hours)[rows] if text else table.numbers(column)[rows] * scale
        for column, text, in_hours, scale in zip(
            columns, is_text, (first == "ra", False), _DEGREES[unit or stated or "deg"], strict=True
        )
    )
    require(
        not (abs(latitude) > 90.001).any(),
        f"{path}: latitudes pass 90°. Check the angle unit, and which column is which.",
    )
    if not (unit or stated or is_text[0]) and np.isfinite(longitude).sum() >= _ENOUGH_TO_JUDGE:
        low, high = np.nanmin(longitude), np.nanmax(longitude)
        advice = 'Set the angle unit to "{}" if they are, or else to "deg".'
        require(
            (abs(longitude) > 6.2832).any() or (abs(latitude) > 1.5708).any(),
            f"{path}: the angles look like radians. " + advice.format("rad"),
        )
        require(
            first != "ra" or not (low >= 0 and low + _NARROWEST < high <= 24),
            f"{path}: the right ascensions look like hours. " + advice.format("hour"),
        )
    return [longitude, latitude]
