"""Step sizes that tune themselves by stochastic approximation: one, or an array side by side."""

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array
from manticore.errors import require, require_count
from manticore.sampling.kernel import Memory

_FIRST_GAIN, _LAST_GAIN = 1.2, 0.15
_AVERAGING = 0.1


def require_settings(max_steps: int, target_acceptance: float, initial_step_size: float) -> None:
    require_count("max_steps", max_steps)
    require(0 < target_acceptance < 1, "target_acceptance must lie between 0 and 1.")
    require(0 < initial_step_size < np.inf, "initial_step_size must be positive.")


def begin(step_size: ArrayLike) -> Memory:
    latest = np.log(step_size)
    return {"latest": latest, "average": latest, "crossings": 0 * latest, "error": 0 * latest}


def current(memory: Memory, adapt: bool) -> Array:
    """The latest trial while tuning goes on, and then the average of the last ones."""
    return np.asarray(np.exp(memory["latest" if adapt else "average"]))


def jittered(size: float, rng: np.random.Generator) -> float:
    """Within 20% of `size`, so that no mode resonates with it."""
    return size * rng.uniform(0.8, 1.2)


def update(
    memory: Memory, energy_error: ArrayLike, target: float, largest: float = np.inf
) -> Memory:
    """Moves ln(step size) by gain·(acceptance − target), so a divergence always lowers it.

    The acceptance is 2/(1 + exp|ΔE|). In equilibrium that has the mean of Metropolis's, and less
    scatter; unlike it, it also sees the negative errors of a burn-in. No spike can count for more
    than a rejection.

    The gain falls each time the acceptance crosses the target (Kesten's rule), and so stays high
    while the step size is far off. It has a floor, because the target drifts during burn-in.
    """
    error = 1 - np.tanh(np.abs(energy_error) / 2) - target
    crossings = memory["crossings"] + (error * memory["error"] < 0)
    gain = np.maximum(_FIRST_GAIN / (1 + crossings / 3), _LAST_GAIN)
    latest = np.minimum(memory["latest"] + gain * error, np.log(largest))
    weight = np.maximum(1 / (1 + crossings), _AVERAGING)
    average = memory["average"] + weight * (latest - memory["average"])
    return {"latest": latest, "average": average, "crossings": crossings, "error": error}
