"""Whether fields are alike across the box and in every direction, as ΛCDM's are."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from manticore.analysis import cosmography
from manticore.analysis.statistics import spectra
from manticore.analysis.statistics.spectra import ANGLES, triangle_sides
from manticore.arrays import Array
from manticore.grid import Grid
from manticore.survey.sky_map import pixel_directions

_NSIDE = 32


@dataclass(frozen=True)
class Homogeneity:
    """Spectra that compare the parts and the directions of several boxes.

    `k` and `octant_k` are wavenumbers [h/Mpc]. Every other array has a row for each box, and the
    shapes below are those of one row.

    initial_octants, velocity_octants: the power in each eighth of the box, shape (8, octant_k).
    reduced: the reduced bispectra of the initial and the final density, shape (2, ANGLES).
    velocity: the power of the x, y, z and radial components, shape (4, k).
    angular: the radial velocity's C_ℓ [(km/s)²] on each shell, shape (shells, ℓ from 0).
    """

    k: Array
    octant_k: Array
    initial_octants: Array
    velocity_octants: Array
    reduced: Array
    velocity: Array
    angular: Array


def homogeneity(
    boxes: Iterable[Mapping[str, Array]],
    grid: Grid,
    radii: Sequence[float],
    deconvolve: str = "none",
) -> Homogeneity:
    """Measures the spectra of `Homogeneity` in each of `boxes`.

    boxes: each maps "initial_density", "density" and "velocity" [km/s] to a field on `grid`.
    radii: those of the spheres [Mpc/h] on which to take the radial velocity's C_ℓ.
    deconvolve: the mass assignment of the final density.
    """
    import healpy

    half = Grid(grid.n // 2, grid.n // 2 * grid.spacing)
    outward = np.array(np.meshgrid(*grid.axes.astype(np.float32), indexing="ij"))
    outward /= np.maximum(grid.radii(), grid.spacing / 2)
    directions, sides = pixel_directions(_NSIDE), triangle_sides(grid)

    rows = []
    for box in boxes:
        velocity, windows = box["velocity"], {"initial_density": "none", "density": deconvolve}
        shells = (cosmography.shell(velocity, grid, directions, r, r) for r in radii)
        row = (
            _octant_power(box["initial_density"], half),
            sum(_octant_power(component, half) for component in velocity),
            [
                spectra.bispectrum(box[name], grid, *sides, ANGLES, deconvolve=window).reduced
                for name, window in windows.items()
            ],
            [_power(x, grid).power for x in (*velocity, (velocity * outward).sum(axis=0))],
            [healpy.anafast(shell, lmax=2 * _NSIDE, iter=0) for shell in shells],
        )
        rows.append(row)
    wavenumbers = (_power(np.zeros(g.shape, np.float32), g).k for g in (grid, half))
    return Homogeneity(*wavenumbers, *map(np.array, zip(*rows, strict=True)))


def _power(field: Array, grid: Grid) -> spectra.PowerSpectrum:
    """The power spectrum, up to the Nyquist frequency."""
    whole = spectra.power_spectrum(field, grid)
    return spectra.PowerSpectrum(*(x[: grid.n // 2 - 1] for x in vars(whole).values()))


def _octant_power(field: Array, half: Grid) -> Array:
    """The power in each eighth of the box. Each is taken to be periodic, which errs alike
    in all."""
    halves = slice(half.n), slice(-half.n, None)
    return np.array([_power(field[octant], half).power for octant in product(halves, repeat=3)])
