"""Redshifts as tables give them: which column holds them, and in what frame."""

import re

import numpy as np

from manticore.arrays import Array
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.errors import require, require_choice
from manticore.survey.sky import unit_vectors
from manticore.tables import Column, LoadedTable

SUN_VELOCITY = np.array([-360.5226, 76.3969, -45.3542])
"""Through the CMB, in km/s along the ICRS axes."""

LOWEST_REDSHIFT = -0.005
"""The lowest redshift that an object can have: that of a nearby one which approaches us."""
HIGHEST_TYPICAL = 7.0
"""A column of redshifts that are mostly above this holds something else."""

_CMB = "in the CMB frame"
_FRAMES = {
    "corrected for peculiar velocities already": re.compile(r"(?i)^z_?(hd|cosmo\w*)$"),
    _CMB: re.compile(r"(?i)cmb|microwave|^c?[zv]_?3k$"),
    "heliocentric": re.compile(r"(?i)helio|barycen|[zv][_ (\[]*hel|^hrv$|^(c?z|r?v)_?(h|sun)$"),
    "like that of another frame": re.compile(r"(?i)^(c?z|r?v)_?(lg|lsr|gsr)$"),
}
_CANDIDATE = re.compile(
    r"(?i)^c?z|^rv|^h?r?v(el\w*|rad|_?(cmb|hel\w*|h|3k|sun))?$|redshift|(spec|phot\w*?)_?z$|_z$"
)
_NO_CANDIDATE = re.compile(
    r"(?i)err|^[ednqfr]_|sig|warn|flag|mask|qual|conf|mag|flux|extinct|^zoa|^zone|^zp$"
)


def in_cmb_frame(ra: Array, dec: Array, heliocentric: Array) -> Array:
    """The CMB-frame redshifts of objects at ICRS `ra` and `dec` [degrees].

    1 + z = (1 + z_heliocentric)/(1 − v☉·n̂/c), which is right to first order in the Sun's speed.
    """
    towards = unit_vectors(ra, dec) @ SUN_VELOCITY / SPEED_OF_LIGHT
    return np.asarray((heliocentric + towards) / (1 - towards))


def is_heliocentric_frame(frame: str) -> bool:
    """Whether `frame` is "heliocentric" and not "cmb". Any other name is an error."""
    require_choice("redshift frame", frame, ("cmb", "heliocentric"))
    return frame == "heliocentric"


def is_heliocentric(table: LoadedTable, column: Column, frame: str | None) -> bool:
    """Whether a column of redshifts is heliocentric, as `frame` says.

    With no `frame` it is taken to be in the CMB frame, and labels that deny this are an error.
    """
    if frame is not None:
        return is_heliocentric_frame(frame)
    seen = _frame_of(table, column)
    require(
        seen in ("", _CMB),
        f"{table.path}: column {column!r} looks {seen}. "
        + advice_on_redshifts(table, table.name(column)),
    )
    return False


def advice_on_redshifts(table: LoadedTable, but: str = "") -> str:
    """The end of an error message: it lists the columns other than `but` that may hold redshifts,
    and asks for their frame."""
    found = []
    for number, name in enumerate(table.names, start=1):
        if name != but and _CANDIDATE.search(name) and not _NO_CANDIDATE.search(name):
            frame = _frame_of(table, number)
            found.append(f"{name} ({frame})" if frame else name)
    return (f"These may be redshifts: {', '.join(found)}. " if found else "") + (
        "Give the column as z, or as cz if it is in km/s, and say whether its frame is cmb or "
        "heliocentric (--column and --redshift-frame; or columns and redshift_frame)."
    )


def mostly_above(z: Array, limit: float) -> bool:
    """Whether more than half of the positive values in `z` are above `limit`."""
    return bool(2 * (z > limit).sum() > (z > 0).sum())


def _frame_of(table: LoadedTable, column: Column) -> str:
    """The frame that a column's name, unit or description suggests, in words; or empty."""
    description = table.table.columns[table.index(column)].info.description or ""
    labels = table.name(column), table.unit(column), description
    return next((frame for x in labels for frame, form in _FRAMES.items() if form.search(x)), "")
