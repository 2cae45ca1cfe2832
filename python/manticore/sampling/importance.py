"""The evidence of a model with a few parameters, by importance sampling around its peak."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from manticore.arrays import Array

LogLikelihoods = Callable[[Array], Array]
"""From parameters with a unit normal prior to the log-likelihood of each independent datum."""

_TAILS = 12  # the proposal's degrees of freedom
_ROUNDS, _GOOD_SHARE = 6, 0.45
_CLIMBS, _PROBE = 100, 0.2  # deviations, for finite differences


@dataclass(frozen=True)
class Integral:
    """ln of the evidence and its Monte Carlo error, and posterior draws with weights that sum to
    1."""

    log_evidence: float
    error: float
    draws: Array
    weights: Array


def integrate_evidence(
    log_likelihoods: LogLikelihoods, start: Array, draws: int, rng: np.random.Generator
) -> Integral:
    """The posterior must have one mode. `draws` is a power of 2."""
    from scipy import stats

    centre, root = _peak(log_likelihoods, start)
    unit = stats.multivariate_t(np.zeros(len(start)), df=_TAILS)
    for _ in range(_ROUNDS):
        uniform = stats.qmc.Sobol(len(start) + 1, seed=rng).random(draws)
        offsets = stats.norm.ppf(uniform[:, 1:]) * np.sqrt(
            _TAILS / stats.chi2.ppf(uniform[:, :1], _TAILS)
        )
        points = centre + offsets @ root.T
        log_weights = np.array([log_likelihoods(point).sum() for point in points])
        log_weights += stats.norm.logpdf(points).sum(axis=1) - unit.logpdf(offsets)
        total = logsumexp(log_weights) + np.linalg.slogdet(root)[1] - np.log(draws)
        weights = np.exp(log_weights - logsumexp(log_weights))
        effective = 1 / (weights @ weights)
        if effective >= _GOOD_SHARE * draws:
            break
        # The new shape is shrunk towards the old, since a few draws cannot set it alone.
        shift, trust = weights @ offsets, effective / (effective + 2 * len(start))
        shape = trust * np.cov(offsets.T, aweights=weights, ddof=0) + (1 - trust) * np.eye(
            len(start)
        )
        centre, root = centre + root @ shift, root @ np.linalg.cholesky(shape)
    return Integral(
        float(total), float(np.sqrt(max(1 / effective - 1 / draws, 0))), points, weights
    )


def _peak(log_likelihoods: LogLikelihoods, point: Array) -> tuple[Array, Array]:
    """The mode, and a root of its covariance. The data's scores give the curvature (BHHH)."""
    identity = np.eye(len(point))
    root, height = 0.01 * identity, log_likelihoods(point).sum() - point @ point / 2
    for _ in range(_CLIMBS):
        probes = _PROBE * root.T
        changes = np.array(
            [log_likelihoods(point + h) - log_likelihoods(point - h) for h in probes]
        )
        scores = np.linalg.solve(2 * probes, changes)
        gradient = scores.sum(axis=1) - point
        scores -= scores.mean(axis=1, keepdims=True)
        root = np.linalg.cholesky(np.linalg.inv(scores @ scores.T + identity))
        step = root @ (root.T @ gradient)
        if step @ gradient < 0.02:
            break
        for length in 0.5 ** np.arange(12):
            trial = point + length * step
            if (higher := log_likelihoods(trial).sum() - trial @ trial / 2) > height:
                point, height = trial, higher
                break
        else:
            break
    return point, root
