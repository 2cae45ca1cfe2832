"""Which galaxies a flux-limited survey sees, and how they are divided into sub-catalogues."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_trapezoid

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
from manticore.tables import read_columns

Range = tuple[float, float]


@dataclass(frozen=True)
class KCorrection:
    """K(z) in m = M + μ + K. It is a polynomial's `coefficients`, from the constant up, plus a
    table, which is linear between its rows and constant beyond them."""

    coefficients: Sequence[float] = (0.0,)
    z: Sequence[float] = (0.0,)
    values: Sequence[float] = (0.0,)

    @classmethod
    def read(cls, path: str | Path) -> KCorrection:
        """Reads a table whose first two columns are z and K [mag]."""
        z, values = read_columns(Path(path), [1, 2])
        require(np.isfinite(z + values).all(), f"{path} has a missing or infinite value.")
        order = np.argsort(z)
        require(
            z.min() >= 0 and (np.diff(z[order]) > 0).all(),
            f"The first column of {path} must be z, with no value twice.",
        )
        return cls(z=z[order].tolist(), values=values[order].tolist())

    def __call__(self, z: Array) -> Array:
        """K [mag] at each redshift."""
        polynomial = np.polyval(self.coefficients[::-1], z)
        return np.asarray(polynomial + np.interp(z, self.z, self.values))


@dataclass(frozen=True)
class Schechter:
    """The luminosity function dn/dL = (φ*/L*) (L/L*)^alpha exp(−L/L*).

    `m_star` is the absolute magnitude of L*. Absolute magnitudes stand for M − 5 log₁₀ h.
    """

    m_star: float
    alpha: float

    def log_density(self, magnitude: Array) -> Array:
        """ln[(dn/dM)/φ*] at each absolute `magnitude`."""
        rate = 0.4 * np.log(10)
        log_luminosity = rate * (self.m_star - magnitude)
        return np.asarray(np.log(rate) + (self.alpha + 1) * log_luminosity - np.exp(log_luminosity))

    def integral(self, bright: ArrayLike, faint: ArrayLike) -> Array:
        """The number density between two magnitudes, over φ*; zero if the range is empty."""
        return np.asarray(np.maximum(self._brighter_than(faint) - self._brighter_than(bright), 0))

    def draw(self, rng: np.random.Generator, bright: Array, faint: Array) -> Array:
        """Draws one absolute magnitude from this function between each pair of limits."""
        magnitudes, brighter = self._cumulative
        levels = rng.uniform(self._brighter_than(bright), self._brighter_than(faint))
        return np.asarray(np.interp(levels, brighter, magnitudes))

    def _brighter_than(self, magnitude: ArrayLike) -> Array:
        return np.asarray(np.interp(np.asarray(magnitude, dtype=float), *self._cumulative))

    @cached_property
    def _cumulative(self) -> tuple[Array, Array]:
        magnitudes = self.m_star + np.linspace(-6, 20, 52_001)
        per_magnitude = np.exp(self.log_density(magnitudes))
        return magnitudes, cumulative_trapezoid(per_magnitude, magnitudes, initial=0)


@dataclass(frozen=True)
class FluxBin:
    """Apparent magnitudes with bright ≤ m < faint, and their completeness over the sky."""

    bright: float
    faint: float
    footprint: Footprint = field(default_factory=Footprint.full_sky)


@dataclass(frozen=True)
class Subcatalogue:
    """The galaxies in one bin each of `absolute` magnitude, `flux` and `redshift`.

    Each range includes its lower end.
    """

    absolute: Range
    flux: FluxBin
    redshift: Range

    @property
    def name(self) -> str:
        """The three ranges as text, for tables and plots."""
        ranges = {"M": self.absolute, "m": (self.flux.bright, self.flux.faint), "z": self.redshift}
        return ", ".join(f"{low:g} ≤ {name} < {high:g}" for name, (low, high) in ranges.items())

    @property
    def footprint(self) -> Footprint:
        """The completeness over the sky, which is that of the flux bin."""
        return self.flux.footprint

    @property
    def limits(self) -> dict[str, list[float]]:
        """The ranges of absolute and apparent magnitude by name, for a run's summary."""
        apparent = [self.flux.bright, self.flux.faint]
        return {"absolute_magnitudes": list(self.absolute), "apparent_magnitudes": apparent}

    def visible_magnitudes(self, modulus: Array) -> tuple[Array, Array]:
        """The brightest and faintest absolute magnitudes that are seen at each `modulus`, m − M.

        Where none is seen, the first is the greater number.
        """
        bright = np.maximum(self.absolute[0], self.flux.bright - modulus)
        return bright, np.minimum(self.absolute[1], self.flux.faint - modulus)


