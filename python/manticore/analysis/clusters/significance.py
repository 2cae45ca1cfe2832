"""How unlikely a halo is to lie near a given point by chance (Pfeifer et al. 2023)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import RegularGridInterpolator

from manticore.analysis.clusters.haloes import Haloes
from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.halo_model import tinker_abundance
from manticore.errors import require

LEAST_MASS = 1e14
"""The lightest counterpart of a cluster, in M☉/h."""

_POINTS = 2**17
_EXPECTED = np.geomspace(0.01, 4, 14)  # haloes in a sphere; a hundredth still has 1,300 points
_FEW = 10  # haloes, below which the controls say less than a fit does
_LOG_MASSES = np.linspace(0, 4, 401)  # above the least
_NULL_POINTS, _LEAST_COUNTED, _NEIGHBOURS = 2**15, 200, 3


class Significance:
    """p(r, M): the share of random points in the `controls` with a halo above M within r.

    With x haloes expected in the sphere, p = 1 − exp(−g·x). Counting the points gives g, which is
    below 1 because haloes cluster. Where that runs out, at small x or for rare haloes, g tends to
    1.

    That is for one halo, chosen beforehand. `Calibration` allows for choosing the best of many.
    """

    def __init__(
        self, controls: Sequence[Haloes], cosmology: Cosmology, least_mass: float = LEAST_MASS
    ) -> None:
        require(controls, "p-values need at least one control box.")
        self.least_mass, self._volume = least_mass, sum(haloes.box**3 for haloes in controls)
        self._masses = np.sort(np.concatenate([haloes.m200c for haloes in controls]))
        self._fitted = tinker_abundance(cosmology, least_mass * 10**_LOG_MASSES)
        masses = np.concatenate([least_mass * 10**_LOG_MASSES, self._masses])
        is_usual = self.abundance(masses) * self._volume >= len(controls)
        self._heaviest = masses[is_usual].max(initial=least_mass)
        logs = _LOG_MASSES[::20]
        factors = [self._clustering(controls, least_mass * 10**log) for log in logs]
        self._factor = RegularGridInterpolator((logs, np.append(0, _EXPECTED)), factors)

    def __call__(self, distance: ArrayLike, mass: ArrayLike) -> Array:
        """For distances [Mpc/h] and M200c [M☉/h] that broadcast together."""
        expected = 4 / 3 * np.pi * np.asarray(distance) ** 3 * self.abundance(mass)
        where = np.broadcast_arrays(self._log(mass), np.minimum(expected, _EXPECTED[-1]))
        return np.asarray(-np.expm1(-expected * self._factor(tuple(where))))

    def abundance(self, mass: ArrayLike) -> Array:
        """The number density n(≥M) [(h/Mpc)³] of haloes above each M200c [M☉/h].

        It is that of the controls, and passes over to Tinker's fit where they have few haloes.
        """
        fitted = np.exp(np.interp(self._log(mass), _LOG_MASSES, np.log(self._fitted)))
        count = self._count(mass)
        blend = fitted * (count + _FEW) / (fitted * self._volume + _FEW)
        return np.asarray(np.maximum(blend, count / self._volume))

    def credited(self, mass: Array) -> Array:
        """The mass that a match counts for: at most that of which a box has one halo. A rarer
        halo would pass for a match from far away, more often than a few controls can show."""
        return np.asarray(np.minimum(mass, self._heaviest))

    def _count(self, mass: ArrayLike) -> Array:
        return np.asarray(len(self._masses) - np.searchsorted(self._masses, np.asarray(mass)))

    def _log(self, mass: ArrayLike) -> Array:
        return np.asarray(np.clip(np.log10(np.divide(mass, self.least_mass)), 0, _LOG_MASSES[-1]))

    def _clustering(self, controls: Sequence[Haloes], mass: float) -> Array:
        """g at x = 0, and at each of `_EXPECTED`."""
        if self._count(mass) < 3 * _FEW:
            return np.ones(1 + len(_EXPECTED))
        radii = np.cbrt(_EXPECTED * self._volume / (4 / 3 * np.pi * self._count(mass)))
        points = _lattice(_POINTS // len(controls))
        nearest = np.concatenate(
            [each[each.m200c >= mass].tree().query(points * each.box)[0] for each in controls]
        )
        empty = (nearest[:, None] > radii).sum(axis=0)
        return np.append(1, -np.log((empty + 1) / (len(nearest) + 1)) / _EXPECTED)


class Calibration:
    """Turns the p of a match into the share of random points in the `controls` whose best halo has
    as small a p. A cluster that must yield its best halo to another passes less often still."""

    def __init__(self, significance: Significance, controls: Sequence[Haloes]) -> None:
        candidates = [haloes[haloes.m200c >= significance.least_mass] for haloes in controls]
        points = _lattice(_NULL_POINTS // len(controls))
        best = np.sort(np.concatenate([_best_p(points, x, significance) for x in candidates]))
        counted = np.flatnonzero(best < 1)[_LEAST_COUNTED:]
        p, share = np.append(best[counted], 1), np.append((counted + 1) / len(best), 1)

        # Too few points have a smaller p to count them. Each halo then gives it within a sphere
        # of its own, of volume p/n(≥M), and those volumes add.
        masses = significance.credited(np.concatenate([haloes.m200c for haloes in candidates]))
        volume = sum(haloes.box**3 for haloes in controls)
        trials = max(np.sum(1 / significance.abundance(masses)) / volume, 1)
        end = min(p[0], share[0] / trials) / 2
        self._p, self._share = np.append([0, end], p), np.append([0, trials * end], share)

    def __call__(self, p: Array) -> Array:
        """Never below `p`, even if the controls have no haloes."""
        return np.asarray(np.maximum(np.interp(p, self._p, self._share), p))


def _best_p(points: Array, haloes: Haloes, significance: Significance) -> Array:
    """The least p at points of the unit cube. Among haloes whose abundances are within a factor of
    2, it is that of one of the nearest."""
    best, by_mass = np.ones(len(points)), np.argsort(-haloes.m200c)
    for rows in filter(len, np.split(by_mass, 2 ** np.arange(len(haloes).bit_length()))):
        group, ranks = haloes[rows], np.arange(min(_NEIGHBOURS, len(rows))) + 1
        distance, nearest = group.tree().query(points * haloes.box, ranks)
        p = significance(distance, significance.credited(group.m200c)[nearest])
        best = np.minimum(best, p.min(axis=1))
    return best


def _lattice(count: int) -> Array:
    """Points in the unit cube. To haloes they are random, and they have less noise."""
    side = round(count ** (1 / 3))
    return np.asarray(np.indices((side,) * 3).reshape(3, -1).T / side)
