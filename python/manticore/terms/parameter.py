"""A sampled parameter, its prior, and coordinates in which that prior is a unit Gaussian."""

from __future__ import annotations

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
    """A parameter whose prior is normal, with mean `centre` and deviation `width`, and is cut off
    at `low` and `high`. A run records it under `name`."""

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

    def log_prior(self, value: Array | float) -> Array:
        """−(value − centre)²/(2 width²) within the bounds, and −∞ beyond them."""
        return _log_prior(self, value)

    def slope(self, value: Array) -> Array:
        """The derivative of `log_prior`."""
        return _slope(self, value)

    def checked(self, given: ArrayLike, columns: int) -> Array:
        """A value for each of `columns`, from one for all or from as many. It raises if any lies
        beyond the bounds."""
        require(np.size(given) in (1, columns), f"{self.name} needs 1 or {columns} values.")
        values = np.broadcast_to(np.ravel(given), columns)
        inside = np.isfinite(self.log_prior(values)).all()
        require(inside, f"{self.name} must lie between {self.low:g} and {self.high:g}.")
        return values


class Priors:
    """The priors of several parameters at once. Each attribute has shape (parameters, 1), and
    `theta` has shape (parameters, columns)."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        rows = [(p.centre, p.width, p.low, p.high) for p in parameters]
        columns = np.array(rows, float).reshape(-1, 4).T[..., None].copy()
        self.centre, self.width, self.low, self.high = columns

    def log_prior(self, theta: Array) -> Array:
        """The sum of `Parameter.log_prior` over each column."""
        return np.asarray(_log_prior(self, theta).sum(axis=0))

    def slopes(self, theta: Array) -> Array:
        """The derivatives of `log_prior` by `theta`."""
        return _slope(self, theta)


def _log_prior(prior: Parameter | Priors, value: Array | float) -> Array:
    inside = (value >= prior.low) & (value <= prior.high)
    return np.where(inside, -0.5 * ((value - prior.centre) / prior.width) ** 2, -np.inf)


def _slope(prior: Parameter | Priors, value: Array) -> Array:
    return (prior.centre - value) / prior.width**2


class ValuesAtScores(NamedTuple):
    """The parameters θ at some normal scores z.

    stretch: dθ/dz, which is 0 where θ rounds to a bound.
    stretch_slope: the derivative of ln dθ/dz by z.
    """

    theta: Array
    stretch: Array
    stretch_slope: Array

    def log_jacobian(self) -> Array:
        """Σ ln dθ/dz over each column, which turns a log-density in θ into one in z."""
        return np.asarray(np.log(self.stretch).sum(axis=0))

    def by_scores(self, by_theta: Array) -> Array:
        """The gradient of that log-density in z, given the gradient of the one in θ."""
        return np.asarray(by_theta * self.stretch + self.stretch_slope)


class NormalScores:
    """Coordinates z = Φ⁻¹(F(θ)), where F is the prior's distribution function and Φ is the unit
    normal's. In them every parameter has an unbounded unit normal prior.

    Arrays have a row for each parameter. They are faster if they have just `columns`.
    """

    def __init__(self, parameters: Sequence[Parameter], columns: int = 1) -> None:
        priors = vars(Priors(parameters)).values()
        self._centre, self._width, self._low, self._high = (x.repeat(columns, 1) for x in priors)
        below, above = ((bound - self._centre) / self._width for bound in (self._low, self._high))
        self._tails = ndtr(below), ndtr(-above)
        self._mass = 1 - sum(self._tails)
        self._at_centre = ndtri((0.5 - self._tails[0]) / self._mass)

    def of(self, theta: Array) -> Array:
        """The scores z of the parameters `theta`."""
        deviations = (theta - self._centre) / self._width
        lower, upper = ndtr(deviations) - self._tails[0], ndtr(-deviations) - self._tails[1]
        nearer = np.minimum(lower, upper) / self._mass
        return np.asarray(np.sign(upper - lower) * ndtri(np.where(nearer > 0, nearer, _AT_A_BOUND)))

    def values(self, z: Array) -> ValuesAtScores:
        """The inverse of `of`, with its derivatives."""
        # The probability of the nearer tail, which keeps its precision.
        is_below = z < self._at_centre
        side = np.where(is_below, 1.0, -1.0)
        deviations = side * ndtri(np.where(is_below, *self._tails) + self._mass * ndtr(side * z))
        theta = self._centre + self._width * deviations
        stretch = self._mass * np.exp(0.5 * (deviations * deviations - z * z))
        stretch = np.where((self._low < theta) & (theta < self._high), stretch, 0.0)
        theta = np.minimum(np.maximum(theta, self._low), self._high)
        return ValuesAtScores(theta, self._width * stretch, deviations * stretch - z)
