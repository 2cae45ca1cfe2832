"""What resimulations say: against their controls, and about observed clusters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manticore.analysis.clusters import abundance
from manticore.analysis.clusters.counterparts import Counterparts, find_counterparts
from manticore.analysis.clusters.observed import MAX_CLUSTERS, Clusters, MassEstimate
from manticore.analysis.clusters.significance import LEAST_MASS
from manticore.analysis.ensemble import Clustering
from manticore.analysis.landmarks import nearby_clusters
from manticore.analysis.radial import constrained_at
from manticore.arrays import Array
from manticore.cosmology.halo_model import tinker_abundance
from manticore.errors import require
from manticore.interop.initial_conditions import particle_mass
from manticore.resimulation.box import Box
from manticore.resimulation.suite import Resimulations
from manticore.runs import Run

RADII = (100.0, 150.0, 200.0)  # Mpc
MASSIVE = 1e15  # M☉/h
TRUE_CLUSTER_MASS = 5e14  # M☉
RESOLVED = 100  # particles
_MASS_EDGES = 10 ** np.arange(13, 15.7, 0.2)


@dataclass(frozen=True)
class HaloCounts:
    """Numbers of haloes, with a row for each box or sphere, and a column for each range of mass."""

    posterior: Array
    controls: Array


@dataclass(frozen=True)
class AgainstControls:
    """The haloes and the clustering of the resimulated samples, beside those of the controls.

    edges: of the ranges of M200c [M☉/h], from where haloes are resolved.
    in_box, tinker: counts in whole boxes, and what Tinker's fit expects there.
    in_spheres: by radius [Mpc/h], around the observer and at random in the controls.
    massive: those above `MASSIVE` in the widest sphere, as one column; None if no sphere fits.
    clustering: that of the posterior and of the controls; None unless both have particles.
    """

    edges: Array
    in_box: HaloCounts
    tinker: Array
    in_spheres: dict[float, HaloCounts]
    massive: HaloCounts | None
    clustering: tuple[Clustering, Clustering] | None


def against_controls(suite: Resimulations, radii: Sequence[float] | None = None) -> AgainstControls:
    """Compares the mass function and the clustering of the samples with those of the controls.

    radii: those of the spheres around the observer in which to count haloes [Mpc/h]. By default,
        whichever of 100, 150 and 200 Mpc fit in the box.
    """
    cosmology, box = suite.run.cosmology, suite.run.grid.box
    posterior, controls = (
        [each.haloes for each in boxes] for boxes in _posterior_and_controls(suite)
    )
    if radii is None:
        radii = [min(r * cosmology.h, box / 2) for r in RADII if r * cosmology.h < 0.5001 * box]
    first = np.searchsorted(_MASS_EDGES, resolved_mass(suite))
    edges = _MASS_EDGES[min(first, len(_MASS_EDGES) - 3) :]

    def local(edges: Array, radius: float) -> HaloCounts:
        return HaloCounts(
            abundance.around_observer(posterior, edges, radius),
            abundance.in_random_spheres(controls, edges, radius),
        )

    return AgainstControls(
        edges=edges,
        in_box=HaloCounts(
            abundance.in_boxes(posterior, edges), abundance.in_boxes(controls, edges)
        ),
        tinker=-np.diff(tinker_abundance(cosmology, edges)) * box**3,
        in_spheres={radius: local(edges, radius) for radius in radii},
        massive=local(np.array([MASSIVE, np.inf]), max(radii)) if len(radii) else None,
        clustering=_clustering(*_posterior_and_controls(suite)),
    )


def resolved_mass(suite: Resimulations) -> float:
    """The least M200c [M☉/h] that has enough particles in every box; 0 if that is not known."""
    lattices = [box.lattice for box in (*suite.posterior, *suite.controls) if box.resolution]
    return RESOLVED * max((particle_mass(x, suite.run.cosmology) for x in lattices), default=0.0)


def default_clusters(suite: Resimulations) -> Clusters:
    """The clusters to weigh if none are given: the fourteen `nearby_clusters`, or for a mock its
    own true haloes above 5×10¹⁴ M☉ in the constrained volume."""
    if suite.truth is None:
        require(
            not suite.run.has_truth,
            "The mock's truth has not been resimulated. Give a list of clusters.",
        )
        return nearby_clusters()
    run, haloes = suite.run, suite.truth.haloes
    haloes = haloes[haloes.m200c > TRUE_CLUSTER_MASS * run.cosmology.h]
    haloes = haloes[_constrained(run, haloes.position)][:MAX_CLUSTERS]
    require(len(haloes), "The mock has no heavy cluster in its constrained volume.")
    names = tuple(f"True {rank + 1}" for rank in range(len(haloes)))
    masses = (MassEstimate(name, "truth", m) for name, m in zip(names, haloes.m200c, strict=True))
    cz = haloes.observed_cz(run.cosmology)
    return Clusters(names, haloes.position, cz, tuple(masses))


def weigh_clusters(
    suite: Resimulations,
    clusters: Clusters | None = None,
    *,
    least_mass: float = LEAST_MASS,
    rule: str = "product",
) -> Counterparts:
    """Finds each cluster's halo in every resimulated sample, with its mass and significance.

    Only the `clusters` that lie in the box count; by default they are `default_clusters`. They are
    matched to haloes above `least_mass` [M☉/h], for the least "product" or "sum" of p-values.
    """
    posterior, controls = (
        [each.haloes for each in boxes] for boxes in _posterior_and_controls(suite)
    )
    run, clusters = suite.run, default_clusters(suite) if clusters is None else clusters
    clusters = clusters[abs(clusters.position).max(axis=1) < run.grid.box / 2]
    require(len(clusters), "None of the clusters lies in the box.")
    return find_counterparts(
        clusters,
        posterior,
        controls,
        run.cosmology,
        constrained=_constrained(run, clusters.position),
        least_mass=least_mass,
        rule=rule,
    )


def cluster_images(
    suite: Resimulations, found: Counterparts, cluster: int, width: float, depth: float
) -> Array:
    """An image of 1 + δ around each detection of one cluster, shape (detections, east, north).

    Their mean is the stack. `cluster` is an index into `found.clusters`. Each slab is `width`
    across and `depth` along the line of sight [Mpc/h], and a pixel is about half the particles'
    spacing.
    """
    pixels = int(np.clip(2 * width / suite.saved()[0].lattice.spacing, 8, 256))
    images = [
        suite.posterior[sample].image(found.position[sample, cluster], width, depth, pixels)
        for sample in np.flatnonzero(found.detected[:, cluster])
    ]
    return np.reshape(images, (-1, pixels, pixels))


def _posterior_and_controls(suite: Resimulations) -> tuple[list[Box], list[Box]]:
    require(
        suite.controls,
        f"{suite.directory} has no control box. Add one with `manticore resimulate --controls 1`.",
    )
    return suite.saved(), suite.controls


def _constrained(run: Run, positions: Array) -> Array:
    if len(run.saved()) < 2:
        return np.zeros(len(positions), bool)
    return constrained_at(run, positions)


def _clustering(posterior: list[Box], controls: list[Box]) -> tuple[Clustering, Clustering] | None:
    """The spectra of both sets, on the shells that every box has. Controls with other triangles
    than the first sample's are left out."""
    if not posterior[0].resolution:
        return None
    first, second = (
        [x.clustering() for x in boxes if x.resolution] for boxes in (posterior, controls)
    )
    second = [each for each in second if np.allclose(each.sides, first[0].sides)]
    if not second:
        return None
    shells = min(len(each.k) for each in (*first, *second))

    def joined(rows: list[Clustering]) -> Clustering:
        power = np.vstack([each.power[:, :shells] for each in rows])
        bispectrum = np.vstack([each.bispectrum for each in rows])
        return Clustering(rows[0].k[:shells], power, rows[0].sides, bispectrum)

    return joined(first), joined(second)
