"""Haloes: friends-of-friends groups, weighed in overdense spheres."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from manticore.arrays import Array
from manticore.compiled import core
from manticore.cosmology.cosmology import CRITICAL_DENSITY, Cosmology
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.errors import require, require_count

LINKING_LENGTH = 0.2
FEWEST_MEMBERS = 20
COLUMNS = ("position", "velocity", "m200c", "m500c")


@dataclass(frozen=True)
class Haloes:
    """Today's haloes in a periodic `box` [Mpc/h], with the observer at its centre.

    position [Mpc/h], velocity [km/s]: shape (haloes, 3), along ICRS axes.
    m200c, m500c: in M☉/h. The second is 0 where it is not resolved.
    """

    box: float
    position: Array
    velocity: Array
    m200c: Array
    m500c: Array

    def __len__(self) -> int:
        return len(self.m200c)

    def __getitem__(self, rows: Array | slice) -> Haloes:
        return replace(self, **{name: getattr(self, name)[rows] for name in COLUMNS})

    @property
    def r200c(self) -> Array:
        """Each halo's radius [Mpc/h] within which the mean density is 200 times the
        critical one."""
        return np.asarray(np.cbrt(self.m200c / (4 / 3 * np.pi * 200 * CRITICAL_DENSITY)))

    def observed_cz(self, cosmology: Cosmology) -> Array:
        """The cz [km/s] at which each halo is seen in the CMB frame: 1 + z = (1 + z_cos)(1 +
        v_r/c)."""
        distance = np.linalg.norm(self.position, axis=-1)
        outward = np.vecdot(self.velocity, self.position) / distance
        stretch = (1 + cosmology.redshift(distance)) * (1 + outward / SPEED_OF_LIGHT)
        return np.asarray(SPEED_OF_LIGHT * (stretch - 1))

    def heaviest_first(self) -> Haloes:
        """The same haloes, in order of falling M200c."""
        return self[np.argsort(-self.m200c, kind="stable")]

    def tree(self) -> KDTree:
        """A periodic k-d tree of the positions. Search it with points [Mpc/h] from the observer."""
        wrapped = self.position % self.box
        return KDTree(np.where(wrapped < self.box, wrapped, 0), boxsize=self.box)


def nearest_image(separation: Array, box: float) -> Array:
    """Each `separation` in a periodic `box`, moved by whole boxes to lie within ±box/2."""
    return np.asarray(separation - box * np.rint(separation / box))


def find_haloes(
    positions: ArrayLike,
    velocities: ArrayLike,
    box: float,
    particle_mass: float,
    *,
    linking_length: float = LINKING_LENGTH,
    fewest: int = FEWEST_MEMBERS,
) -> Haloes:
    """The haloes among particles of equal mass in a periodic `box` [Mpc/h], heaviest first.

    Each friends-of-friends group is weighed in spheres of 200 and 500 times the critical density. A
    halo whose centre lies within a heavier one's R200c is left out.

    positions [Mpc/h] from the observer, velocities [km/s]: shape (3, ...).
    particle_mass: in M☉/h.
    linking_length: in mean spacings of the particles.
    fewest: the least number of members in a friends-of-friends group.
    """
    x, v = np.asarray(positions, np.float32), np.asarray(velocities, np.float32)
    require(
        x.shape == v.shape and x.shape[:1] == (3,) and x.size > 3,
        "Positions and velocities must have the same shape, (3, ...).",
    )
    require(np.isfinite(x).all() and np.isfinite(v).all(), "The particles must be finite.")
    require(
        0 < box < np.inf and 0 < particle_mass < np.inf, "box and particle_mass must be positive."
    )
    require(0 < linking_length <= 0.5, f"linking_length must be in (0, 0.5], not {linking_length}.")
    require_count("fewest", fewest)

    from_corner = np.empty((3, x.size // 3), np.float32)
    for row, values in zip(from_corner, x, strict=True):
        np.add(values.ravel(), box / 2, out=row)
        row -= box * np.floor(row / box)
    vectors, counts = core.find_haloes(
        from_corner,
        v.reshape(3, -1),
        box=box,
        link=linking_length * box / np.cbrt(x.size // 3),
        fewest=fewest,
        densities=[overdensity * CRITICAL_DENSITY / particle_mass for overdensity in (200, 500)],
    )
    vectors, masses = vectors.astype(np.float64), counts[:, 1:].T * particle_mass
    found = Haloes(box, vectors[:, :3] - box / 2, vectors[:, 3:], *masses)
    return _distinct(found[found.m200c > 0].heaviest_first())


def _distinct(haloes: Haloes) -> Haloes:
    if not len(haloes):
        return haloes
    radii = haloes.r200c
    host, guest = haloes.tree().query_pairs(radii[0], output_type="ndarray").T
    apart = nearest_image(haloes.position[host] - haloes.position[guest], haloes.box)
    inside = guest[np.linalg.norm(apart, axis=1) < radii[host]]
    return haloes[~np.isin(np.arange(len(haloes)), inside)]
