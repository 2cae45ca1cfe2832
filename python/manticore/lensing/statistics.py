"""Amplitude and signal-to-noise of a cross-spectrum: equations 9 to 14 of BORG on Quaia."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array

SPARE_DRAWS = 5
"""A covariance needs so many more draws than it has bins."""


@dataclass(frozen=True)
class Amplitude:
    """The factor `value` ± `error` by which a template best fits a spectrum.

    `significance` is the value over the error that it would have with no signal.
    """

    value: float
    error: float
    significance: float


def fit_amplitude(
    data: Array, template: Array, draws: Array, modes: Array | float = np.inf
) -> tuple[Amplitude, Array]:
    """Fits `data` ≈ A·`template` by generalised least squares.

    It returns the amplitude, and the weights of the bins, for which A = weights·data.

    draws: shape (draws, bins). Its rows scatter as `data` does, and give the covariance.
    modes: the number in each bin, if the draws lack the signal's own variance.
    """
    count, bins = draws.shape
    weights = np.linalg.pinv(_covariance(draws), hermitian=True) @ template
    # A covariance from few draws understates the error, and also gives poorer weights.
    inflation = (count - 1) * (count - 2) / ((count - bins) * (count - bins - 1))
    variance = inflation / (weights @ template)
    weights /= weights @ template
    value = float(weights @ data)
    of_signal = ((value * weights * template) ** 2 / modes).sum()
    return Amplitude(
        value, float((variance + of_signal) ** 0.5), float(value / variance**0.5)
    ), weights


def shared_power(ratio: Array, samples: int) -> Array:
    """The cross power of two different samples, over the power of one sample.

    `ratio` is the power of the mean of so many `samples`, over that of one. A lone field is taken
    to be the truth, which gives 1.
    """
    return (samples * ratio - 1) / (samples - 1) if samples > 1 else np.ones_like(ratio)


def cumulative_signal_to_noise(samples: Array, nulls: Array) -> Array:
    """√(dᵀC⁻¹d) over the bins up to each one: equation 14 of BORG on Quaia.

    `samples` and `nulls` have a spectrum in each row. d is the difference of their means, and C the
    sum of their covariances. It is a distance, so it is above zero even with no signal.
    """
    excess = samples.mean(axis=0) - nulls.mean(axis=0)
    total = _covariance(samples) + _covariance(nulls)
    squares = [
        excess[:end] @ np.linalg.pinv(total[:end, :end], hermitian=True) @ excess[:end]
        for end in range(1, len(excess) + 1)
    ]
    return np.asarray(np.sqrt(squares))


def _covariance(draws: Array) -> Array:
    centred = draws - draws.mean(axis=0)
    return np.asarray(centred.T @ centred / max(len(draws) - 1, 1))
