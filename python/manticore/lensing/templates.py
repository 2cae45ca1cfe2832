"""The expected cross-spectrum of a projected shell with the CMB's whole convergence.

CCL does the Limber integral. The window says how much of each linear wave reaches a map.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from manticore.analysis.statistics.spectra import WINDOW_ORDERS
from manticore.arrays import Array
from manticore.errors import extra
from manticore.forward.light_cone import scale_factors
from manticore.lensing.convergence import SOURCE_REDSHIFT, Convergence
from manticore.survey.sky_map import pixel_directions

_ALIASES = np.arange(-200, 201)
_TABLE = np.linspace(0, np.pi, 65)


def own_template(convergence: Convergence, lmax: int, lattice: str, particle_factor: int) -> Array:
    """The cross-spectrum C_ℓ, from ℓ = 0 to `lmax`, that a grid with the true field would give.

    It has the maps' own kernel and window. `lattice` and `particle_factor` are the forward model's.
    """

    def window(k: Array) -> Array:
        return voxel_window(convergence, k * convergence.grid.spacing, lattice, particle_factor)

    return _cross_spectrum(convergence, lmax, (np.zeros(1), np.ones(1)), window)


def paper_template(convergence: Convergence, lmax: int, response: tuple[Array, Array]) -> Array:
    """The cross-spectrum C_ℓ, from ℓ = 0 to `lmax`, by equations 24 to 28 of BORG on Quaia.

    `response` is a pair of arrays: distances [Mpc/h], and the survey's relative response there.
    """
    voxel_angle = 2 / convergence.grid.n
    window = np.sinc(np.arange(lmax + 1) * voxel_angle / (2 * np.pi)) ** 2
    return np.asarray(window**2 * _cross_spectrum(convergence, lmax, response, np.ones_like))


def _cross_spectrum(
    convergence: Convergence,
    lmax: int,
    response: tuple[Array, Array],
    window: Callable[[Array], Array],
) -> Array:
    """C_ℓ for the linear spectrum, in Limber's approximation. CCL's lengths have no h."""
    ccl, ours = extra("pyccl", "lensing"), convergence.cosmology
    h, a, k = ours.h, np.linspace(0.05, 1, 48), np.geomspace(1e-5, 100, 600)
    growth = ours.growth.factors(a)[0]
    power = np.outer(growth**2, ours.tabulated_power()(ours)(k)) / h**3
    cosmology = ccl.CosmologyCalculator(
        Omega_c=ours.omega_m - ours.omega_b,
        Omega_b=ours.omega_b,
        h=h,
        n_s=ours.n_s,
        sigma8=1.0,  # unused, since the spectrum is given
        w0=ours.w0,
        pk_nonlin={"a": a, "k": k * h, "delta_matter:delta_matter": power},
    )
    distance = np.linspace(convergence.near, convergence.far, 512)
    whole = ccl.get_kappa_kernel(cosmology, z_source=SOURCE_REDSHIFT, n_samples=4096)
    kernel = np.interp(distance / h, *whole) * np.interp(distance, *response)
    shell = ccl.Tracer()
    shell.add_tracer(
        cosmology, kernel=(distance / h, kernel), transfer_k=(np.log(k * h), window(k))
    )
    cmb = ccl.CMBLensingTracer(cosmology, z_source=SOURCE_REDSHIFT)
    multipoles = np.arange(2, lmax + 1)
    spectrum = ccl.angular_cl(cosmology, shell, cmb, multipoles, limber_integration_method="spline")
    return np.append([0, 0], spectrum)


def voxel_window(convergence: Convergence, k: Array, lattice: str, particle_factor: int) -> Array:
    """The share of a linear wave's amplitude that reaches a map, averaged over its directions.

    `k` is in radians for each voxel. The grid holds no wave beyond the Nyquist frequency on any
    axis, painting changes the others, and trilinear interpolation damps them.
    """
    waves = abs(np.multiply.outer(k, pixel_directions(16)))
    kept = np.where(waves < np.pi, np.sinc(waves / (2 * np.pi)) ** 2, 0).prod(axis=-1)
    if convergence.assignment != "none":
        kept *= _after_deconvolution(convergence, waves, lattice, particle_factor)
    return np.asarray(kept.mean(axis=-1))


def _after_deconvolution(
    convergence: Convergence, waves: Array, lattice: str, particle_factor: int
) -> Array:
    """What painting leaves of each wave once its window is divided out, which is 1 for a fluid.

    Particles that move by less than their spacing keep their lattice, whose aliases add to it.
    """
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
    """The variance of the displacement along one axis [voxels²], from the grid's own modes."""
    grid, cosmology = convergence.grid, convergence.cosmology
    k = np.linspace(grid.fundamental, np.pi / grid.spacing, 1000)
    a = convergence.epoch or scale_factors(convergence.distances.mean(), cosmology)
    today = np.trapezoid(cosmology.linear_power(k), k) / (6 * np.pi**2)
    return float(today * (cosmology.growth.factors(a)[0] / grid.spacing) ** 2)
