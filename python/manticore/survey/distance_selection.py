"""A selection with no magnitudes: one footprint, a radial profile, and bins of distance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.errors import require
from manticore.survey.catalogue import Catalogue
from manticore.survey.cuts import Cuts
from manticore.survey.footprint import Footprint
from manticore.survey.radial_tables import read_profile
from manticore.survey.selection_function import (
    SelectionFunction,
    require_edges,
    require_few,
    within,
)

_NODES = 4096


@dataclass(frozen=True)
class RadialProfile:
    """The mean number `density` that is seen, up to a factor, at rising `distance` [Mpc/h]. It is
    linear between those, and zero beyond them."""

    distance: Array
    density: Array

    @classmethod
    def read(cls, path: str | Path, cosmology: Cosmology) -> RadialProfile:
        """From a table of z and dN/dz, or of zmin, zmax and the count in each bin. A column that is
        headed nbar, or has a unit such as (h/Mpc)^3, is a density in space."""
        return cls(*read_profile(Path(path), cosmology, _NODES))

    @classmethod
    def uniform(cls, reach: float) -> RadialProfile:
        """That of a volume-limited sample."""
        return cls(np.array([0, reach]), np.ones(2))

    @classmethod
    def of(cls, distances: Array, limits: Sequence[float], smoothing: float) -> RadialProfile:
        """From galaxies' own distances within `limits`, with a Gaussian of that deviation [Mpc/h].
        It takes out of the density any structure that is wider and the same in all directions."""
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
        return np.asarray(np.interp(distance, self.distance, self.density, left=0, right=0))

    def describe(self) -> dict[str, Array]:
        """In single precision, so that another machine's rounding does not stop a run resuming."""
        return {name: np.asarray(values, np.float32) for name, values in vars(self).items()}


@dataclass(frozen=True)
class DistanceBin:
    distance: tuple[float, float]
    footprint: Footprint

    @property
    def name(self) -> str:
        return "{:g} ≤ r < {:g} Mpc/h".format(*self.distance)

    @property
    def limits(self) -> dict[str, list[float]]:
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
        return [DistanceBin(limits, self.footprint) for limits in pairwise(self.distance_edges)]

    def radial(self, subcatalogue: DistanceBin, distance: Array, cosmology: Cosmology) -> Array:
        return np.asarray(
            within(distance, subcatalogue.distance) * self.profile(distance) / self._peak
        )

    def assign(
        self, catalogue: Catalogue, distance: Array, cosmology: Cosmology, cuts: Cuts
    ) -> Array:
        cuts.keep("outside the distance bins", within(distance, self.distance_edges))
        return np.digitize(distance, self.distance_edges[1:-1])

    def number_densities(self, phi_star: float) -> Array:
        return np.full(len(self.subcatalogues), phi_star)

    @cached_property
    def _peak(self) -> float:
        nodes = np.linspace(self.distance_edges[0], self.distance_edges[-1], _NODES)
        return float(self.profile(nodes).max())
