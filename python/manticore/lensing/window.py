"""How much of a linear wave reaches a convergence map. Wavenumbers are in radians a voxel."""

import numpy as np

from manticore.analysis.statistics.spectra import WINDOW_ORDERS
from manticore.arrays import Array
from manticore.forward.light_cone import scale_factors
from manticore.lensing.convergence import Convergence
from manticore.survey.sky_map import pixel_directions

_ALIASES = np.arange(-200, 201)
_TABLE = np.linspace(0, np.pi, 65)


def voxel_window(convergence: Convergence, k: Array, lattice: str, particle_factor: int) -> Array:
    """The mean over a wave's directions. The grid holds none beyond the Nyquist frequency on any
    axis, painting changes it, and trilinear interpolation damps it."""
    waves = abs(np.multiply.outer(k, pixel_directions(16)))
    kept = np.where(waves < np.pi, np.sinc(waves / (2 * np.pi)) ** 2, 0).prod(axis=-1)
    if convergence.assignment != "none":
        kept *= _after_deconvolution(convergence, waves, lattice, particle_factor)
    return np.asarray(kept.mean(axis=-1))


def _after_deconvolution(
    convergence: Convergence, waves: Array, lattice: str, particle_factor: int
) -> Array:
    """It would be 1 for a fluid. Particles that move by less than their spacing keep their lattice,
    whose aliases add to each wave."""
    aliased = _TABLE[:, None] + 2 * np.pi * particle_factor * _ALIASES
    windows = np.sinc(aliased / (2 * np.pi)) / np.sinc(_TABLE / (2 * np.pi))[:, None]
    terms = windows ** WINDOW_ORDERS[convergence.assignment]
    terms *= np.exp(
        -0.5 * _displacement_variance(convergence) * (aliased**2 - _TABLE[:, None] ** 2)
    )
    terms *= np.where(_ALIASES % 2, -1, 1) if lattice == "centre" else 1
    across, along = (np.interp(waves, _TABLE, x.sum(axis=1)) for x in (terms, terms * aliased))
    others = np.roll(across, 1, axis=-1) * np.roll(across, 2, axis=-1)
    return np.asarray((waves * along * others).sum(axis=-1) / (waves**2).sum(axis=-1))


def _displacement_variance(convergence: Convergence) -> float:
    """Along one axis, in voxels squared, from the grid's own modes."""
    grid, cosmology = convergence.grid, convergence.cosmology
    k = np.linspace(grid.fundamental, np.pi / grid.spacing, 1000)
    a = convergence.epoch or scale_factors(convergence.distances.mean(), cosmology)
    today = np.trapezoid(cosmology.linear_power(k), k) / (6 * np.pi**2)
    return float(today * (cosmology.growth.factors(a)[0] / grid.spacing) ** 2)
