"""The halo that stands for each observed cluster, in each resimulation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation
from scipy.special import ndtr

from manticore.analysis.clusters.haloes import Haloes, nearest_image
from manticore.analysis.clusters.observed import Clusters
from manticore.analysis.clusters.significance import LEAST_MASS, Calibration, Significance
from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.errors import require, require_choice
from manticore.randomness import stream

SIGMAS = (2, 3, 4, 5)
THRESHOLDS = ndtr(-np.array(SIGMAS))
"""One-sided p-values. A counterpart within the first is a detection."""

PERCENTILES = (10, 50, 90)
_CHANCE_MATCHES, _MOST_OBSERVERS = 4000, 1000


@dataclass(frozen=True)
class Counterparts:
    """The halo that is matched to each of `clusters`, in each resimulated sample.

    The arrays have shape (samples, clusters), with NaN where no halo was left to match.

    constrained: for each cluster, whether the data constrain its surroundings.
    halo: the row in that sample's haloes, or −1.
    p_value: the share of random points in the controls that have as good a match.
    m200c, m500c: in M☉/h. position, distance: comoving, in Mpc/h.
    cz: the redshift that the halo would be seen at, in km/s in the CMB frame.
    offset: from the cluster, on the sky, in degrees.
    chance: the p-values of the same matching for random observers in the controls, in one list.
    """

    clusters: Clusters
    constrained: Array
    halo: Array
    p_value: Array
    m200c: Array
    m500c: Array
    position: Array
    distance: Array
    cz: Array
    offset: Array
    chance: Array

    @property
    def detected(self) -> Array:
        """Whether each match is a detection, with p ≤ 0.0228 (2σ). The shape is (samples,
        clusters)."""
        return np.asarray(self.p_value <= THRESHOLDS[0])

    def detection_rates(self, thresholds: ArrayLike = THRESHOLDS) -> Array:
        """The share of samples whose p-value is at most each threshold, shape (clusters,
        thresholds)."""
        return np.asarray((self.p_value[..., None] <= np.ravel(thresholds)).mean(axis=0))

    def chance_rates(self, thresholds: ArrayLike = THRESHOLDS) -> Array:
        """The share of random observers' matches whose p-value is at most each threshold.

        This is a check: they should equal the thresholds, or be lower if clusters vie for haloes.
        """
        return np.asarray((self.chance[:, None] <= np.ravel(thresholds)).mean(axis=0))

    def percentiles(self, quantity: str) -> Array:
        """The 10th, 50th and 90th percentiles of a `quantity` such as "m200c", shape (clusters, 3).

        They are taken over the detections, and are NaN if there are none. For "p_value", they are
        taken over all samples.
        """
        counted = self.detected | (quantity == "p_value")
        return np.array(
            [
                np.percentile(values[kept], PERCENTILES) if kept.any() else np.full(3, np.nan)
                for values, kept in zip(getattr(self, quantity).T, counted.T, strict=True)
            ]
        )


def match(
    positions: Array, haloes: Haloes, significance: Significance, rule: str = "product"
) -> tuple[Array, Array]:
    """Gives each of `positions` [Mpc/h], shape (clusters, 3), a halo of its own.

    The choice has the least "product" or "sum" of the p from `significance`. It returns each
    position's row in `haloes` and its uncalibrated p, which are −1 and 1 if no halo was left.

    The sum is the paper's rule. It gains more by taking p from 0.3 to 0.05 than it loses from 10⁻⁷
    to 0.1, so it can give a cluster's own halo to a distant cluster that has none.
    """
    require_choice("matching rule", rule, ("product", "sum"))
    candidates = np.flatnonzero(haloes.m200c >= significance.least_mass)
    squared = sum(
        nearest_image(mine[:, None] - theirs, haloes.box) ** 2
        for mine, theirs in zip(positions.T, haloes.position[candidates].T, strict=True)
    )
    p = significance(np.sqrt(squared), significance.credited(haloes.m200c[candidates]))
    costs = p if rule == "sum" else np.log(p + 1e-30)
    rows, columns = linear_sum_assignment(costs)
    halo, p_value = np.full(len(positions), -1), np.ones(len(positions))
    halo[rows], p_value[rows] = candidates[columns], p[rows, columns]
    return halo, p_value


def find_counterparts(
    clusters: Clusters,
    samples: Sequence[Haloes],
    controls: Sequence[Haloes],
    cosmology: Cosmology,
    *,
    constrained: Array | None = None,
    least_mass: float = LEAST_MASS,
    rule: str = "product",
) -> Counterparts:
    """Matches `clusters` to the haloes of each sample, and says how significant each match is.

    controls: the haloes of boxes with random phases, which calibrate the p-values.
    constrained: whether the data constrain each cluster's surroundings; by default, they do.
    least_mass: the M200c [M☉/h] below which a halo is no candidate.
    rule: see `match`.
    """
    require(samples and len(clusters), "Matching needs at least one sample and one cluster.")
    require(1e11 <= least_mass <= 1e16, f"The least mass cannot be {least_mass:.3g} M☉/h.")
    significance, observed = Significance(controls, cosmology, least_mass), clusters.position
    matches = [match(observed, haloes, significance, rule) for haloes in samples]
    halo, p_value = (np.array(x) for x in zip(*matches, strict=True))

    def column(name: str) -> Array:
        """Row −1, for no match, is one of NaN."""
        columns = (getattr(haloes, name) for haloes in samples)
        padded = (np.concatenate([x, np.full((1, *x.shape[1:]), np.nan)]) for x in columns)
        return np.array([values[rows] for values, rows in zip(padded, halo, strict=True)])

    box = samples[0].box
    position = observed + nearest_image(column("position") - observed, box)
    matched = Haloes(box, position, column("velocity"), column("m200c"), column("m500c"))
    across = np.linalg.norm(np.cross(position, observed), axis=-1)
    calibrated, elsewhere = (
        Calibration(significance, controls),
        _seen_from_anywhere(observed, controls),
    )
    chance = np.concatenate([match(*pair, significance, rule)[1] for pair in elsewhere])
    return Counterparts(
        clusters=clusters,
        constrained=np.ones(len(clusters), bool) if constrained is None else constrained,
        halo=halo,
        p_value=calibrated(p_value),
        m200c=matched.m200c,
        m500c=matched.m500c,
        position=position,
        distance=np.linalg.norm(position, axis=-1),
        cz=matched.observed_cz(cosmology),
        offset=np.degrees(np.arctan2(across, np.vecdot(position, observed))),
        chance=calibrated(chance),
    )


def _seen_from_anywhere(
    positions: Array, controls: Sequence[Haloes]
) -> Iterator[tuple[Array, Haloes]]:
    rng = stream(0, "random observers")
    for trial in range(min(-(-_CHANCE_MATCHES // len(positions)), _MOST_OBSERVERS)):
        haloes, turn = controls[trial % len(controls)], Rotation.from_quat(rng.standard_normal(4))
        yield turn.apply(positions) + haloes.box * rng.random(3), haloes
