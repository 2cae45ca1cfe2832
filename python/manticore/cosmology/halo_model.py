"""Fits to simulations, for haloes today. Masses are in M☉/h."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_trapezoid

from manticore.arrays import Array
from manticore.cosmology import spectra
from manticore.cosmology.cosmology import CRITICAL_DENSITY, Cosmology

_MASSES = np.geomspace(1e10, 1e17, 281)
_FEW_MASSES = _MASSES[:-40:8]


def tinker_abundance(cosmology: Cosmology, masses: ArrayLike) -> Array:
    """The number density [(h/Mpc)³] of haloes above each M200c [M☉/h] today, from the fit of Tinker
    et al. (2008)."""
    from colossus.lss.mass_function import modelTinker08

    density = cosmology.omega_m * CRITICAL_DENSITY
    radii = np.cbrt(_MASSES / (4 / 3 * np.pi * density))
    sigma = spectra.sphere_deviation(cosmology.tabulated_power()(cosmology), radii)
    with _current_in_colossus(cosmology):
        per_log_sigma = modelTinker08(sigma, 0.0, "200c") * density / _MASSES
    above = cumulative_trapezoid(per_log_sigma[::-1], np.log(sigma[::-1]), initial=0)[::-1]
    return _log_interpolated(masses, _MASSES, np.maximum(above, 1e-100))


def concentration(cosmology: Cosmology, masses: ArrayLike) -> Array:
    """R200c over the NFW scale radius, for haloes today of each M200c [M☉/h], from the fit of
    Bhattacharya et al. (2013)."""
    from colossus.halo.concentration import modelBhattacharya13

    with _current_in_colossus(cosmology):
        known = modelBhattacharya13(_FEW_MASSES, 0.0, "200c")[0]
    return _log_interpolated(masses, _FEW_MASSES, known)


def velocity_dispersion(masses: Array) -> Array:
    """That of the matter along one axis [km/s], in haloes today of each M200c [M☉/h], from the fit
    of Evrard et al. (2008)."""
    return np.asarray(1082.9 * (masses / 1e15) ** 0.3361)


def m200c_from_m500c(cosmology: Cosmology, masses: ArrayLike) -> Array:
    """The M200c [M☉/h] of haloes today whose M500c are `masses` [M☉/h].

    They are taken to be NFW haloes, with the usual `concentration`.
    """
    from colossus.halo.mass_defs import changeMassDefinition

    m200c, c = _FEW_MASSES, concentration(cosmology, _FEW_MASSES)
    with _current_in_colossus(cosmology):
        m500c = changeMassDefinition(m200c, c, 0.0, "200c", "500c")[0]
    return np.asarray(masses * _log_interpolated(masses, m500c, m200c / m500c))


def _log_interpolated(x: ArrayLike, known_x: Array, known_y: Array) -> Array:
    logs = np.interp(np.log(np.maximum(x, known_x[0])), np.log(known_x), np.log(known_y))
    return np.asarray(np.exp(logs))


@contextmanager
def _current_in_colossus(cosmology: Cosmology) -> Iterator[None]:
    """Makes `cosmology` Colossus's for a block. That is a global, which the caller may be using."""
    from colossus.cosmology import cosmology as colossus

    c, before = cosmology, colossus.current_cosmo
    parameters = {"H0": 100 * c.h, "Om0": c.omega_m, "Ob0": c.omega_b, "ns": c.n_s}
    sigma8 = spectra.sigma8(c.tabulated_power()(c))
    options = {"flat": True, "relspecies": False, "persistence": ""}
    colossus.setCurrent(colossus.Cosmology("manticore", sigma8=sigma8, **parameters, **options))
    try:
        yield
    finally:
        colossus.setCurrent(before)
