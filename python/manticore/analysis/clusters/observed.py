"""Lists of observed clusters, and estimates of their masses."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.errors import require
from manticore.survey.catalogue import require_sky
from manticore.survey.redshifts import LOWEST_REDSHIFT
from manticore.survey.sky import unit_vectors
from manticore.survey.sky_columns import as_quantity

MAX_CLUSTERS = 2000


@dataclass(frozen=True)
class MassEstimate:
    """The M200c [M☉/h] that some `method` gives for the `cluster` of that name.

    `low` and `high` are the ends of an interval around it, or NaN.
    """

    cluster: str
    method: str
    m200c: float
    low: float = np.nan
    high: float = np.nan

    @property
    def bounds(self) -> Array:
        """The array of `low`, `m200c` and `high` [M☉/h]."""
        return np.array([self.low, self.m200c, self.high])


@dataclass(frozen=True)
class Clusters:
    """A list of observed clusters. Indexing it with a mask or with indices gives a shorter list.

    position: comoving, in Mpc/h from the observer along ICRS axes, shape (clusters, 3).
    cz: observed, in km/s in the CMB frame; NaN where it is not known.
    masses: any number of estimates for each cluster.
    unplaced: the names that were left out, for a missing or impossible position.
    """

    names: tuple[str, ...]
    position: Array
    cz: Array
    masses: tuple[MassEstimate, ...] = ()
    unplaced: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require(
            len(self) <= MAX_CLUSTERS,
            f"A list can have up to {MAX_CLUSTERS:,} clusters, not {len(self):,}.",
        )
        require(all(self.names), "Every cluster needs a name.")
        for name, count in Counter(self.names).items():
            require(count == 1, f"More than one cluster is called '{name}'.")

    @classmethod
    def at(
        cls,
        names: Sequence[str],
        ra: ArrayLike,
        dec: ArrayLike,
        cosmology: Cosmology,
        *,
        z: ArrayLike | None = None,
        distance: ArrayLike | None = None,
    ) -> Clusters:
        """Clusters at ICRS `ra` and `dec` [degrees], and at a comoving `distance` [Mpc/h].

        Where the distance is missing, that of the CMB-frame redshift `z` is used.

        Quantities are converted. A cluster that cannot be placed is named in `unplaced`.
        """
        require(z is not None or distance is not None, "Give redshifts or distances.")
        missing = np.full(len(names), np.nan)
        given = [
            missing if values is None else as_quantity(name, values, cosmology.h)
            for name, values in {"ra": ra, "dec": dec, "z": z, "distance": distance}.items()
        ]
        require({x.shape for x in given} == {missing.shape}, "The columns must be equally long.")
        longitude, latitude, redshift, depth = given
        require_sky(latitude, redshift)
        redshift = np.where(
            (redshift >= LOWEST_REDSHIFT) & (redshift <= MAX_REDSHIFT), redshift, np.nan
        )
        depth = np.where(np.isnan(depth), cosmology.comoving_distance(redshift), depth)
        usable = (abs(longitude) <= 360) & np.isfinite(latitude) & (depth > 0) & (depth < np.inf)
        require(usable.any() or not len(names), "No cluster has a possible position and distance.")
        position = unit_vectors(longitude[usable], latitude[usable]) * depth[usable, None]
        placed, unplaced = (tuple(compress(names, kept)) for kept in (usable, ~usable))
        return cls(placed, position, SPEED_OF_LIGHT * redshift[usable], unplaced=unplaced)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, kept: Array) -> Clusters:
        names = tuple(np.array(self.names, object)[kept])
        masses = tuple(estimate for estimate in self.masses if estimate.cluster in names)
        return Clusters(names, self.position[kept], self.cz[kept], masses, self.unplaced)

    def find(self, names: Iterable[str]) -> list[str | None]:
        """This list's own name for each of `names`, or None where it has no such cluster.

        "Coma (A1656)" answers to "coma" and to "Abell 1656". A name that fits several is an error.
        """
        parts = {own: _parts(own) for own in self.names}

        def own_name(name: str) -> str | None:
            asked = _parts(name)
            alike = [own for own, x in parts.items() if x & asked and (x <= asked or asked <= x)]
            best = [name] if name in parts else [x for x in alike if parts[x] == asked] or alike
            require(len(best) <= 1, f"'{name}' could be any of: {', '.join(best)}.")
            return best[0] if best else None

        return list(map(cache(own_name), names))

    def with_masses(self, estimates: Iterable[MassEstimate]) -> Clusters:
        """The same clusters, with `estimates` added to the masses that they have."""
        return replace(self, masses=(*self.masses, *estimates))

    def masses_of(self, name: str) -> list[MassEstimate]:
        """Every estimate of the mass of the cluster with exactly that name."""
        return [estimate for estimate in self.masses if estimate.cluster == name]


def _parts(name: str) -> set[str]:
    """What is outside brackets and what is inside, in one spelling."""
    text = re.sub(r"\b(abell|aco|a)[\s_-]*0*(?=\d)", "a", name.casefold())
    return {re.sub(r"\bcluster\b|[\s_]", "", part) for part in re.split(r"[()]", text)} - {""}
