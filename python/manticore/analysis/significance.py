"""How unlikely a halo is to lie near a given point by chance (Pfeifer et al. 2023)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import RegularGridInterpolator

from manticore.analysis.haloes import Haloes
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


class Significance:
    """p(r, M): the share of random points in the `controls` with a halo above M within r.

    With x haloes expected in the sphere, p = 1 − exp(−g·x). Counting the points gives g, which is
    below 1 because haloes cluster. Where that runs out, at small x or for rare haloes, g tends to
    1.
    """

    def __init__(
        self, controls: Sequence[Haloes], cosmology: Cosmology, least_mass: float = LEAST_MASS
    ) -> None:
        require(controls, "p-values need at least one control box.")
        self.least_mass, self._volume = least_mass, sum(haloes.box**3 for haloes in controls)
        self._masses = np.sort(np.concatenate([haloes.m200c for haloes in controls]))
        self._fitted = tinker_abundance(cosmology, least_mass * 10**_LOG_MASSES)
        logs = _LOG_MASSES[::20]
        factors = [self._clustering(controls, least_mass * 10**log) for log in logs]
        self._factor = RegularGridInterpolator((logs, np.append(0, _EXPECTED)), factors)

    def __call__(self, distance: ArrayLike, mass: ArrayLike) -> Array:
        """For distances [Mpc/h] and M200c [M☉/h] that broadcast together."""
        expected = 4 / 3 * np.pi * np.asarray(distance) ** 3 * self.abundance(mass)
        where = np.broadcast_arrays(self._log(mass), np.minimum(expected, _EXPECTED[-1]))
        return np.asarray(-np.expm1(-expected * self._factor(tuple(where))))

    def abundance(self, mass: ArrayLike) -> Array:
        """n(≥M): that of the controls, passing over to Tinker's where they have few haloes."""
        fitted = np.exp(np.interp(self._log(mass), _LOG_MASSES, np.log(self._fitted)))
        count = self._count(mass)
        blend = fitted * (count + _FEW) / (fitted * self._volume + _FEW)
        return np.asarray(np.maximum(blend, count / self._volume))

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


def _lattice(count: int) -> Array:
    """Points in the unit cube. To haloes they are random, and they have less noise."""
    side = round(count ** (1 / 3))
    return np.asarray(np.indices((side,) * 3).reshape(3, -1).T / side)
