"""What the rest of the code needs of a survey's selection."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.errors import require
from manticore.grid import Grid
from manticore.survey.catalogue import Catalogue
from manticore.survey.cuts import Cuts
from manticore.survey.footprint import Footprint

MAX_SUBCATALOGUES = 512
LOCAL_REDSHIFT = 0.1
"""A survey whose mean redshift is lower is fitted with today's field."""


class Bin(Protocol):
    """What the rest of the code needs of one sub-catalogue."""

    @property
    def name(self) -> str:
        """A description of the sub-catalogue, for tables and plots."""

    @property
    def footprint(self) -> Footprint:
        """Its completeness over the sky."""

    @property
    def limits(self) -> dict[str, list[float]]:
        """Its ranges by name, for a run's summary."""


B = TypeVar("B", bound=Bin)


class SelectionFunction(ABC, Generic[B]):
    """The base of selections: how a survey divides its galaxies, and which of them it sees.

    A sub-catalogue's response is its footprint times `radial`.
    """

    @property
    @abstractmethod
    def subcatalogues(self) -> Sequence[B]:
        """The sub-catalogues, in the order of the columns of a survey's counts and response."""

    @abstractmethod
    def radial(self, subcatalogue: B, distance: Array, cosmology: Cosmology) -> Array:
        """The share of a sub-catalogue's galaxies that is seen at each comoving
        `distance` [Mpc/h]."""

    @abstractmethod
    def assign(
        self, catalogue: Catalogue, distance: Array, cosmology: Cosmology, cuts: Cuts
    ) -> Array:
        """Applies the selection's own cuts to `cuts`, and gives the index of each galaxy's
        sub-catalogue. That is arbitrary for those that are cut. `distance` is in Mpc/h."""

    @abstractmethod
    def number_densities(self, phi_star: float) -> Array:
        """For a mock: each sub-catalogue's number density [(h/Mpc)³] where its response is 1."""

    def by_footprint(self) -> list[tuple[Footprint, list[int]]]:
        """Each distinct footprint, with the indices of the sub-catalogues that share it."""
        groups: dict[int, tuple[Footprint, list[int]]] = {}
        for index, s in enumerate(self.subcatalogues):
            groups.setdefault(id(s.footprint), (s.footprint, []))[1].append(index)
        return list(groups.values())

    def scale_factor(self, grid: Grid, cosmology: Cosmology) -> float:
        """The survey's epoch: that of the mean redshift of the galaxies that it expects at the
        box's distances, to two decimals. It is 1 for a local survey."""
        nodes = distance_nodes(grid)
        nodes = nodes[nodes < cosmology.comoving_distance(MAX_REDSHIFT)]
        radial = [self.radial(s, nodes, cosmology) for s in self.subcatalogues]
        weights = self.number_densities(1.0) @ radial * nodes**2
        z = float(np.average(cosmology.redshift(nodes), weights=weights)) if weights.any() else 0
        return 1.0 if z < LOCAL_REDSHIFT else 1 / (1 + round(z, 2))

    def draw_magnitudes(
        self, rng: np.random.Generator, subcatalogue: B, z: Array, cosmology: Cosmology
    ) -> Array:
        """For a mock: an apparent magnitude for a galaxy of `subcatalogue` at each redshift, or NaN
        if the selection has no magnitudes."""
        return np.full_like(z, np.nan)


AnySelection = SelectionFunction[Any]


def distance_nodes(grid: Grid) -> Array:
    """Evenly spaced distances that span the box [Mpc/h]."""
    nearest = np.linalg.norm(np.maximum(np.abs(grid.centre) - grid.box / 2, 0))
    return np.linspace(nearest, np.linalg.norm(np.abs(grid.centre) + grid.box / 2), 4097)[1:]


def require_edges(name: str, edges: Sequence[float]) -> None:
    """Refuses `edges` of bins unless they are at least two finite numbers in rising order."""
    values = np.asarray(edges, dtype=float)
    increasing = len(values) > 1 and np.isfinite(values).all() and (np.diff(values) > 0).all()
    require(increasing, f"{name} must be two or more increasing numbers.")


def require_few(subcatalogues: int) -> None:
    """Refuses a number of sub-catalogues above `MAX_SUBCATALOGUES`."""
    require(
        subcatalogues <= MAX_SUBCATALOGUES,
        f"The bins make {subcatalogues} sub-catalogues; the limit is {MAX_SUBCATALOGUES}.",
    )


def within(values: Array, limits: Sequence[float]) -> Array:
    """Whether values lie from the first limit up to, but not at, the last."""
    return (values >= limits[0]) & (values < limits[-1])
