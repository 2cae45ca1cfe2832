"""A sampled parameter and its prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from manticore.arrays import Array
from manticore.errors import require

_AT_A_BOUND = 1e-9  # the tail probability that stands for a value right at a bound


@dataclass(frozen=True)
class Parameter:
    """A normal prior with `centre` and `width`, cut at `low` and `high`."""

    name: str
    centre: float
    width: float
    low: float
    high: float

    def __post_init__(self) -> None:
        require(
            self.width > 0 and self.low <= self.centre <= self.high and self.low < self.high,
            f"The prior of {self.name} needs a positive width, and its centre between its bounds.",
        )

    def log_prior(self, value: Array) -> Array:
        """Up to a constant."""
        inside = (value >= self.low) & (value <= self.high)
        return np.where(inside, -0.5 * ((value - self.centre) / self.width) ** 2, -np.inf)

    def slope(self, value: Array) -> Array:
        """The derivative of `log_prior`."""
        return (self.centre - value) / self.width**2

    def checked(self, given: ArrayLike, columns: int) -> Array:
        """One value for each column, from one for all or from as many."""
        require(np.size(given) in (1, columns), f"{self.name} needs 1 or {columns} values.")
        values = np.broadcast_to(np.ravel(given), columns)
        inside = np.isfinite(self.log_prior(values)).all()
        require(inside, f"{self.name} must lie between {self.low:g} and {self.high:g}.")
        return values


def log_prior(parameters: Sequence[Parameter], theta: Array) -> Array:
    """For each column of `theta`, which has a row for each parameter."""
    return np.asarray(sum(p.log_prior(row) for p, row in zip(parameters, theta, strict=True)))


class Unscored(NamedTuple):
    """θ at some normal scores z, with dθ/dz and the derivative of ln dθ/dz by z.

    Where θ rounds to a bound, `stretch` is 0.
    """

    theta: Array
    stretch: Array
    stretch_slope: Array

    def log_jacobian(self) -> Array:
        """What each column adds to a log-density in θ, to make it one in z."""
        return np.asarray(np.log(self.stretch).sum(axis=0))

    def by_scores(self, by_theta: Array) -> Array:
        """The gradient of that log-density."""
        return np.asarray(by_theta * self.stretch + self.stretch_slope)


class NormalScores:
    """Coordinates z in which every parameter has an unbounded unit normal prior.

    Arrays have a row for each parameter.
    """

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        columns = np.reshape([(p.centre, p.width, p.low, p.high) for p in parameters], (-1, 4)).T[
            ..., None
        ]
        self._centre, self._width, self._low, self._high = columns
        below, above = (columns[2:] - self._centre) / self._width
        self._tails = ndtr(below), ndtr(-above)
        self._mass = 1 - sum(self._tails)

    def of(self, theta: Array) -> Array:
        deviations = (theta - self._centre) / self._width
        lower, upper = ndtr(deviations) - self._tails[0], ndtr(-deviations) - self._tails[1]
        nearer = np.minimum(lower, upper) / self._mass
        return np.asarray(np.sign(upper - lower) * ndtri(np.where(nearer > 0, nearer, _AT_A_BOUND)))

    def values(self, z: Array) -> Unscored:
        lower, upper = (
            tail + self._mass * ndtr(sign * z)
            for tail, sign in zip(self._tails, (1, -1), strict=True)
        )
        deviations = np.sign(upper - lower) * ndtri(np.minimum(lower, upper))
        stretch = self._mass * np.exp(0.5 * (deviations**2 - z**2))
        theta = np.clip(self._centre + self._width * deviations, self._low, self._high)
        stretch = np.where((self._low < theta) & (theta < self._high), stretch, 0)
        return Unscored(theta, self._width * stretch, deviations * stretch - z)
