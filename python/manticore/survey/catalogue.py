"""A galaxy catalogue: sky positions, redshifts and apparent magnitudes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require
from manticore.outputs import writing
from manticore.survey.cuts import Cuts
from manticore.survey.datasets import locate
from manticore.survey.redshifts import HIGHEST_TYPICAL, mostly_above
from manticore.survey.sky_columns import as_quantity, columns_for, read_quantities
from manticore.tables import Column, read_table
from manticore.tables.filters import Filter


@dataclass(frozen=True)
class Columns:
    """Each quantity's column: a name in any letter case, or a number counted from 1.

    Galactic `l` and `b`, or supergalactic `sgl` and `sgb`, replace `ra` and `dec`, and `cz` [km/s]
    replaces `z`. With no `magnitude`, every one is missing.
    """

    ra: Column | None = None
    dec: Column | None = None
    z: Column | None = None
    magnitude: Column | None = "magnitude"
    weight: Column | None = None
    l: Column | None = None  # noqa: E741
    b: Column | None = None
    sgl: Column | None = None
    sgb: Column | None = None
    cz: Column | None = None

    def wanted(self, only_positions: bool = False) -> dict[str, Column]:
        """The column to read for each quantity, or with `only_positions` for the two angles alone.

        A position or redshift that has no column given is looked for under its own name.
        """
        given = {name: column for name, column in vars(self).items() if column is not None}
        optional = [name for name in ("magnitude", "weight") if name in given]
        wanted = columns_for(["ra", "dec", "z", *optional], given)
        return dict(list(wanted.items())[:2]) if only_positions else wanted


@dataclass(frozen=True)
class Catalogue:
    """Galaxies, with one entry each in every array. NaN marks a missing value.

    `ra` and `dec` are ICRS degrees, `z` is in the CMB frame, and `magnitude` is apparent.

    Astropy quantities are converted. Masked values, and placeholders such as −99, become NaN.

    weight: what each galaxy counts for, up to a factor.
    dropped: how many of the file's rows each filter took out.
    """

    ra: Array
    dec: Array
    z: Array
    magnitude: Array
    weight: Array | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def read(
        cls,
        location: str | Path,
        columns: Columns | None = None,
        *,
        angle_unit: str | None = None,
        redshift_frame: str | None = None,
        filters: Sequence[str] = (),
    ) -> Catalogue:
        """Reads a table of galaxies, and converts it to ICRS degrees and CMB-frame redshifts.

        location: a path, or a data set's file such as "2mpp:2MPP.txt".
        angle_unit: "deg", "rad" or "hour", for a file that states none.
        redshift_frame: that of the file's redshifts, "cmb" or "heliocentric".
        filters: conditions such as "flag == 0". Only the rows that pass them all are kept.
        """
        wanted, conditions = (columns or Columns()).wanted(), [Filter(text) for text in filters]
        names = [*wanted.values(), *(condition.column for condition in conditions)]
        table = read_table(locate(str(location)), names)
        cuts = Cuts(len(table.table))
        for condition in conditions:
            cuts.keep(f"by the filter {condition.text}", condition.passes(table))
        cuts.require_some()
        values = read_quantities(
            table, wanted, angle_unit, cuts.kept, redshift_frame=redshift_frame
        )
        values.setdefault("magnitude", np.full_like(values["z"], np.nan))
        try:
            return cls(**values, dropped=cuts.dropped)
        except InputError as error:
            raise InputError(f"{location}: {error}") from None

    def __post_init__(self) -> None:
        for name, values in self.columns.items():
            object.__setattr__(self, name, as_quantity(name, values))
            require(np.shape(values) == (np.size(self.ra),), "the columns must be equally long.")
        require_sky(self.dec, self.z)
        require(self.weight is None or not (self.weight < 0).any(), "weights cannot be negative.")

    def __len__(self) -> int:
        return len(self.ra)

    @property
    def columns(self) -> dict[str, Array]:
        """The arrays by name: `ra`, `dec`, `z`, `magnitude`, and `weight` if there is one."""
        return {k: x for k, x in vars(self).items() if k != "dropped" and x is not None}

    def write(self, path: Path, *, overwrite: bool = False) -> None:
        """Writes the catalogue as CSV, with the default column names and every digit."""
        from astropy.table import Table

        with writing("catalogue", path, overwrite) as partial:
            Table(self.columns).write(partial, format="ascii.csv", overwrite=True)


def require_sky(dec: Array, z: Array | None) -> None:
    """Refuses declinations [degrees] beyond the poles, and a `z` that is too high to be
    redshifts."""
    require(
        not (abs(dec[np.isfinite(dec)]) > 90.001).any(),
        "declinations pass 90°. Check the angle unit, and which column is which.",
    )
    require(
        z is None or not mostly_above(z, HIGHEST_TYPICAL),
        f"most redshifts are above {HIGHEST_TYPICAL:g}. A column z must hold z, not cz or a "
        "magnitude. Name a column of velocities as cz.",
    )
