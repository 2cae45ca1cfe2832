"""A selection with no magnitudes: one footprint, a radial profile, and bins of distance.

The profile may come from a table of n(z): at points or in bins, as counts or as a density in space.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.errors import require
from manticore.survey.catalogue import Catalogue
from manticore.survey.cuts import Cuts
from manticore.survey.footprint import Footprint
from manticore.survey.selection_function import (
    SelectionFunction,
    require_edges,
    require_few,
    within,
)
from manticore.tables.headings import TabulatedFunction

_NODES = 4096

_Z = r"(z|redshift)[-_]?"
_LOWER, _UPPER = _Z + r"(min|lo|low|lower|left|start)", _Z + r"(max|hi|high|up|upper|right|end)"
_CENTRE = _Z + r"(mid|cen|cent|centre|center|mean|eff|cmb)?"
_COUNT = r"n|n_?(bin|gals?|obj|qso|tot)|counts?|num(ber)?"
_PER_REDSHIFT = r"dn/?_?dz.*"
_PER_VOLUME = r"n_?bar\w*|dn/?_?dv.*"


@dataclass(frozen=True)
class RadialProfile:
    """The mean number `density` that is seen, up to a factor, at rising `distance` [Mpc/h]. It is
    linear between those, and zero beyond them."""

    distance: Array
    density: Array

    @classmethod
    def read(cls, path: str | Path, cosmology: Cosmology) -> RadialProfile:
        """Reads a table of z and dN/dz, or of zmin, zmax and the count in each bin.

        A column that is headed nbar, or has a unit such as (h/Mpc)^3, is a density in space.
        """
        return cls(*_read_profile(Path(path), cosmology, _NODES))

    @classmethod
    def uniform(cls, reach: float) -> RadialProfile:
        """The constant density of a volume-limited sample, out to `reach` [Mpc/h]."""
        return cls(np.array([0, reach]), np.ones(2))

    @classmethod
    def of(cls, distances: Array, limits: Sequence[float], smoothing: float) -> RadialProfile:
        """The profile of galaxies' own `distances` within `limits`, smoothed with a Gaussian of
        deviation `smoothing`. All are in Mpc/h.

        Using it takes out of the density any structure that is wider and the same in all
        directions.
        """
        low, high = limits[0], limits[-1]
        require(
            0 < smoothing <= high - low,
            "radial_smoothing must be positive, and within the bins' range.",
        )
        counts, edges = np.histogram(distances, _NODES, (low, high))
        require(counts.any(), f"No galaxy in the footprint lies from {low:g} to {high:g} Mpc/h.")
        width = smoothing / (edges[1] - edges[0])
        galaxies, volumes = (
            gaussian_filter1d(x.astype(float), width, mode="constant")
            for x in (counts, np.diff(edges**3))
        )
        return cls(np.linspace(low, high, _NODES), galaxies / volumes)

    def __call__(self, distance: Array) -> Array:
        """The number density, up to the profile's own factor, at each `distance` [Mpc/h]."""
        return np.asarray(np.interp(distance, self.distance, self.density, left=0, right=0))

    def describe(self) -> dict[str, Array]:
        """The profile as a run records it. It is in single precision, so that another machine's
        rounding does not stop a run resuming."""
        return {name: np.asarray(values, np.float32) for name, values in vars(self).items()}


@dataclass(frozen=True)
class DistanceBin:
    """The sub-catalogue of galaxies within a range of `distance` [Mpc/h], with its lower end."""

    distance: tuple[float, float]
    footprint: Footprint

    @property
    def name(self) -> str:
        """The range of distance as text, for tables and plots."""
        return "{:g} ≤ r < {:g} Mpc/h".format(*self.distance)

    @property
    def limits(self) -> dict[str, list[float]]:
        """The range of distance [Mpc/h] under the key "distances", for a run's summary."""
        return {"distances": list(self.distance)}


@dataclass(frozen=True, kw_only=True)
class DistanceSelection(SelectionFunction[DistanceBin]):
    """One sub-catalogue between each two of `distance_edges` [Mpc/h]. The radial selection is
    `profile` over its peak between the outer two."""

    distance_edges: Sequence[float]
    profile: RadialProfile
    footprint: Footprint = field(default_factory=Footprint.full_sky)

    def __post_init__(self) -> None:
        require_edges("distance_edges", self.distance_edges)
        require(self.distance_edges[0] >= 0, "distance_edges must not be negative.")
        require_few(len(self.distance_edges) - 1)
        require(self._peak > 0, "The radial profile is zero between the distance_edges.")

    @cached_property
    def subcatalogues(self) -> list[DistanceBin]:
        """The bins of distance, nearest first."""
        return [DistanceBin(limits, self.footprint) for limits in pairwise(self.distance_edges)]

    def radial(self, subcatalogue: DistanceBin, distance: Array, cosmology: Cosmology) -> Array:
        """The profile over its peak at each `distance` [Mpc/h] in the bin, and 0 outside
        the bin."""
        return np.asarray(
            within(distance, subcatalogue.distance) * self.profile(distance) / self._peak
        )

    def assign(
        self, catalogue: Catalogue, distance: Array, cosmology: Cosmology, cuts: Cuts
    ) -> Array:
        """Cuts the galaxies whose `distance` [Mpc/h] is in no bin, and gives each galaxy's bin."""
        cuts.keep("outside the distance bins", within(distance, self.distance_edges))
        return np.digitize(distance, self.distance_edges[1:-1])

    def number_densities(self, phi_star: float) -> Array:
        """A mock's density [(h/Mpc)³] at the profile's peak, which is `phi_star` for every bin."""
        return np.full(len(self.subcatalogues), phi_star)

    @cached_property
    def _peak(self) -> float:
        nodes = np.linspace(self.distance_edges[0], self.distance_edges[-1], _NODES)
        return float(self.profile(nodes).max())


