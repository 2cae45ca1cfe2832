"""Positions and redshifts from a table's columns, in whatever form it has them."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.errors import InputError, require, require_choice
from manticore.survey.redshifts import (
    HIGHEST_TYPICAL,
    advice_on_redshifts,
    in_cmb_frame,
    is_heliocentric,
    mostly_above,
)
from manticore.survey.sky import angles, rotation_to, unit_vectors
from manticore.tables import Column, LoadedTable
from manticore.tables.quantities import (
    as_numbers,
    bare_name,
    conversion,
    is_frame,
    parse_unit,
    to_icrs,
)
from manticore.tables.values import is_placeholder

UNITS = {"ra": "deg", "dec": "deg", "z": "", "cz": "km/s", "distance": "Mpc/h"}
UNITS |= dict.fromkeys(("magnitude", "mu", "m", "mB"), "mag")
UNITS |= dict.fromkeys(("m200c", "m500c", "error", "low", "high"), "Msun/h")
"""Those in which quantities are held. That of an error, such as `e_mu`, is its quantity's."""

_FRAMES = {("ra", "dec"): "icrs", ("l", "b"): "galactic", ("sgl", "sgb"): "supergalactic"}
_INSTEAD = {"ra": ("l", "sgl"), "dec": ("b", "sgb"), "z": ("cz",)}
_OF_OTHER_FRAMES = {"l": "l and b", "glon": "l and b", "sgl": "sgl and sgb"}
_DEGREES = {"deg": (1, 1), "rad": (180 / np.pi, 180 / np.pi), "hour": (15, 1)}
_HIGHEST = {
    "ra": 360,
    **dict.fromkeys(("cz", "distance", "weight", "m200c", "m500c", "error", "low", "high"), np.inf),
}
_MANY = 20
_NARROWEST = 2  # of the ranges of right ascension that may be taken for hours


def columns_for(quantities: Iterable[str], given: Mapping[str, Column]) -> dict[str, Column]:
    """The column to read for each of `quantities`: that which is `given`, or else its own name.

    In place of ra and dec, `given` may have l and b, or sgl and sgb. In place of z it may have cz.
    """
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
    h: float | None = None,
    distance_unit: float = 1.0,
) -> dict[str, Array]:
    """The `wanted` quantities in some `rows` of a table, by name.

    Positions become ICRS `ra` and `dec` in degrees, z or cz becomes a CMB-frame `z`, and the others
    are converted to their `UNITS`.

    A unit that the file states is used. Without one, decimal angles are in `angle_unit`, or else in
    degrees unless they look like something else; and distances are in `distance_unit` [Mpc/h].
    """
    pair = next(pair for pair in _FRAMES if pair[0] in wanted)
    position = [wanted[name] for name in pair]
    longitude, latitude = _angles(table, position, pair[0], angle_unit, rows)
    if _FRAMES[pair] != "icrs":
        longitude, latitude = angles(unit_vectors(longitude, latitude) @ rotation_to(_FRAMES[pair]))
    elif equinox := table.equinox(position[0]):
        longitude, latitude = to_icrs(longitude, latitude, equinox)
    found = {"ra": longitude, "dec": latitude}
    for name in (name for name in wanted if name not in pair):
        column = wanted[name]
        if name in ("z", "cz"):
            z = _redshifts(table, name, column, rows)
            is_own = is_heliocentric(table, column, redshift_frame)
            found["z"] = in_cmb_frame(longitude, latitude, z) if is_own else z
        else:
            unstated = distance_unit if name == "distance" else 1.0
            found[name] = read_quantity(table, name, column, h=h, unstated=unstated)[rows]
    return found


def read_quantity(
    table: LoadedTable, name: str, column: Column, *, h: float | None = None, unstated: float = 1.0
) -> Array:
    """A column that holds the quantity `name`, in its `UNITS` and with NaN for placeholders.

    Numbers for which the file states no unit are multiplied by `unstated`.
    """
    unit, stated = UNITS.get(name.removeprefix("e_")), table.unit(column)
    require(
        name not in ("cz", "distance") or not table.may_have_thousands(column),
        f"{table.path}: the commas in column {column!r} could mark thousands or decimals. Save it "
        "without separators for thousands, and with decimal points.",
    )
    values = without_placeholders(name, table.numbers(column))
    # Under z or a magnitude, a word that is no unit names the frame or the band.
    if unit is None or not stated or (unit in ("", "mag") and parse_unit(stated) is None):
        return values * unstated
    return values * conversion(stated, unit, f"{table.path}: column {column!r}", h=h)


def as_quantity(name: str, values: ArrayLike, h: float | None = None) -> Array:
    """Python `values` of the quantity `name`, in its `UNITS` and with NaN for placeholders.

    They may carry an astropy unit or a mask. `h` converts lengths and masses.
    """
    return without_placeholders(name, as_numbers(values, UNITS.get(name, ""), name, h=h))


