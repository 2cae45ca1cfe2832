"""A flat cosmology: its parameters, distances, growth and linear spectrum."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from manticore.arrays import Array
from manticore.cosmology import spectra
from manticore.cosmology.growth import Growth
from manticore.errors import require, require_choice
from manticore.storage import file_digest

NAMED: dict[str, dict[str, Any]] = {
    # Manticore-Local (McAlpine et al. 2025)
    "des-y3": {"omega_m": 0.306, "omega_b": 0.0486, "h": 0.681, "n_s": 0.967, "sigma8": 0.807},
    # ARES and BORG on 2M++ (Lavaux & Jasche 2016)
    "planck-2013": {
        "omega_m": 0.3175,
        "omega_b": 0.049,
        "h": 0.6711,
        "n_s": 0.9624,
        "sigma8": 0.8344,
    },
    # BORG on Quaia
    "planck-2018": {
        "omega_m": 0.3111,
        "omega_b": 0.04897,
        "h": 0.6766,
        "n_s": 0.9665,
        "a_s": 2.105e-9,
    },
}

CRITICAL_DENSITY = 2.77536627e11  # today, in M☉/h for each (Mpc/h)³
MAX_REDSHIFT = 20.0
_NEUTRINO_MASS_PER_DENSITY = 93.14  # eV for Ω h² = 1
_TRIAL_AMPLITUDE = 2.1e-9


@dataclass(frozen=True, kw_only=True)
class Cosmology:
    """A flat universe of matter and dark energy, with no radiation, and its linear spectrum.

    `omega_m` includes baryons and neutrinos, whose total mass is `m_nu` [eV]. `h` is H₀ over 100
    km/s/Mpc, and `w0` is the dark energy's constant equation of state.

    `spectrum` is "eisenstein-hu", "camb", "class", or the path of a table of k [h/Mpc] and
    P [(Mpc/h)³] today. Give one of `sigma8` and `a_s`. A table takes `sigma8`, which rescales it,
    or neither.
    """

    omega_m: float
    omega_b: float
    h: float
    n_s: float
    sigma8: float | None = None
    a_s: float | None = None
    w0: float = -1.0
    m_nu: float = 0.0
    spectrum: str | Path | spectra.Tabulated = "eisenstein-hu"

    @classmethod
    def named(cls, name: str, **changes: Any) -> Cosmology:
        """A paper's parameters: "des-y3", "planck-2013" or "planck-2018", with any `changes`.

        A new `sigma8` or `a_s` replaces the set's own amplitude.
        """
        require_choice("cosmology", name, NAMED)
        for key in changes:
            require_choice("cosmological parameter", key, [field.name for field in fields(cls)])
        replaced = {"sigma8", "a_s"} if changes.keys() & {"sigma8", "a_s"} else set()
        return cls(**{k: v for k, v in NAMED[name].items() if k not in replaced} | changes)

    def __post_init__(self) -> None:
        require(0.1 < self.h < 2, f"h is H₀ / (100 km/s/Mpc), and cannot be {self.h}.")
        require(0 < self.omega_m <= 1, f"omega_m must lie in (0, 1], not {self.omega_m}.")
        require(self.m_nu >= 0, f"m_nu cannot be {self.m_nu}.")
        require(self.omega_b > 0 and self.omega_cdm > 0, "omega_b must lie between 0 and omega_m.")
        require(0 < self.n_s < 2, f"n_s must lie in (0, 2), not {self.n_s}.")
        require(-3 < self.w0 < -0.4, f"w0 must lie in (−3, −0.4), not {self.w0}.")
        require(self.sigma8 is None or self.a_s is None, "Give sigma8 or a_s, not both.")
        require(self.sigma8 is None or 0 < self.sigma8 < 10, f"sigma8 cannot be {self.sigma8}.")
        require(self.a_s is None or 0 < self.a_s < 1e-6, f"a_s is near 2e-9, not {self.a_s}.")
        if self._table or isinstance(self.spectrum, spectra.Tabulated):
            require(self.a_s is None, "A table's spectrum cannot be scaled by a_s. Use sigma8.")
            return
        require_choice("spectrum (and no such file)", str(self.spectrum), spectra.SOLVERS)
        require(self.sigma8 or self.a_s, "Give sigma8 or a_s.")
        require(
            not self.m_nu or self.spectrum != "eisenstein-hu",
            "The Eisenstein–Hu spectrum has no massive neutrinos. Use 'camb' or 'class'.",
        )

    @property
    def omega_cdm(self) -> float:
        """Ω of cold dark matter today: Ω_m − Ω_b − m_ν/(93.14 h² eV)."""
        return self.omega_m - self.omega_b - self.m_nu / (_NEUTRINO_MASS_PER_DENSITY * self.h**2)

    @cached_property
    def growth(self) -> Growth:
        """The expansion rate, and the first- and second-order growth factors, by scale factor."""
        return Growth(self.omega_m, self.w0)

    def linear_power(self, k: ArrayLike) -> Array:
        """P(k) [(Mpc/h)³] at a = 1, for k in h/Mpc of any shape. P(0) is 0."""
        k = np.asarray(k, dtype=float)
        require(
            np.isfinite(k).all() and (k >= 0).all(), "Wavenumbers must be finite and not negative."
        )
        power, scale, (lowest, highest) = self._spectrum
        result, positive = np.zeros(k.shape), k[k > 0]
        if positive.size:
            require(
                lowest <= positive.min() and positive.max() <= highest,
                f"{self.spectrum} covers k from {lowest:.3g} to {highest:.3g} h/Mpc, but "
                f"{positive.min():.3g} to {positive.max():.3g} is needed.",
            )
            result[k > 0] = scale * power(positive)
        return result

    def tabulated_power(self, including: ArrayLike = ()) -> spectra.Tabulated:
        """Today's linear spectrum as a table from 10⁻⁵ to 10³ h/Mpc, such as a run stores.

        including: more wavenumbers [h/Mpc] for the table, at which it will be exact.

        Beyond the ends of a table, it has the Eisenstein–Hu shape.
        """
        power, scale, _ = self._spectrum
        k = np.union1d(np.geomspace(1e-5, 1e3, 4001), np.asarray(including, float))
        return spectra.Tabulated(k, scale * power(k))

    def comoving_distance(self, z: ArrayLike) -> Array:
        """The comoving distance c∫dz/H [Mpc/h] to redshifts of any shape, up to `MAX_REDSHIFT`."""
        return np.asarray(self._distance_splines[0](np.log1p(z)))

    def redshift(self, distance: ArrayLike) -> Array:
        """The redshift at each comoving `distance` [Mpc/h]: the inverse of `comoving_distance`."""
        return np.asarray(np.expm1(self._distance_splines[1](distance)))

    def distance_modulus(self, z: ArrayLike) -> Array:
        """m − M = 5 log₁₀[(1 + z) χ] + 25, with χ in Mpc/h. So M stands for M − 5 log₁₀ h."""
        return np.asarray(5 * np.log10((1 + np.asarray(z)) * self.comoving_distance(z)) + 25)

    def describe(self) -> dict[str, Any]:
        """The parameters as a run stores them. A table's path is replaced by its file's hash."""
        return asdict(self) | {
            "spectrum": file_digest(self._table) if self._table else self.spectrum
        }

    @cached_property
    def _table(self) -> Path | None:
        if isinstance(self.spectrum, spectra.Tabulated) or self.spectrum in spectra.SOLVERS:
            return None
        return Path(self.spectrum) if Path(self.spectrum).is_file() else None

    @cached_property
    def _spectrum(self) -> tuple[spectra.Power, float, tuple[float, float]]:
        limits = (0.0, np.inf)
        if self._table:
            power, limits = spectra.from_table(self, self._table)
        elif isinstance(self.spectrum, spectra.Tabulated):
            power = self.spectrum(self)
        else:
            power = spectra.SOLVERS[str(self.spectrum)](self, self.a_s or _TRIAL_AMPLITUDE)
        return power, (self.sigma8 / spectra.sigma8(power)) ** 2 if self.sigma8 else 1.0, limits

    @cached_property
    def _distance_splines(self) -> tuple[CubicSpline, CubicSpline]:
        from astropy.cosmology import FlatwCDM

        log_stretch = np.linspace(0, np.log1p(MAX_REDSHIFT), 600)
        background = FlatwCDM(H0=100, Om0=self.omega_m, w0=self.w0, Tcmb0=0)
        distance = background.comoving_distance(np.expm1(log_stretch)).to_value("Mpc")
        return CubicSpline(log_stretch, distance), CubicSpline(distance, log_stretch)
