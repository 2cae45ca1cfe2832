"""The expected cross-spectrum of a projected shell with the whole convergence, from CCL."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from manticore.arrays import Array
from manticore.errors import extra
from manticore.lensing.convergence import SOURCE_REDSHIFT, Convergence
from manticore.lensing.window import voxel_window


def own_template(convergence: Convergence, lmax: int, lattice: str, particle_factor: int) -> Array:
    """C_ℓ from ℓ = 0, if the grid held the true field: with the maps' own kernel and window."""

    def window(k: Array) -> Array:
        return voxel_window(convergence, k * convergence.grid.spacing, lattice, particle_factor)

    return _cross_spectrum(convergence, lmax, (np.zeros(1), np.ones(1)), window)


def paper_template(convergence: Convergence, lmax: int, response: tuple[Array, Array]) -> Array:
    """Equations 24 to 28 of BORG on Quaia. `response` is a table by distance [Mpc/h]."""
    voxel_angle = 2 / convergence.grid.n
    window = np.sinc(np.arange(lmax + 1) * voxel_angle / (2 * np.pi)) ** 2
    return np.asarray(window**2 * _cross_spectrum(convergence, lmax, response, np.ones_like))


def _cross_spectrum(
    convergence: Convergence,
    lmax: int,
    response: tuple[Array, Array],
    window: Callable[[Array], Array],
) -> Array:
    """For the linear spectrum, in Limber's approximation. CCL's lengths have no h."""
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