@dataclass(frozen=True, kw_only=True)
class Selection(SelectionFunction[Subcatalogue]):
    """One sub-catalogue for each combination of redshift, flux and absolute-magnitude bins.

    Galaxies beyond `max_distance` [Mpc/h] are left out.
    """

    luminosity_function: Schechter
    absolute_magnitude_edges: Sequence[float]
    flux_bins: Sequence[FluxBin]
    redshift_edges: Sequence[float] = (0.0, MAX_REDSHIFT)
    max_distance: float | None = None
    k_correction: KCorrection = field(default_factory=KCorrection)

    def __post_init__(self) -> None:
        for name in ("absolute_magnitude_edges", "redshift_edges"):
            require_edges(name, getattr(self, name))
        require(
            self.redshift_edges[0] >= 0 and self.redshift_edges[-1] <= MAX_REDSHIFT,
            f"redshift_edges must lie between 0 and {MAX_REDSHIFT:g}.",
        )
        limits = sorted((flux.bright, flux.faint) for flux in self.flux_bins)
        require(limits and all(a < b for a, b in limits), "Each flux bin needs bright < faint.")
        require(all(a[1] <= b[0] for a, b in pairwise(limits)), "Flux bins must not overlap.")
        require(
            self.max_distance is None or self.max_distance > 0, "max_distance must be positive."
        )
        bins = (len(self.redshift_edges) - 1) * (len(self.absolute_magnitude_edges) - 1)
        require_few(bins * len(limits))
        for bright, faint in pairwise(self.absolute_magnitude_edges):
            require(
                self.luminosity_function.integral(bright, faint) > 0,
                f"The luminosity function is zero for {bright} ≤ M < {faint}. Check m_star.",
            )

    @cached_property
    def subcatalogues(self) -> list[Subcatalogue]:
        """Every combination of bins. Absolute magnitude varies fastest, and redshift slowest."""
        bins = product(
            pairwise(self.redshift_edges), self.flux_bins, pairwise(self.absolute_magnitude_edges)
        )
        return [Subcatalogue(absolute, flux, redshift) for redshift, flux, absolute in bins]

    def modulus(self, z: Array, cosmology: Cosmology) -> Array:
        """m − M at each redshift: the distance modulus plus the K-correction."""
        return np.asarray(cosmology.distance_modulus(z) + self.k_correction(z))

    def radial(self, subcatalogue: Subcatalogue, distance: Array, cosmology: Cosmology) -> Array:
        """The share of the absolute-magnitude bin that is seen at each distance [Mpc/h]."""
        z = np.maximum(cosmology.redshift(distance), 1e-12)
        visible = subcatalogue.visible_magnitudes(self.modulus(z, cosmology))
        integral = self.luminosity_function.integral
        inside = within(z, subcatalogue.redshift) & (distance < (self.max_distance or np.inf))
        return np.asarray(inside * integral(*visible) / integral(*subcatalogue.absolute))

    def assign(
        self, catalogue: Catalogue, distance: Array, cosmology: Cosmology, cuts: Cuts
    ) -> Array:
        """Applies the cuts in redshift, `distance` [Mpc/h] and magnitude, and gives the index of
        each galaxy's sub-catalogue. That is arbitrary for those that are cut."""
        magnitude = catalogue.magnitude
        cuts.keep("with a missing value", np.isfinite(magnitude))
        cuts.keep("outside the redshift range", within(catalogue.z, self.redshift_edges))
        cuts.keep("beyond max_distance", distance < (self.max_distance or np.inf))
        in_flux = [within(magnitude, (f.bright, f.faint)) for f in self.flux_bins]
        cuts.keep("outside the apparent-magnitude range", np.any(in_flux, axis=0))
        absolute = magnitude - self.modulus(np.where(cuts.kept, catalogue.z, 1.0), cosmology)
        in_range = within(absolute, self.absolute_magnitude_edges)
        cuts.keep("outside the absolute-magnitude range", in_range)

        column = np.zeros(len(catalogue), np.int64)
        for index, s in enumerate(self.subcatalogues):
            in_bin = within(magnitude, (s.flux.bright, s.flux.faint)) & within(absolute, s.absolute)
            column[in_bin & within(catalogue.z, s.redshift)] = index
        return column

    def number_densities(self, phi_star: float) -> Array:
        """Each sub-catalogue's density [(h/Mpc)³] where its response is 1: the integral of the
        luminosity function over its absolute magnitudes, with φ* = `phi_star`."""
        ranges = np.array([s.absolute for s in self.subcatalogues])
        return phi_star * self.luminosity_function.integral(*ranges.T)

    def draw_magnitudes(
        self, rng: np.random.Generator, subcatalogue: Subcatalogue, z: Array, cosmology: Cosmology
    ) -> Array:
        """Draws an apparent magnitude for a galaxy of `subcatalogue` at each redshift, from the
        part of the luminosity function that is seen there."""
        modulus = self.modulus(z, cosmology)
        visible = subcatalogue.visible_magnitudes(modulus)
        return np.asarray(self.luminosity_function.draw(rng, *visible) + modulus)