def _read_profile(path: Path, cosmology: Cosmology, nodes: int) -> tuple[Array, Array]:
    """Distances [Mpc/h], and the number density there, up to a factor."""
    table = TabulatedFunction.read(path)
    edges = _bin_edges(table)
    redshifts = edges or table.find(_CENTRE)[:1] or [0]
    column, kind = _values(table, [*redshifts, *_centres(table, edges)])
    *z, values = (table.numbers(i) for i in (*redshifts, column))
    require(np.isfinite([*z, values]).all(), f"{path} has a missing or infinite value.")
    require(
        "pc" not in table.headings[redshifts[0]].unit,
        f"{path} is a table by distance. Give one by redshift.",
    )
    in_order = (np.diff(z[0]) >= 0).all() or (np.diff(z[0]) <= 0).all()
    require(
        in_order and np.min(z) >= 0 and np.max(z) <= MAX_REDSHIFT,
        f"Column {redshifts[0] + 1} of {path} must be z, in order, and from 0 to {MAX_REDSHIFT:g}.",
    )
    require(
        values.min() >= 0 and values.any(),
        f"Column {column + 1} of {path} must be dN/dz: never negative, and not all zero.",
    )
    *z, values = np.unique([*z, values], axis=1)
    require(len(values) > 1 or edges, f"{path} needs at least two rows.")
    require((np.diff(z[0]) > 0).all(), f"{path} must give each z one value.")

    widths = z[1] - z[0] if edges else np.diff(z[0])
    require(
        np.ptp(widths) <= 0.05 * widths.max() or kind != ("" if edges else _COUNT),
        f"{path} has uneven steps in z, so counts in bins differ from dN/dz. Head its columns "
        '"zmin zmax N", or else name the last dN/dz.',
    )
    at = np.linspace(max(z[0][0], z[-1][-1] / nodes), z[-1][-1], nodes)
    distance = cosmology.comoving_distance(at)
    if edges:
        cubes = cosmology.comoving_distance(np.transpose(z)).clip(0) ** 3
        values = values * {_PER_REDSHIFT: widths, _PER_VOLUME: np.diff(cubes)[:, 0]}.get(kind, 1)
        return distance, _smooth_density(path, cubes, values, distance**3)
    if kind == _PER_VOLUME:
        return distance, np.interp(at, z[0], values)
    rate = cosmology.growth.expansion_rate(1 / (1 + at))
    return distance, np.interp(at, z[0], values) * rate / distance**2


def _bin_edges(table: TabulatedFunction) -> list[int]:
    """The columns of the lower and upper edges, by their names, or because the bins adjoin."""
    if (lower := table.find(_LOWER)) and (upper := table.find(_UPPER)):
        return [lower[0], upper[0]]
    width = len(table.headings)
    for pair in permutations(range(min(width - 1, 3)), 2):
        low, high = (table.numbers(i) for i in pair)
        if (
            len(low) > 1
            and (low < high).all()
            and np.allclose(np.sort(low)[1:], np.sort(high)[:-1])
        ):
            return list(pair)
    return []


def _centres(table: TabulatedFunction, edges: list[int]) -> list[int]:
    if not edges:
        return []
    low, high = (table.numbers(i) for i in edges)
    first = range(min(len(table.headings) - 1, 3))
    return [i for i in first if ((low < table.numbers(i)) & (table.numbers(i) < high)).all()]


def _values(table: TabulatedFunction, taken: list[int]) -> tuple[int, str]:
    """The column to use, and the pattern of its kind; which is empty if that is not stated."""
    others = [i for i in range(len(table.headings)) if i not in taken]
    require(others, f"{table.table.path} has no column of dN/dz or of counts.")
    found = {kind: table.find(kind) for kind in (_PER_REDSHIFT, _PER_VOLUME, _COUNT)}
    found[_PER_VOLUME] += [i for i in others if "pc" in table.headings[i].unit]
    column = min(
        {i for columns in found.values() for i in columns} & set(others), default=others[0]
    )
    column = others[0] if len(taken) == 1 else column
    otherwise = _PER_REDSHIFT if column in table.find("n_?z") else ""
    return column, next((kind for kind, columns in found.items() if column in columns), otherwise)


def _smooth_density(path: Path, bins: Array, counts: Array, at: Array) -> Array:
    """A smooth density that gives every bin its count. The bins' edges and `at` are volumes."""
    require(
        (bins[:, 0] < bins[:, 1]).all() and (bins[1:, 0] >= bins[:-1, 1] * (1 - 1e-4)).all(),
        f"The bins in {path} overlap, or have no width.",
    )
    is_after_gap = np.append(True, bins[1:, 0] > bins[:-1, 1] * (1 + 1e-4))
    kept = np.transpose([is_after_gap, np.ones(len(bins), bool)])
    below = np.cumsum(np.transpose([0 * counts, counts])).reshape(-1, 2)
    density = PchipInterpolator(bins[kept], below[kept]).derivative()(at)
    return np.asarray(np.maximum(density / density.max(), 0))
