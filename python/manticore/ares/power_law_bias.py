"""The exponent of a power law whose galaxies ARES would find to have a given linear bias.

Lavaux & Jasche (2016) take the two to be equal, as they are for small contrasts. But most of the
weight in ARES lies on scales where the contrast is not small, and there ρ^α is steeper than α δ.
"""

import numpy as np
from numpy.typing import ArrayLike

from manticore.ares.spectrum import is_ares
from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.errors import require
from manticore.forward import LPT, ForwardModel
from manticore.grid import Grid
from manticore.randomness import stream, white_noise
from manticore.runs import Run
from manticore.terms.histogram import DENSITY_FLOOR

_EXPONENTS = np.linspace(0, 4, 21)
_LARGEST_GRID, _BOXES = 64, 8


def exponents_for(biases: ArrayLike, cosmology: Cosmology, grid: Grid, density: float) -> Array:
    """For linear `biases` that were measured on `grid`, in a survey with that
    `density_around_galaxies`. The values are good to a few hundredths, and rounded to those.

    In random 2LPT fields, the bias of ρ^α is its regression on δ, with the weight of a Wiener
    filter on each mode.
    """
    from scipy.interpolate import PchipInterpolator

    n = min(grid.n, _LARGEST_GRID)
    curve = _biases(cosmology, Grid(n, n * grid.spacing), density)
    require(
        np.max(biases) <= curve[-1],
        f"A linear bias of {np.max(biases):.2f} needs an exponent above {_EXPONENTS[-1]:g}.",
    )
    return np.asarray(PchipInterpolator(curve, _EXPONENTS)(biases).round(2))


def _biases(cosmology: Cosmology, grid: Grid, density: float) -> Array:
    """For each of `_EXPONENTS`."""
    model = ForwardModel(grid, cosmology, LPT(2), particle_factor=2, dtype="float64")
    signal_to_noise = density * grid.spacing**3 * model.amplitude**2
    covariances = np.zeros(len(_EXPONENTS))
    for box in range(_BOXES):
        contrast = model(white_noise(stream(box, "exponents"), grid.shape))
        seen = model.isotropic.filter(contrast, signal_to_noise / (1 + signal_to_noise))
        laws = ((1 + DENSITY_FLOOR + contrast) ** alpha for alpha in _EXPONENTS)
        covariances += [np.vdot(law, seen) / law.sum() for law in laws]
    return np.asarray(covariances / np.interp(1, _EXPONENTS, covariances))


def ares_exponents(run: Run) -> Array:
    """The power law's exponent for the median bias of each sub-catalogue of an ARES run."""
    density = density_around_galaxies(run.read("survey/uniform_counts"), run.grid)
    return exponents_for(median_biases(run), run.cosmology, run.grid, density)


def median_biases(run: Run) -> Array:
    """The median linear bias of each sub-catalogue of an ARES run."""
    require(is_ares(run), f"{run.directory} is not an ARES run.")
    return np.asarray(np.median(run.draws("bias"), axis=(0, 1)))


def density_around_galaxies(uniform_counts: Array, grid: Grid) -> float:
    """The survey's expected number density [(h/Mpc)³], averaged over its galaxies."""
    return float(np.average(uniform_counts, weights=uniform_counts) / grid.spacing**3)
