"""Rank-normalised R-hat and effective sample size, from ArviZ."""

import warnings
from importlib.metadata import version
from types import ModuleType
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.cache import cached_array

MIN_DRAWS = 8


def arviz() -> ModuleType:
    """Imported late, because that takes seconds, and without its notice about its next version."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz as library
    module: ModuleType = library
    return module


def for_arviz(
    groups: dict[str, dict[str, Array]], dims: dict[str, list[str]], coords: dict[str, Any]
) -> Any:
    """The groups of draws in ArviZ's own container, whichever its version has."""
    if version("arviz").startswith("0."):
        return arviz().from_dict(**groups, dims=dims, coords=coords)
    return arviz().from_dict(groups, dims=dims, coords=coords)


def rhat_and_ess(draws: Array) -> tuple[Array, Array]:
    """For each quantity of `draws`, with shape (chains, draws, ...), flattened.

    A single chain is compared with itself in halves. A quantity that never moves has an infinite
    R-hat and an ESS of 1.
    """
    draws = draws.reshape(*draws.shape[:2], -1)
    if len(draws) == 1:
        draws = draws[0, draws.shape[1] % 2 :].reshape(2, draws.shape[1] // 2, -1)
    library = arviz()
    with np.errstate(all="ignore"):
        results = [
            (library.rhat(series), library.ess(series)) if np.ptp(series) else (np.inf, 1.0)
            for series in np.moveaxis(draws, -1, 0)
        ]
    rhat, ess = np.array(results).T
    return np.where(np.isnan(rhat), np.inf, rhat), ess


def remembered_rhat_and_ess(draws: Array) -> tuple[Array, Array]:
    """The same, cached under the hash of the draws, so that later commands need no ArviZ."""
    key = [draws, draws.shape, draws.dtype.name, version("arviz")]
    rhat, ess = cached_array("mixing", key, lambda: np.array(rhat_and_ess(draws)))
    return rhat, ess


def split_rhat(draws: Array, parts: int) -> Array:
    """Gelman and Rubin's R-hat for each quantity of `draws`, shape (chains, draws, quantities),
    when each chain is cut into `parts`. Each part's last fifth is dropped, to leave a gap."""
    length = draws.shape[1] // parts
    pieces = draws[:, : parts * length].reshape(-1, length, draws.shape[2])
    pieces = pieces[:, : length - length // 5]
    with np.errstate(all="ignore"):
        return np.array([arviz().rhat(x, method="identity") for x in np.moveaxis(pieces, -1, 0)])


def autocorrelation(draws: Array) -> Array:
    """The mean over the chains, with the lag on the axis of the draws."""
    length = draws.shape[1]
    modes = np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), 2 * length, axis=1)
    covariance = np.fft.irfft(abs(modes) ** 2, axis=1)[:, :length]
    with np.errstate(invalid="ignore"):
        return np.asarray((covariance / covariance[:, :1]).mean(axis=0))
