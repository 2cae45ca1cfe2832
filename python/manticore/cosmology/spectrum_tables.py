"""Tables of the matter spectrum, in whatever form their headings give."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from manticore.arrays import Array
from manticore.cosmology.growth import Growth
from manticore.errors import require
from manticore.tables.headings import TabulatedFunction
from manticore.tables.quantities import conversion, is_blank

_WAVENUMBER = r"k|k_?h|wavenumber"
_POWER = r"p|p_?(k|m|mm|l|lin|linear)\w*|power\w*"
_DIMENSIONLESS = r"(delta|δ|d)\w*?\^?2\w*|k\W*3\W*p\w*/?"
_TRANSFER = r"t|t_?(k|m|b|c|cdm|tot)|transfer\w*|d_\w+|cdm|baryon|total"
_REDSHIFT = re.compile(r"at redshift z ?= ?(\d*\.?\d+)")  # as CLASS writes it


def read_spectrum(path: Path, h: float, growth: Growth) -> tuple[Array, Array]:
    """Rising k [h/Mpc] and today's P(k) [(Mpc/h)³], from a table of P or of Δ² = k³P/2π².

    `h` converts any units that the headings state. If the table says that it is for an earlier
    redshift, as CLASS's do, `growth` scales it to today.
    """
    table = TabulatedFunction.read(path)
    first = next(iter(table.find(_WAVENUMBER)), 0)
    named = table.find(_POWER) or table.find(_DIMENSIONLESS)
    second = next(iter(named), int(first == 0))
    require(
        named or not table.find(_TRANSFER),
        f"{path} holds transfer functions. Give a table of the power spectrum, P(k).",
    )
    require(
        not {first, second} & set(table.find(r"(log|ln|lg).*")),
        f"{path} holds logarithms. Give a table of k and P(k) themselves.",
    )
    k, power = table.numbers(first), table.numbers(second)
    require(
        len(k) >= 4 and (k > 0).all() and (power > 0).all() and np.isfinite(k * power).all(),
        f"{path} must hold at least four rows of k [h/Mpc] and P [(Mpc/h)³], all positive.",
    )
    k, power = np.unique([k, power], axis=1)
    require((np.diff(k) > 0).all(), f"{path} gives two different powers for one k.")

    per_length = _factor(table, first, _WAVENUMBER, "h/Mpc", h)
    if second in table.find(_DIMENSIONLESS):
        k = k * (per_length or 1)
        name, rest = table.headings[second]
        is_bare = name.startswith("k") and not re.search("pi|π", rest)  # k³P itself
        power = (1 if is_bare else 2 * np.pi**2) * power / k**3
    else:
        # Where only one column has a unit, the other has the same unit of length.
        volume = _factor(table, second, _POWER, "Mpc3/h3", h)
        per_length = per_length or (volume or 1) ** (-1 / 3)
        k, power = k * per_length, power * (volume or per_length**-3)
    if not named:
        _require_shape_of_power(path, k, power)
    if (epoch := _REDSHIFT.search(" ".join(table.notes))) and (z := float(epoch[1])):
        power = power / growth.factors(1 / (1 + z))[0] ** 2
    return k, power


def _factor(table: TabulatedFunction, column: int, names: str, unit: str, h: float) -> float | None:
    """What takes a column to `unit`, if its heading or a note states its own."""
    noted = (x.unit for x in table.mentioned() if re.fullmatch(names, x.name) and "pc" in x.unit)
    stated = table.headings[column].unit
    stated = next(noted, "") if is_blank(stated) else stated
    if not stated:
        return None
    name = f"{table.table.path}: column {column + 1}"
    return 1.0 if stated == "h" else conversion(stated, unit, name, h=h)  # CAMB writes k/h


def _require_shape_of_power(path: Path, k: Array, values: Array) -> None:
    """P rises as k on the largest scales and falls beyond 0.1 h/Mpc, whatever the cosmology."""

    def slope(low: float, high: float) -> float:
        ends = np.log(np.clip([low, high], k[0], k[-1]))
        rise = np.diff(np.interp(ends, np.log(k), np.log(values)))[0]
        return float(rise / (ends[1] - ends[0])) if ends[1] > ends[0] else np.nan

    require(
        not slope(0.1, 1) > 0.3,
        f"{path} rises beyond k = 0.1 h/Mpc, as Δ² does and P(k) does not. If it is "
        'k³P/2π², put the line "# k Delta^2" above it.',
    )
    require(
        not (abs(slope(0, 0.003)) < 0.3 and slope(0.1, 1) < -0.5),
        f"{path} is flat at low k, as a transfer function is and P(k) is not. Give a table of the "
        "power spectrum.",
    )
