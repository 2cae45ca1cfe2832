"""The decoherence length: how far a chain moves before noise has replaced its direction.

It follows the time in which the slowest quantities lose their correlation. If it is much shorter
they diffuse, and if it is much longer, energies such as the log-likelihood mix slowly.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from manticore.arrays import Array, take
from manticore.devices import beside, on_host
from manticore.parallel import ALONE, Ranks
from manticore.sampling.kernel import Point

_FIRST_LENGTH = 2.5
_WATCHED = 64
_FEWEST, _MOST = 10, 200  # iterations from which the correlation is measured
_GAIN = 0.1


@dataclass(frozen=True)
class Decoherence:
    """The `length`, and the latest iterations from which it is tuned.

    series: the slowest quantities at the end of each, with shape (iterations, quantities).
    times: the time that each one's trajectory took.
    """

    length: float = _FIRST_LENGTH
    series: Array = field(default_factory=lambda: np.zeros(0))
    times: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def is_guessed(self) -> bool:
        """Whether there have been too few iterations to measure it."""
        return len(self.series) < _FEWEST

    def adapted(self, point: Point, time: float, ranks: Ranks = ALONE) -> Decoherence:
        """The length after one more trajectory, which took `time` to reach `point`."""
        series = np.array([*self.series, _watched(point, ranks)][-_MOST:])
        times, length = np.array([*self.times, time][-_MOST:]), self.length
        if len(series) >= _FEWEST:
            length *= float((_correlation_lag(series) * times.mean() / length) ** _GAIN)
        return Decoherence(length, series, times)


def _watched(point: Point, ranks: Ranks) -> Array:
    """The point's own `slow_quantities()`, if it has them, and else some of its coordinates."""
    if hasattr(point, "slow_quantities"):
        return np.asarray(point.slow_quantities(), np.float64)
    position = point.position
    own = ranks.pick(position.size, lambda total: np.linspace(0, total - 1, _WATCHED, dtype=int))
    return ranks.whole(on_host(take(position, beside(position, own)))).astype(np.float64)


def _correlation_lag(series: Array) -> float:
    """The lag at which the autocorrelation of three columns in four has fallen to 1/e."""
    modes = np.fft.rfft(series - series.mean(axis=0), 2 * len(series), axis=0)
    products = np.fft.irfft(np.abs(modes) ** 2, axis=0)[: len(series)]
    correlation = np.quantile(products / np.maximum(products[0], 1e-300), 0.75, axis=1)
    lag = max(int(np.argmax(correlation < 1 / np.e)), 1)
    return float(np.interp(1 / np.e, correlation[[lag, lag - 1]], [lag, lag - 1])) or 1.0
