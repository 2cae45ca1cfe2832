"""Groups of galaxies in redshift space, and the collapse of their fingers of god.

The finder is halo-based, in the manner of Yang et al. (2005) and Tully (2015). Every galaxy starts
as a group. A group's light sets the size of an ellipsoid around it, which is long in the line of
sight. It absorbs the smaller groups that are centred inside, and so grows, until nothing changes.
The constants were chosen on halo mocks of 2M++, with flux limits up to 3 magnitudes brighter.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.survey.catalogue import Catalogue
from manticore.survey.redshifts import LOWEST_REDSHIFT
from manticore.survey.selection import Selection
from manticore.survey.selection_function import within
from manticore.survey.sky import unit_vectors

_RADIUS, _SLOPE = 0.3, 0.4  # a group of light L has a radius of 0.3 (L/L*)^0.4 Mpc/h
_LARGEST_RADIUS = 2.5  # Mpc/h
_ELONGATION = 12.0  # about twice a halo's σ/(H R200c), which does not depend on its mass
_OUTSKIRTS = 1.2  # radii, within which a finished group takes its members
_BRIGHTEST = 10.0  # L*, so that one wrong redshift or magnitude cannot make a cluster
_LEAST_SEEN = 0.01  # the smallest share of the light that is corrected for
_MOST_LIGHT = 0.025  # L* per (Mpc/h)³, about twice the universe's mean
_NEAREST = 3.0  # Mpc/h: a lower redshift says nothing about distance


@dataclass(frozen=True)
class _Places:
    """Points in redshift space: unit vectors, and distances [Mpc/h] that may be negative."""

    direction: Array
    distance: Array

    def __getitem__(self, rows: Array) -> _Places:
        return _Places(self.direction[rows], self.distance[rows])

    def centres(self, labels: Array) -> _Places:
        """The mean direction and distance of the points with each label, from 0 up."""
        total = np.transpose([np.bincount(labels, x) for x in self.direction.T])
        distance = np.bincount(labels, self.distance) / np.bincount(labels)
        return _Places(total / np.linalg.norm(total, axis=1, keepdims=True), distance)


def find_groups(catalogue: Catalogue, selection: Selection, cosmology: Cosmology) -> Array:
    """Each row's group, numbered from 0, or −1 for a row that is in no group of two or more.

    Every galaxy within the flux limits takes part, whatever its distance and absolute magnitude,
    and even if it is blueshifted. Rows with a missing value, a weight of zero or an impossible
    redshift do not. The numbers do not depend on the order of the rows.
    """
    return _grouped(catalogue, selection, cosmology)[0]


def collapse_groups(catalogue: Catalogue, selection: Selection, cosmology: Cosmology) -> Catalogue:
    """The same rows, with new redshifts for the members of the groups that `find_groups` finds.

    Each group is compressed about its mean distance until its deviation along the line of sight is
    no more than that along one axis across it (Tegmark et al. 2004).
    """
    labels, order = _grouped(catalogue, selection, cosmology)
    rows = order[labels[order] >= 0]
    if not len(rows):
        return catalogue
    members, labels = _places(catalogue, rows, cosmology), labels[rows]
    centres = members.centres(labels)[labels]
    offset = members.distance - centres.distance
    angle_squared = ((members.direction - centres.direction) ** 2).sum(axis=1)
    across = np.bincount(labels, angle_squared * centres.distance**2 / 2)[labels]
    along = np.bincount(labels, offset**2)[labels]
    long, z = along > across, catalogue.z.copy()
    factor = np.sqrt(across[long] / along[long])
    z[rows[long]] = cosmology.redshift(centres.distance[long] + factor * offset[long])
    return replace(catalogue, z=z)


def _grouped(
    catalogue: Catalogue, selection: Selection, cosmology: Cosmology
) -> tuple[Array, Array]:
    """The labels of `find_groups`, and the rows that took part, sorted by their values so that
    neither ties nor rounding depend on the catalogue's order."""
    ra, dec, z, magnitude = catalogue.ra, catalogue.dec, catalogue.z, catalogue.magnitude
    usable = np.isfinite(ra) & np.isfinite(dec) & within(z, (LOWEST_REDSHIFT, MAX_REDSHIFT))
    usable &= np.any([within(magnitude, (f.bright, f.faint)) for f in selection.flux_bins], axis=0)
    if catalogue.weight is not None:
        usable &= np.isfinite(catalogue.weight) & (catalogue.weight > 0)
    order = np.lexsort((magnitude, z, dec, ra, np.floor(dec)))  # in stripes, for faster searches
    rows, labels = order[usable[order]], np.full(len(catalogue), -1)
    if len(rows):
        galaxies = _places(catalogue, rows, cosmology)
        light = _Light(galaxies, magnitude[rows], selection, cosmology)
        hosts = _hosts(galaxies, light)
        labels[rows[hosts >= 0]] = np.unique(hosts[hosts >= 0], return_inverse=True)[1]
    return labels, rows


def _places(catalogue: Catalogue, rows: Array, cosmology: Cosmology) -> _Places:
    direction = unit_vectors(catalogue.ra[rows], catalogue.dec[rows])
    return _Places(direction, cosmology.comoving_distance(catalogue.z[rows]))


