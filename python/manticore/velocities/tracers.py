"""Tracers of the velocity field: objects with both a redshift and a distance indicator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.errors import require, require_choice
from manticore.posterior import Parameter
from manticore.survey.catalogue import require_sky
from manticore.survey.redshifts import LOWEST_REDSHIFT
from manticore.survey.sky import unit_vectors
from manticore.survey.sky_columns import as_quantity

_SAME_PLACE = np.radians(10 / 3600)
_SAME_REDSHIFT = 1e-3

# Every real value lies strictly within these. Catalogues mark blanks with numbers beyond them.
_BOUNDS = {"mu": (10, 55), "m": (0, 35), "mB": (0, 35), "eta": (-3, 5), "x1": (-8, 8), "c": (-1, 3)}
_GREATEST_ERROR, _MOST_MARKERS = 9.0, 5


@dataclass(frozen=True)
class Indicator:
    """How a kind of catalogue gives distance moduli, for distances in Mpc/h.

    μ = the `magnitude` column − the zero point + Σ sign · slope · column.

    `terms` gives each further column its sign, and the prior of its slope.
    """

    magnitude: str
    zero_point: Parameter
    terms: Mapping[str, tuple[int, Parameter]]

    @property
    def columns(self) -> list[str]:
        """The names of the measured columns. Each has another for its error, as "mu" has "e_mu"."""
        return [self.magnitude, *self.terms]

    @property
    def parameters(self) -> list[Parameter]:
        """The priors of the calibration: that of the zero point, and then that of each slope."""
        return [self.zero_point, *(slope for _, slope in self.terms.values())]


def _wide(name: str, centre: float, width: float) -> Parameter:
    return Parameter(name, centre, width, -np.inf, np.inf)


INDICATORS = {
    "modulus": Indicator("mu", _wide("zero_point", 0.7, 0.7), {}),
    "tully-fisher": Indicator("m", _wide("a", -21, 3), {"eta": (-1, _wide("b", -7, 3))}),
    "supernova": Indicator(
        "mB",
        _wide("M", -18.5, 1),
        {"x1": (1, _wide("stretch_slope", 0.14, 0.1)), "c": (-1, _wide("colour_slope", 3.1, 1))},
    ),
}


@dataclass(frozen=True)
class Tracers:
    """Objects that have both a redshift and a distance `indicator`.

    directions: ICRS unit vectors, shape (tracers, 3).
    z: the observed redshifts, in the CMB frame.
    values, errors: the measurements, shape (the indicator's columns, tracers).
    rows: each tracer's row in its table, counted from 0.
    left_out: how many of the table's rows are not here, by cause.
    """

    indicator: Indicator
    directions: Array
    z: Array
    values: Array
    errors: Array
    rows: Array
    left_out: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, kind: str, **columns: ArrayLike) -> Tracers:
        """Tracers of the `kind` "modulus", "tully-fisher" or "supernova", from its `column_names`.

        `ra` and `dec` are ICRS degrees, unless they carry a unit, and `z` is in the CMB frame.

        Rows with a missing, masked or impossible value are left out. Of rows within 10″ and 300
        km/s of each other, only the best measured is kept, since they share one velocity.
        """
        names = column_names(kind)
        require(set(columns) == set(names), f"The columns of '{kind}' are: {', '.join(names)}.")
        numbers = [as_quantity(name.removeprefix("e_"), columns[name]) for name in names]
        require(len({x.shape for x in numbers}) == 1, "The columns must be equally long.")
        table = np.array(numbers).reshape(len(names), -1)
        (ra, dec, z), values, errors = table[:3], table[3::2], table[4::2]

        possible = np.isfinite(table).all(axis=0) & _are_possible(INDICATORS[kind], values, errors)
        require_sky(dec[possible], z[possible])
        possible &= (z > LOWEST_REDSHIFT) & (z <= MAX_REDSHIFT) & (abs(ra) <= 360)
        directions = unit_vectors(*np.where(possible, [ra, dec], 0))
        kept = cls(INDICATORS[kind], directions, z, values, errors, np.arange(len(z)))
        kept = kept.without(~possible, "with a missing or impossible value")
        return kept.without(kept._repeats(), "repeating a better row")

    def without(self, unwanted: Array, cause: str) -> Tracers:
        """The tracers that the mask `unwanted` leaves. The rest count in `left_out` under
        `cause`."""
        count = self.left_out.get(cause, 0) + int(unwanted.sum())
        return replace(self[~unwanted], left_out={**self.left_out, cause: count}) if count else self

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, kept: Array) -> Tracers:
        return replace(
            self,
            directions=self.directions[kept],
            z=self.z[kept],
            values=self.values[:, kept],
            errors=self.errors[:, kept],
            rows=self.rows[kept],
        )

    def moduli(self, calibration: Array) -> tuple[Array, Array]:
        """Each tracer's distance modulus μ [mag], and its variance from the errors of measurement.

        `calibration` has a value for each of the indicator's `parameters`.
        """
        slopes = np.append(1, self._signs * calibration[1:])
        return slopes @ self.values - calibration[0], slopes**2 @ self.errors**2

    def calibration_for(self, moduli: Array) -> Array:
        """The values of the indicator's parameters that best give `moduli`, with its priors."""
        centres, widths = np.array([(p.centre, p.width) for p in self.indicator.parameters]).T
        design = np.vstack([-np.ones(len(self)), self._signs[:, None] * self.values[1:]]).T * widths
        misses = moduli - self.moduli(centres)[0]
        scores = np.linalg.solve(design.T @ design + 0.01 * np.eye(len(widths)), design.T @ misses)
        return np.asarray(centres + widths * scores)

    @property
    def _signs(self) -> Array:
        return np.array([sign for sign, _ in self.indicator.terms.values()])

    def _repeats(self) -> Array:
        from scipy.spatial import KDTree

        rank = np.argsort(np.argsort(self.errors[0], kind="stable"))
        points = np.column_stack([self.directions / _SAME_PLACE, self.z / _SAME_REDSHIFT])
        # Each round looks at eight neighbours, so a long list of repeats takes several.
        repeats = np.zeros(len(self), bool)
        while (kept := np.flatnonzero(~repeats)).size:
            near = KDTree(points[kept]).query(points[kept], 8, distance_upper_bound=1)[1]
            worse = np.append(rank[kept], len(self))[near].min(axis=1) < rank[kept]
            if not worse.any():
                break
            repeats[kept[worse]] = True
        return repeats


def _are_possible(indicator: Indicator, values: Array, errors: Array) -> Array:
    """Whether each row's values and errors are possible. A column with hardly any possible value
    holds some other quantity, and is refused."""
    possible = ((errors >= 0) & (errors < _GREATEST_ERROR)).all(axis=0)
    for name, column in zip(indicator.columns, values, strict=True):
        low, high = _BOUNDS[name]
        inside, outside = (column > low) & (column < high), (column <= low) | (column >= high)
        # Blanks repeat a few numbers, where another quantity has many.
        require(
            len(np.unique(column[outside])) <= max(_MOST_MARKERS, inside.sum()),
            f"Most values of {name} lie outside {low} to {high}. Check the kind of catalogue, and "
            "which column is which.",
        )
        possible &= inside
    return np.asarray(possible)


def describe_left_out(left_out: Mapping[str, int]) -> str:
    """A sentence that says how many rows were left out for each cause. It is empty if none were."""
    causes = ", ".join(f"{count:,} {cause}" for cause, count in left_out.items())
    return f"Left out: {causes}." if causes else ""


def column_names(kind: str) -> list[str]:
    """The columns that a catalogue of that `kind` needs: `ra`, `dec`, `z`, and then each measured
    quantity followed by its error."""
    require_choice("distance indicator", kind, INDICATORS)
    measured = INDICATORS[kind].columns
    return ["ra", "dec", "z", *(prefix + name for name in measured for prefix in ("", "e_"))]
