"""First- and second-order growth in a flat universe of matter and dark energy."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import quad, solve_ivp
from scipy.interpolate import CubicSpline

from manticore.arrays import Array

EARLIEST = 1e-6
"""The first scale factor, where matter alone matters."""


class Growth:
    """D₁ and D₂ as functions of the scale factor, with D₁(1) = 1 and D₂ near −(3/7) D₁².

    Methods that give both return shape (2, ...).
    """

    def __init__(self, omega_m: float, w0: float) -> None:
        self.omega_m, self.w0 = omega_m, w0
        log_a = np.linspace(np.log(EARLIEST), 0, 4001)
        start = [EARLIEST, -3 / 7 * EARLIEST**2, EARLIEST, -6 / 7 * EARLIEST**2]
        solution = solve_ivp(
            self._equations, log_a[[0, -1]], start, "DOP853", log_a, rtol=1e-11, atol=1e-30
        ).y
        self.suppression = float(solution[0, -1])
        """D₁ today, when it is normalised to equal a at early times."""
        solution /= self.suppression ** np.array([[1], [2], [1], [2]])
        self._spline = CubicSpline(log_a, solution, axis=1)
        self._inverse = CubicSpline(np.log(solution[0]), log_a)

    def expansion_rate(self, a: ArrayLike) -> Array:
        """H/H₀ = √(Ω_m a⁻³ + (1 − Ω_m) a^(−3(1 + w₀))), with the shape of `a`."""
        a = np.asarray(a, dtype=float)
        dark_energy = (1 - self.omega_m) * a ** (-3 * (1 + self.w0))
        return np.asarray(np.sqrt(self.omega_m / a**3 + dark_energy))

    def factors(self, a: ArrayLike) -> Array:
        """The growth factors D₁ and D₂ at scale factors `a` up to 1, shape (2, ...)."""
        return np.asarray(self._spline(np.log(a))[:2])

    def rates(self, a: ArrayLike) -> Array:
        """dD₁/dln a and dD₂/dln a, shape (2, ...). The usual growth rate f is the first over D₁."""
        return np.asarray(self._spline(np.log(a))[2:])

    def scale_factor(self, first_order: ArrayLike) -> Array:
        """The scale factor at which D₁ has each value of `first_order`."""
        return np.asarray(np.exp(self._inverse(np.log(first_order))))

    def time_integral(self, integrand: Callable[[float], float], start: float, end: float) -> float:
        """∫ integrand(a) H₀ dt between two scale factors."""
        return float(quad(lambda a: integrand(a) / (a * self.expansion_rate(a)), start, end)[0])

    def _equations(self, log_a: float, state: Array) -> list[float]:
        first, second, first_rate, second_rate = state
        a = np.exp(log_a)
        matter = float(self.omega_m / (a**3 * self.expansion_rate(a) ** 2))
        friction = 0.5 - 1.5 * self.w0 * (1 - matter)
        return [
            first_rate,
            second_rate,
            1.5 * matter * first - friction * first_rate,
            1.5 * matter * (second - first**2) - friction * second_rate,
        ]
