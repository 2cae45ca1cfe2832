"""Growth along the observer's past light cone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from manticore.arrays import Array
from manticore.compiled import core
from manticore.cosmology import Cosmology
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.grid import Grid


@dataclass(frozen=True)
class LightCone:
    """The growth factors as polynomials in the distance from the observer.

    reach: the farthest distance that they cover [Mpc/h].
    terms: a column for each of D₁, D₂, dD₁/dln a and dD₂/dln a, with the highest power first. The
        variable runs from −1 at the observer to 1 at `reach`.
    """

    reach: float
    terms: Array

    @classmethod
    def of(cls, grid: Grid, cosmology: Cosmology) -> LightCone:
        """Interpolates the growth at Chebyshev nodes, out to the grid's farthest corner."""
        reach = min(grid.farthest, _farthest(cosmology))
        nodes = chebyshev.chebpts1(core.LIGHT_CONE_TERMS)
        a = scale_factors(reach * (nodes + 1) / 2, cosmology)
        values = np.vstack([cosmology.growth.factors(a), cosmology.growth.rates(a)])
        return cls(reach, np.linalg.solve(np.vander(nodes), values.T))


def scale_factors(distance: Array, cosmology: Cosmology) -> Array:
    """The scale factor at which each distance [Mpc/h] is seen, up to `MAX_REDSHIFT`."""
    return np.asarray(1 / (1 + cosmology.redshift(np.clip(distance, 0, _farthest(cosmology)))))


def when_seen(of_epoch: Callable[[Array], Array], distance: Array, cosmology: Cosmology) -> Array:
    """The values of `of_epoch(a)` at the epochs at which those distances [Mpc/h] are seen.

    The function must be smooth, because it is interpolated from a table with a step of 1 Mpc/h.
    """
    nodes = np.arange(min(distance.max(initial=0), _farthest(cosmology)) + 2)
    return np.asarray(np.interp(distance, nodes, of_epoch(scale_factors(nodes, cosmology))))


def _farthest(cosmology: Cosmology) -> float:
    return float(cosmology.comoving_distance(MAX_REDSHIFT))
