"""A galaxy catalogue: sky positions, redshifts and apparent magnitudes."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from manticore.arrays import Array
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.errors import InputError, require, require_choice
from manticore.survey.datasets import locate
from manticore.survey.sky import unit_vectors
from manticore.tables import Column, read_columns

SUN_VELOCITY = np.array([-360.5226, 76.3969, -45.3542])
"""Through the CMB, in km/s along the ICRS axes."""

_ENOUGH_TO_JUDGE = 20


@dataclass(frozen=True)
class Columns:
    """Each quantity's column: a name in any letter case, or a number counted from 1.

    With no `magnitude`, every one is missing.
    """

    ra: Column = "ra"
    dec: Column = "dec"
    z: Column = "z"
    magnitude: Column | None = "magnitude"


@dataclass(frozen=True)
class Catalogue:
    """ICRS `ra` and `dec` in degrees, and `z` in the CMB frame. NaN marks a missing value."""

    ra: Array
    dec: Array
    z: Array
    magnitude: Array

    @classmethod
    def read(
        cls,
        location: str | Path,
        columns: Columns | None = None,
        *,
        angle_unit: str = "deg",
        redshift_frame: str = "cmb",
    ) -> Catalogue:
        """`location` is a path, or a data set's file such as "2mpp:2MPP.txt"."""
        require_choice("angle unit", angle_unit, ("deg", "rad"))
        require_choice("redshift frame", redshift_frame, ("cmb", "heliocentric"))
        wanted = [column for column in astuple(columns or Columns()) if column is not None]
        ra, dec, z, *others = read_columns(locate(str(location)), wanted)
        magnitude = others[0] if others else np.full_like(z, np.nan)
        if angle_unit == "rad":
            ra, dec = np.degrees(ra), np.degrees(dec)
        try:
            require(
                not looks_like_radians(ra, dec),
                'the angles look like radians. If they are, set angle_unit = "rad".',
            )
            z = in_cmb_frame(ra, dec, z) if redshift_frame == "heliocentric" else z
            return cls(ra, dec, z, magnitude)
        except InputError as error:
            raise InputError(f"{location}: {error}") from None

    def __post_init__(self) -> None:
        for name, values in vars(self).copy().items():
            object.__setattr__(self, name, np.asarray(values, dtype=np.float64))
            require(np.shape(values) == (np.size(self.ra),), "the columns must be equally long.")
        require_sky(self.dec, self.z)

    def __len__(self) -> int:
        return len(self.ra)

    def write(self, path: Path) -> None:
        """As CSV, with the default column names and every digit."""
        from astropy.table import Table

        Table(vars(self)).write(path, format="ascii.csv", overwrite=True)


def in_cmb_frame(ra: Array, dec: Array, heliocentric: Array) -> Array:
    """Redshifts with the Sun's motion taken out, to first order in its speed."""
    towards = unit_vectors(ra, dec) @ SUN_VELOCITY / SPEED_OF_LIGHT
    return np.asarray((heliocentric + towards) / (1 - towards))


def looks_like_radians(ra: Array, dec: Array) -> bool:
    beyond = (abs(ra) > 6.2832).any() or (abs(dec) > 1.5708).any()
    return len(ra) >= _ENOUGH_TO_JUDGE and not beyond


def require_sky(dec: Array, z: Array | None) -> None:
    require(
        not (abs(dec[np.isfinite(dec)]) > 90.001).any(),
        "declinations pass 90°. Check the angle unit, and which column is which.",
    )
    require(
        z is None or (z > MAX_REDSHIFT).sum() <= len(z) / 2,
        f"most redshifts are above {MAX_REDSHIFT:g}. The column must hold z, not cz.",
    )
