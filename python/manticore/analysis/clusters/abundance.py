"""How many haloes there are: in whole boxes, and around the observer. Masses are M200c [M☉/h]."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from manticore.analysis.clusters.haloes import Haloes
from manticore.arrays import Array
from manticore.errors import require
from manticore.randomness import stream

RANDOM_SPHERES = 500


def in_boxes(boxes: Sequence[Haloes], edges: ArrayLike) -> Array:
    """The number of haloes between each two mass `edges` [M☉/h], shape (boxes, bins)."""
    return np.array([np.histogram(haloes.m200c, np.asarray(edges))[0] for haloes in boxes])


def around_observer(boxes: Sequence[Haloes], edges: ArrayLike, radius: float) -> Array:
    """The number of haloes within `radius` [Mpc/h] of the observer, between each two mass `edges`
    [M☉/h]. The shape is (boxes, bins)."""
    return np.vstack([_in_spheres(haloes, edges, radius, np.zeros((1, 3))) for haloes in boxes])


def in_random_spheres(
    boxes: Sequence[Haloes],
    edges: ArrayLike,
    radius: float,
    spheres: int = RANDOM_SPHERES,
    seed: int = 0,
) -> Array:
    """The number of haloes between each two mass `edges` [M☉/h], in randomly placed spheres.

    The spheres have that `radius` [Mpc/h], and are shared among the `boxes`. The counts have shape
    (spheres, bins), and scatter as those of independent boxes do.

    The spheres in a box overlap and share its fixed number of haloes, which would narrow their
    scatter. So for each sphere that number is drawn anew, from a Poisson law with the boxes' mean,
    and haloes are taken away or added at random to reach it.
    """
    rng, totals = stream(seed, "random spheres"), in_boxes(boxes, edges)
    shares, rows = np.array_split(rng.random((spheres, 3)), len(boxes)), []
    for haloes, total, centres in zip(boxes, totals, shares, strict=True):
        counts = _in_spheres(haloes, edges, radius, centres * haloes.box)
        change = rng.poisson(totals.mean(axis=0), counts.shape) - total
        added = rng.binomial(np.maximum(change, 0), 4 / 3 * np.pi * (radius / haloes.box) ** 3)
        removed = rng.hypergeometric(counts, total - counts, np.maximum(-change, 0))
        rows.append(counts + added - removed)
    return np.vstack(rows)


def _in_spheres(haloes: Haloes, edges: ArrayLike, radius: float, centres: Array) -> Array:
    require(
        0 < radius <= haloes.box / 2,
        f"A sphere's radius can be up to half the box, {haloes.box / 2:.4g} Mpc/h, not {radius:g}.",
    )
    bins = np.digitize(haloes.m200c, np.asarray(edges)) - 1
    counts = [
        haloes[bins == index].tree().query_ball_point(centres, radius, return_length=True)
        for index in range(np.size(edges) - 1)
    ]
    return np.stack(counts, axis=1)
