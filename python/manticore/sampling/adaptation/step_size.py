"""Step sizes that are tuned by stochastic approximation: one, or an array side by side."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array
from manticore.errors import require, require_count

_FIRST_GAIN, _LAST_GAIN = 1.2, 0.15
_AVERAGING = 0.1


@dataclass(frozen=True)
class StepSize:
    """A step size, with the history of its tuning.

    latest, average: the logarithms of the latest trial, and of the mean of the last trials.
    crossings: how often the acceptance has crossed its target.
    error: the latest acceptance less the target.
    """

    latest: Array
    average: Array
    crossings: Array
    error: Array

    @classmethod
    def first(cls, size: ArrayLike) -> StepSize:
        """One that has not been tuned yet."""
        latest = np.log(size)
        return cls(latest, latest, 0 * latest, 0 * latest)

    def current(self, adapting: bool = False) -> Array:
        """The latest trial while tuning goes on, and then the average of the last ones."""
        return np.asarray(np.exp(self.latest if adapting else self.average))

    def adapted(self, energy_error: ArrayLike, target: float, largest: float = np.inf) -> StepSize:
        """Moves ln(step size) by gain·(acceptance − target), so a divergence always lowers it.

        The acceptance is 2/(1 + exp|ΔE|). In equilibrium that has the mean of Metropolis's, and
        less scatter; unlike it, it also sees the negative errors of a burn-in. No spike can count
        for more than a rejection.

        The gain falls each time the acceptance crosses the target (Kesten's rule), and so stays
        high while the step size is far off. It has a floor, because the target drifts during
        burn-in.
        """
        error = 1 - np.tanh(np.abs(energy_error) / 2) - target
        crossings = self.crossings + (error * self.error < 0)
        gain = np.maximum(_FIRST_GAIN / (1 + crossings / 3), _LAST_GAIN)
        latest = np.minimum(self.latest + gain * error, np.log(largest))
        weight = np.maximum(1 / (1 + crossings), _AVERAGING)
        return StepSize(latest, self.average + weight * (latest - self.average), crossings, error)


def require_settings(max_steps: int, target_acceptance: float, initial_step_size: float) -> None:
    """Raises unless these three settings, which every sampler has, are in range."""
    require_count("max_steps", max_steps)
    require(0 < target_acceptance < 1, "target_acceptance must lie between 0 and 1.")
    require(0 < initial_step_size < np.inf, "initial_step_size must be positive.")


def jittered(size: float, rng: np.random.Generator) -> float:
    """A random step within 20% of `size`, so that no mode resonates with one length."""
    return size * rng.uniform(0.8, 1.2)