class _Light:
    """The galaxies' light, and the sizes that it gives to groups of them."""

    def __init__(
        self, galaxies: _Places, magnitude: Array, selection: Selection, cosmology: Cosmology
    ) -> None:
        schechter, distance = selection.luminosity_function, galaxies.distance
        self.knots = np.geomspace(_NEAREST, max(distance.max(), 2 * _NEAREST), 500)
        self.modulus = selection.modulus(cosmology.redshift(self.knots), cosmology)
        self.excess = magnitude - schechter.m_star

        # The share of all light that is seen: towards each galaxy, and averaged over the sky.
        absolute = schechter.m_star + np.linspace(-5, 10, 1501)
        per_magnitude = np.exp(schechter.log_density(absolute)) * 10 ** (-0.4 * absolute)
        brighter = np.cumsum(per_magnitude) / per_magnitude.sum()
        seen, mean_seen = np.zeros(len(distance)), np.zeros(len(self.knots))
        for flux in selection.flux_bins:
            limits = np.subtract.outer([flux.bright, flux.faint], self.modulus)
            share = np.diff(np.interp(limits, absolute, brighter), axis=0)[0]
            seen += flux.footprint(galaxies.direction) * np.interp(distance, self.knots, share)
            mean_seen += flux.footprint.completeness.mean() * share
        # The root gives the better groups in sparse samples, where 1/seen magnifies chance pairs.
        self.boost = np.maximum(seen, _LEAST_SEEN) ** -0.5

        # Groups would percolate in a catalogue with far more light than its L* accounts for.
        edge = np.quantile(distance, 0.9)
        volumes = cumulative_trapezoid(mean_seen, 4 * np.pi / 3 * self.knots**3, initial=0)
        allowed = _MOST_LIGHT * np.interp(edge, self.knots, volumes)
        total = self._luminosity(distance)[distance <= edge].sum()
        self.scale = allowed / total if total > allowed else 1.0

    def _luminosity(self, distance: Array) -> Array:
        """Each galaxy's luminosity over L*, were it at that `distance` [Mpc/h]."""
        dex = 0.4 * (np.interp(distance, self.knots, self.modulus) - self.excess)
        return np.asarray(10 ** np.minimum(dex, np.log10(_BRIGHTEST)))

    def radii(self, labels: Array, centres: _Places) -> Array:
        """Each group's radius across the line of sight [Mpc/h]. Only the satellites' light is
        corrected for unseen galaxies, since a lone galaxy is no evidence of any."""
        luminosity, central = self._luminosity(centres.distance[labels]), 0 * centres.distance
        np.maximum.at(central, labels, luminosity)
        boost = np.bincount(labels, self.boost) / np.bincount(labels)
        light = self.scale * (central + boost * (np.bincount(labels, luminosity) - central))
        return np.asarray(np.minimum(_RADIUS * light**_SLOPE, _LARGEST_RADIUS))


def _hosts(galaxies: _Places, light: _Light) -> Array:
    """A number for each galaxy's group, or −1 if it is alone."""
    labels = growing = np.arange(len(galaxies.distance))
    while True:
        centres = galaxies.centres(labels)
        radii = light.radii(labels, centres)
        host, guest = _inside(centres[growing], radii[growing], centres)
        host = growing[host]
        joins = (radii[host] >= radii[guest]) & (host != guest)
        if not joins.any():
            break
        links = coo_array((joins[joins], (host[joins], guest[joins])), shape=2 * radii.shape)
        merged = connected_components(links, directed=False)[1]
        labels, growing = merged[labels], np.flatnonzero(np.bincount(merged) > 1)

    # Each galaxy finally goes to the largest group that reaches it. This breaks up chains.
    groups = np.flatnonzero((np.bincount(labels) > 1) & (centres.distance > _NEAREST))
    groups = groups[np.argsort(radii[groups], kind="stable")]
    rank, member = _inside(centres[groups], _OUTSKIRTS * radii[groups], galaxies)
    hosts = np.full(len(labels), -1)
    np.maximum.at(hosts, member, rank)
    return np.where(np.bincount(hosts + 1)[hosts + 1] > 1, hosts, -1)


def _inside(centres: _Places, radii: Array, points: _Places) -> tuple[Array, Array]:
    """The indices of every ellipsoid, and of each point inside it. The ellipsoids have `radii`
    [Mpc/h] across the line of sight, and are `_ELONGATION` times as long."""

    def rounded(places: _Places) -> Array:
        """Coordinates in which an ellipsoid is nearly a ball, at any distance."""
        depth = np.log(np.maximum(places.distance, _NEAREST))
        return np.column_stack([_ELONGATION * places.direction, depth])

    distance, reach = np.maximum(centres.distance, _NEAREST), _ELONGATION * radii
    tree = KDTree(rounded(points), balanced_tree=False, compact_nodes=False)
    lists = tree.query_ball_point(rounded(centres), reach / np.maximum(distance - reach, _NEAREST))
    host = np.repeat(np.arange(len(lists)), [len(x) for x in lists])
    point = np.fromiter(chain.from_iterable(lists), np.intp)
    across = np.linalg.norm(points.direction[point] - centres.direction[host], axis=1)
    along = (points.distance[point] - centres.distance[host]) / _ELONGATION
    inside = np.hypot(across * distance[host], along) < radii[host]
    return host[inside], point[inside]
