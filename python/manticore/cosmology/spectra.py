"""The sources of a linear matter spectrum today. k is in h/Mpc and P in (Mpc/h)³."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from scipy.interpolate import CubicSpline

from manticore.arrays import Array
from manticore.cosmology.growth import Growth
from manticore.cosmology.spectrum_tables import read_spectrum
from manticore.errors import extra

Power = Callable[[Array], Array]

SPEED_OF_LIGHT = 299_792.458  # km/s
CMB_TEMPERATURE = 2.7255  # K
_PIVOT = 0.05  # 1/Mpc
_BOLTZMANN_K = np.geomspace(1e-4, 20, 1200)


class _Parameters(Protocol):
    """What a spectrum needs of the `Cosmology` that asks for it."""

    @property
    def h(self) -> float: ...
    @property
    def omega_m(self) -> float: ...
    @property
    def omega_b(self) -> float: ...
    @property
    def omega_cdm(self) -> float: ...
    @property
    def m_nu(self) -> float: ...
    @property
    def n_s(self) -> float: ...
    @property
    def w0(self) -> float: ...
    @property
    def growth(self) -> Growth: ...


def eisenstein_hu(cosmology: _Parameters, a_s: float) -> Power:
    """Today's linear P(k) for the primordial amplitude `a_s` at 0.05/Mpc, from the transfer
    function of Eisenstein & Hu (1998) with baryon oscillations."""
    from colossus.cosmology.power_spectrum import modelEisenstein98

    def power(k: Array) -> Array:
        c = cosmology
        transfer = modelEisenstein98(k, c.h, c.omega_m, c.omega_b, CMB_TEMPERATURE)
        curvature = 2 * np.pi**2 * a_s * (k * c.h / _PIVOT) ** (c.n_s - 1) / k**3
        poisson = 0.4 * (k * SPEED_OF_LIGHT / 100) ** 2 / c.omega_m
        return np.asarray(curvature * (poisson * transfer * c.growth.suppression) ** 2)

    return power


def camb(cosmology: _Parameters, a_s: float, nonlinear: bool = False) -> Power:
    """Today's P(k) from CAMB, for the primordial amplitude `a_s` at 0.05/Mpc.

    It is the linear spectrum, or with `nonlinear` that of HMcode 2020.
    """
    c, solver = cosmology, extra("camb", "camb")
    settings = solver.set_params(
        H0=100 * c.h,
        ombh2=c.omega_b * c.h**2,
        omch2=c.omega_cdm * c.h**2,
        mnu=c.m_nu,
        w=c.w0,
        As=a_s,
        ns=c.n_s,
        TCMB=CMB_TEMPERATURE,
        WantCls=False,
        halofit_version="mead2020",
        redshifts=[0.0],
        kmax=1.1 * _BOLTZMANN_K[-1] * c.h,
    )
    spectrum = solver.get_results(settings).get_matter_power_interpolator(nonlinear=nonlinear)
    return _interpolated(cosmology, _BOLTZMANN_K, spectrum.P(0.0, _BOLTZMANN_K))


def class_code(cosmology: _Parameters, a_s: float) -> Power:
    """Today's linear P(k) from CLASS, for the primordial amplitude `a_s` at 0.05/Mpc.

    Any neutrino mass is all in one species.
    """
    c, solver = cosmology, extra("classy", "class").Class()
    settings = {
        "output": "mPk",
        "P_k_max_h/Mpc": 1.1 * _BOLTZMANN_K[-1],
        "h": c.h,
        "Omega_b": c.omega_b,
        "Omega_cdm": c.omega_cdm,
        "A_s": a_s,
        "n_s": c.n_s,
        "T_cmb": CMB_TEMPERATURE,
    }
    if c.m_nu:
        settings |= {"N_ncdm": 1, "m_ncdm": c.m_nu, "N_ur": 2.0308}  # N_eff stays 3.044
    if c.w0 != -1:
        settings |= {"Omega_Lambda": 0, "w0_fld": c.w0}
    solver.set(settings)
    solver.compute()
    power = np.ravel(solver.get_pk_all(_BOLTZMANN_K * c.h, 0.0, nonlinear=False)) * c.h**3
    solver.struct_cleanup()
    return _interpolated(cosmology, _BOLTZMANN_K, power)


SOLVERS = {"eisenstein-hu": eisenstein_hu, "camb": camb, "class": class_code}


def from_table(cosmology: _Parameters, path: Path) -> tuple[Power, tuple[float, float]]:
    """The P(k) that interpolates a file's table, and the lowest and highest k in that table."""
    k, power = read_spectrum(path, cosmology.h, cosmology.growth)
    return _interpolated(cosmology, k, power), (k[0], k[-1])


@dataclass(frozen=True, eq=False)
class Tabulated:
    """A table of `k` [h/Mpc] and `power` [(Mpc/h)³] in memory, such as a run stores."""

    k: Array
    power: Array

    def __call__(self, cosmology: _Parameters) -> Power:
        """The function P(k) through the table. Beyond it, P has the Eisenstein–Hu shape."""
        return _interpolated(cosmology, self.k, self.power)


def sigma8(power: Power) -> float:
    """σ₈: the standard deviation of the linear density contrast in spheres of radius 8 Mpc/h."""
    return float(sphere_deviation(power, 8.0))


def sphere_deviation(power: Power, radii: Array | float) -> Array:
    """The standard deviation σ(R) of the linear density contrast in spheres of `radii` [Mpc/h].

    σ² = ∫ k² P(k) W²(kR) dk / 2π², where W is the Fourier transform of a top hat.
    """
    k = np.geomspace(1e-4, 50, 8000)
    x = np.multiply.outer(radii, k)
    window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
    variance = np.trapezoid(power(k) * window**2 * k**3, np.log(k)) / (2 * np.pi**2)
    return np.asarray(np.sqrt(variance))


def _interpolated(cosmology: _Parameters, known_k: Array, known_power: Array) -> Power:
    """Beyond the known range, the spectrum follows the shape of the Eisenstein–Hu fit."""
    spline = CubicSpline(np.log(known_k), np.log(known_power))
    shape = eisenstein_hu(cosmology, 1.0)

    def power(k: Array) -> Array:
        nearest = np.clip(k, known_k[0], known_k[-1])
        return np.asarray(np.exp(spline(np.log(nearest))) * shape(k) / shape(nearest))

    return power
