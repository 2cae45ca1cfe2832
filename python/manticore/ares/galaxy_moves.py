"""ARES's moves of the galaxy parameters: given the field, and along their degeneracies with it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from manticore.ares.model import FreeSpectrum
from manticore.arrays import Array, Field
from manticore.sampling import slice_sweep


def given_the_field(
    ares: FreeSpectrum, theta: Array, projections: Array, rng: np.random.Generator
) -> Array:
    """A slice sweep of every galaxy parameter but the reference's bias, given the field's sums."""

    def log_density(values: Array, columns: Array) -> Array:
        log_likelihood = ares.likelihood.log_likelihood(values, projections, columns)
        return np.asarray(log_likelihood + ares.log_prior(values))

    widths = np.ones_like(theta)
    widths[1, ares.reference] = 0
    bounds = np.array([(p.low, p.high) for p in ares.parameters])
    return slice_sweep(log_density, theta, widths, bounds, rng)


def amplify(
    ares: FreeSpectrum, theta: Array, ratios: Array, projections: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Scales the field and the spectrum's root up, and the free biases down. Only the reference
    sub-catalogue's likelihood sees that."""

    def moved(log_factor: float) -> Array:
        seen = theta.copy()
        seen[1, ares.reference] *= np.exp(log_factor)
        return seen

    step = _slice(lambda x: _log_density(ares, moved(x), ratios, projections), rng)
    return _adopt(ares, moved(step), ratios)


def shift_mean(
    ares: FreeSpectrum, signal: Field, theta: Array, ratios: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Raises the surveyed volume's density, and lowers each N̄ to match. N̄ b stays, and so does a
    free noise. It leaves the result in `ares.field`."""

    def sums(values: Field) -> list[Array]:
        ares.field.load(values)
        squares = (ares.bands.whitened(ares.field.power()) / ratios).sum()
        return [ares.field.projections(), squares]

    # Both sums are quadratic in the shift, so three points give them.
    template = ares.mean_template
    below, middle, above = (sums(signal + side * template) for side in (-1.0, 0.0, 1.0))
    per_shift = (above[0] - below[0])[:, 1] / (2 * ares.survey.volumes[ares.survey.active])
    unit = float(np.exp((ares.initial_theta() - theta)[0, ares.reference]))

    def moved(shift: float) -> Array:
        seen, factor = theta.copy(), 1 - shift * theta[1] * per_shift
        seen[0] += np.log(factor)
        seen[1] /= factor
        seen[2:] -= np.log(factor)
        return seen

    def log_density(x: float) -> float:
        shift = x * unit
        if (shift * theta[1] * per_shift >= 1).any():
            return -np.inf
        projections, squares = (
            b + shift * (c - a) / 2 + shift**2 * (a + c - 2 * b) / 2
            for a, b, c in zip(below, middle, above, strict=True)
        )
        seen = moved(shift)
        jacobian = -seen[0].sum()  # the move is uniform in N̄, and its prior is on ln N̄
        return float(_log_density(ares, seen, ratios, projections) - squares / 2 + jacobian)

    shift = unit * _slice(log_density, rng)
    ares.field.load(signal + shift * template)
    return _adopt(ares, moved(shift), ratios)


def _normalised(ares: FreeSpectrum, seen: Array) -> tuple[Array, float]:
    """With the reference's bias restored, and the factor on the field that makes up for that."""
    theta, factor = seen.copy(), float(seen[1, ares.reference] / ares.reference_bias)
    theta[1] /= factor
    theta[1, ares.reference] = ares.reference_bias
    return theta, factor


def _log_density(ares: FreeSpectrum, seen: Array, ratios: Array, projections: Array) -> float:
    """Where the reference's bias has moved, as a density in the free biases' logarithms."""
    theta, factor = _normalised(ares, seen)
    terms = ares.likelihood.log_likelihood(seen, projections) + ares.log_prior(theta)
    return float((terms + np.log(theta[1])).sum() + ares.bands.log_prior(ratios * factor**2))


def _adopt(ares: FreeSpectrum, seen: Array, ratios: Array) -> tuple[Array, Array]:
    theta, factor = _normalised(ares, seen)
    ares.field.amplify(factor)
    return theta, ratios * factor**2


def _slice(log_density: Callable[[float], float], rng: np.random.Generator) -> float:
    """One move from 0, of less than 1."""
    window = np.zeros((1, 1)), np.ones((1, 1)), np.array([(-np.inf, np.inf)])
    return float(slice_sweep(lambda x, _: np.array([log_density(x.item())]), *window, rng).item())