def without_placeholders(name: str, values: Array) -> Array:
    """`values` with NaN for numbers such as −99 and 999, if the quantity `name` cannot
    have them."""
    blank = is_placeholder(values)
    if not blank.any():
        return values
    is_signed = name == "ra" and (values[~blank] < 0).any()  # from −180° to 180°
    lowest, highest = -360 if is_signed else 0, _HIGHEST.get(name, 90)
    return np.where(blank & ((values < lowest) | (values > highest)), np.nan, values)


def _redshifts(table: LoadedTable, name: str, column: Column, rows: Array | slice) -> Array:
    where = f"{table.path}: column {column!r}"
    if not table.has(column):
        raise InputError(f"{table.path} has no column {column!r}. {advice_on_redshifts(table)}")
    unit = parse_unit(stated := table.unit(column))
    if name == "cz":
        cz = read_quantity(table, name, column)[rows]
        require(
            (stated and unit) or (abs(cz) > MAX_REDSHIFT).any() or not (abs(cz) > 0).any(),
            f"{where} looks like z, not like cz in km/s.",
        )
        return cz / SPEED_OF_LIGHT
    require(
        not (unit and unit.is_equivalent("km/s")),
        f"{where} is in {stated.replace(' ', '')}. Give it as cz, not as z.",
    )
    z = without_placeholders(name, table.numbers(column))[rows]
    is_band = (
        table.name(column).lower() == "z" and all(map(table.has, "gri")) and mostly_above(z, 5)
    )
    if str(unit).startswith("mag") or is_band or mostly_above(z, HIGHEST_TYPICAL):
        raise InputError(
            f"{where} holds magnitudes or velocities, by its look. It must hold z, not cz. "
            + advice_on_redshifts(table, but=table.name(column))
        )
    return read_quantity(table, name, column)[rows]


def _angles(
    table: LoadedTable, columns: list[Column], first: str, unit: str | None, rows: Array | slice
) -> list[Array]:
    path, name = table.path, bare_name(table.name(columns[0])).lower().lstrip("_")
    require(
        first != "ra" or name not in _OF_OTHER_FRAMES,
        f"{path}: column {columns[0]!r} is not equatorial. Give the columns as "
        f"{_OF_OTHER_FRAMES.get(name)}.",
    )
    if unit is not None:
        require_choice("angle unit", unit, _DEGREES)
    is_text = [table.is_sexagesimal(column) for column in columns]
    stated = [
        _stated_degrees(table, x, unit or text) for x, text in zip(columns, is_text, strict=True)
    ]
    is_radians = any(scale and np.isclose(scale, _DEGREES["rad"][0]) for scale in stated)
    assumed = _DEGREES[unit or ("rad" if is_radians else "deg")]
    found = []
    for axis, (column, scale) in enumerate(zip(columns, stated, strict=True)):
        if is_text[axis]:
            in_hours = scale == 15 if scale else first == "ra" and not axis
            found.append(table.sexagesimal(column, in_hours)[rows])
            continue
        require(
            not (unit and scale) or np.isclose(scale, assumed[axis]),
            f"{path} says that column {column!r} is in {table.unit(column)}, but the angle unit is "
            f"{unit}.",
        )
        values = without_placeholders("dec" if axis else "ra", table.numbers(column))
        found.append(values[rows] * (scale or assumed[axis]))
    longitude, latitude = found
    if (beyond := abs(latitude) > 90.001).any():
        place = table.place(np.arange(len(table.table))[rows][beyond.argmax()])
        raise InputError(
            f"{path}: latitudes pass 90°, first on {place}. Check the angle unit, and which column "
            "is which."
        )
    if not (unit or stated[0] or is_radians or is_text[0]):
        _require_degrees(
            table, np.array(found)[:, np.isfinite(longitude + latitude)], first == "ra"
        )
    return found


def _stated_degrees(table: LoadedTable, column: Column, is_known: object) -> float:
    """The degrees in the unit that the file states, or 0 if it states none. A unit that cannot be
    read is an error, unless the angle's unit `is_known` already."""
    stated = table.unit(column)
    if not stated or (parse_unit(stated) is None and (is_known or is_frame(stated))):
        return 0.0
    return conversion(stated, "deg", f"{table.path}: column {column!r}")


def _require_degrees(table: LoadedTable, positions: Array, is_equatorial: bool) -> None:
    """Refuses angles that look like radians or hours, because they cover little of the sky. A few
    round numbers are degrees all the same, and so is a small field whose sides are alike."""
    longitude, latitude = positions
    is_round = len(np.unique(longitude)) < 3 and (longitude % 0.5 == 0).all()
    if (positions % 1 == 0).all() and (is_round or len(longitude) < _MANY):
        return
    advice = 'Set the angle unit to "{}" if they are, or else to "deg".'
    require(
        (abs(longitude) > 6.2832).any() or (abs(latitude) > 1.5708).any(),
        f"{table.path}: the angles look like radians. " + advice.format("rad"),
    )
    width, height = np.ptp(positions, axis=1)
    is_field = 0 < width <= _NARROWEST and height <= 5 * width
    require(
        not is_equatorial or is_field or is_round or longitude.min() < 0 or longitude.max() > 24,
        f"{table.path}: the right ascensions look like hours. " + advice.format("hour"),
    )
