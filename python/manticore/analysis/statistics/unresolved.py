"""The motions that a grid lacks: within its voxels, and from modes larger than its box."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_trapezoid
from scipy.special import spherical_jn

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.fourier import mode_counts, sphere_window, wavenumbers
from manticore.grid import Grid

_FASTEST = 1200.0  # km/s: the dispersion of the richest clusters
_K = np.geomspace(1e-5, 30, 4000)
_TAPER = 8  # fundamentals, beyond which a box's sum over modes equals the integral
_ROWS = 256


def voxel_dispersion(density: Array, spacing: float) -> Array:
    """The scatter [km/s] of one component of matter's velocity about that of its voxel.

    `density` is 1 + δ, in voxels of side `spacing` [Mpc/h]. The power laws are a fit to the
    simulation of bench/validation/dispersion.py.
    """
    amplitude, slope = min(22.5 * spacing**0.75, 300), min(0.47 * spacing**0.3, 1)
    return np.asarray(np.minimum(amplitude * np.maximum(density, 0) ** slope, _FASTEST))


def linear_bulk_flow(cosmology: Cosmology, radii: ArrayLike) -> Array:
    """The standard deviation [km/s] of one component of the mean velocity in randomly placed
    spheres of `radii` [Mpc/h], today and in linear theory."""
    x = np.maximum(np.multiply.outer(radii, _K), 1e-9)
    window = sphere_window(x)
    return np.asarray(np.sqrt(np.trapezoid(_velocity_power(cosmology, _K) * window**2, _K)))


class OuterFlow:
    """The linear flow that a periodic box cannot hold.

    `deviation` [km/s], for one component, is from the integral over all modes less the box's sum.
    The flow is taken to come from the longest modes that add up to that.
    """

    def __init__(self, cosmology: Cosmology, box: float) -> None:
        grid = Grid(8 * _TAPER, box)

        def tapered(k: Array) -> Array:
            return _velocity_power(cosmology, k) * np.exp(-((k / (_TAPER * grid.fundamental)) ** 2))

        k = wavenumbers(grid.n)[1:] * grid.fundamental
        widths = mode_counts(grid.n)[1:] * grid.fundamental**3 / (4 * np.pi * k**2)
        variance = np.trapezoid(tapered(_K), _K) - tapered(k) @ widths
        self.deviation = float(np.sqrt(variance))

        below = cumulative_trapezoid(_velocity_power(cosmology, _K), _K, initial=0)
        self._k = np.interp((np.arange(64) + 0.5) / 64 * variance, below, _K)  # equal shares

    def covariance(self, directions: Array, distances: Array) -> Array:
        """The covariance [km²/s²] that this flow gives radial velocities (Górski 1988).

        The objects lie at `distances` [Mpc/h] along unit vectors `directions`, shape (objects, 3).
        The result has shape (objects, objects).
        """
        table = np.linspace(0, 2 * distances.max(initial=1), 4096)
        x = np.maximum(np.outer(table, self._k), 1e-9)
        across, along = sphere_window(x), -3 * spherical_jn(2, x) / x**2 * self._k**2
        across, along = (self.deviation**2 * y.mean(axis=1) for y in (across, along))

        result = np.empty((len(distances),) * 2)
        for start in range(0, len(distances), _ROWS):
            rows = slice(start, start + _ROWS)
            cosine, r = directions[rows] @ directions.T, distances[rows, None]
            separation = np.sqrt(np.abs(r**2 + distances**2 - 2 * r * distances * cosine))
            projections = (r - distances * cosine) * (r * cosine - distances)
            result[rows] = np.interp(separation, table, across) * cosine
            result[rows] += np.interp(separation, table, along) * projections
        return result


def _velocity_power(cosmology: Cosmology, k: Array) -> Array:
    """The variance of one component of today's linear velocity, for each unit of k."""
    rate = 100 * cosmology.growth.rates(1.0)[0]
    return np.asarray(rate**2 * cosmology.linear_power(k) / (6 * np.pi**2))
