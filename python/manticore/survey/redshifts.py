"""Redshifts as tables give them: which column holds them, and in what frame."""

import re

import numpy as np

from manticore.arrays import Array
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.errors import require, require_choice
from manticore.survey.sky import unit_vectors

SUN_VELOCITY = np.array([-360.5226, 76.3969, -45.3542])
"""Through the CMB, in km/s along the ICRS axes."""

_HELIOCENTRIC = re.compile(r"hel|^hrv$|^(c?z|r?v)_?(h|sun)$", re.IGNORECASE)


def in_cmb_frame(ra: Array, dec: Array, heliocentric: Array) -> Array:
    """Redshifts with the Sun's motion taken out, to first order in its speed."""
    towards = unit_vectors(ra, dec) @ SUN_VELOCITY / SPEED_OF_LIGHT
    return np.asarray((heliocentric + towards) / (1 - towards))


def is_heliocentric(column: str, frame: str | None) -> bool:
    """With no `frame`, redshifts are in that of the CMB, unless their column's name denies it."""
    if frame is not None:
        require_choice("redshift frame", frame, ("cmb", "heliocentric"))
    require(
        frame or not _HELIOCENTRIC.search(column),
        f"column '{column}' looks heliocentric. Set the redshift frame to heliocentric if it is, "
        "or else to cmb.",
    )
    return frame == "heliocentric"
