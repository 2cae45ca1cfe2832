"""The one integrator: kicks and drifts in turn, for Newtonian or microcanonical dynamics."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from manticore.arrays import Array, Field
from manticore.devices import dot
from manticore.parallel import ALONE, Ranks
from manticore.sampling.kernel import P, Transition

X = TypeVar("X")

DIVERGENCE = 1000.0
"""The energy error at which a trajectory is abandoned."""

Kick = Callable[[Field, Field, float, Ranks], tuple[Field, float]]
"""From a momentum, a gradient and a time to the new momentum and the change in kinetic energy."""

# A scheme lists the times of one step's kicks. Between each two is a drift of unit time.
_LAMBDA = 0.1931833275037836
LEAPFROG = (0.5, 0.5)
MINIMAL_NORM = (2 * _LAMBDA, 2 - 4 * _LAMBDA, 2 * _LAMBDA)


def newtonian_kick(
    momentum: Field, gradient: Field, time: float, ranks: Ranks = ALONE
) -> tuple[Field, float]:
    """The `Kick` for a unit mass: p ← p + t g."""
    kicked = momentum + time * gradient
    return kicked, 0.5 * time * ranks.dot(gradient, momentum + kicked)


def microcanonical_kick(
    momentum: Field, gradient: Field, time: float, ranks: Ranks = ALONE
) -> tuple[Field, float]:
    """The `Kick` that turns the momentum towards the gradient, and keeps its length."""
    sums = ranks.sum([dot(momentum, gradient), dot(gradient, gradient), momentum.size])
    kept, added, kinetic = map(float, turning(sums[0], sums[1], time, int(sums[2])))
    return kept * momentum + added * gradient, kinetic


def turning(
    power: Array | float, force_squared: Array | float, time: Array | float, dimension: int
) -> tuple[Array, ...]:
    """How a gradient g turns a momentum u of length √d, given u·g and g·g (Robnik et al. 2023).

    Returns the new momentum's coefficients of u and of g, and the change in kinetic energy.
    """
    speed, force = dimension**0.5, np.maximum(np.sqrt(force_squared), 1e-300)
    cosine, turn = power / (speed * force), speed / (dimension - 1) * time * force
    # The hyperbolic functions are divided by exp(turn), so that none overflows.
    fall = np.expm1(-turn)
    half_square = 0.5 * fall * fall
    sinh = -fall - half_square
    norm = 1.0 + (cosine - 1.0) * sinh
    added = (sinh + cosine * half_square) * speed / force
    return np.exp(-turn) / norm, added / norm, (dimension - 1.0) * (turn + np.log(norm))


@dataclass(frozen=True)
class Trajectory(Generic[P]):
    """Where an integration ended. After an overflow, `energy_error` is infinite, and `end` must
    not be used."""

    end: P
    momentum: Field
    energy_error: float
    step_size: float
    gradients: int

    def transition(self) -> Transition:
        """The record of it, with Metropolis's acceptance min(1, exp(−ΔE))."""
        error = self.energy_error
        acceptance = float(np.exp(min(0.0, -error)))
        return Transition(acceptance, error, error > DIVERGENCE, self.step_size, self.gradients)


def kicks_and_drifts(
    at: X,
    momentum: Field,
    kinetic: Any,
    times: Iterable[Any],
    drift: Callable[[X, Field], X],
    kick: Callable[[X, Field, Any], tuple[Field, Any]],
) -> tuple[X, Field, Any]:
    """A kick for each of `times`, with a drift between each two.

    drift(at, momentum): the next point.
    kick(at, momentum, time): the new momentum, and what to add to the `kinetic` energy.
    """
    for index, time in enumerate(times):
        at = drift(at, momentum) if index else at
        momentum, change = kick(at, momentum, time)
        kinetic = kinetic + change
    return at, momentum, kinetic


class _Diverged(Exception):
    pass


def integrate(
    target: Callable[[Field], P],
    start: P,
    momentum: Field,
    kick: Kick,
    scheme: Sequence[float],
    step_size: float,
    steps: int,
    ranks: Ranks = ALONE,
) -> Trajectory[P]:
    """Follows the field for `steps` repeats of `scheme`, or until it diverges.

    `step_size` is the time of one drift, which costs one gradient.
    """
    point, kinetic, error, gradients = start, 0.0, 0.0, 0

    def drifted(at: P, momentum: Field) -> P:
        nonlocal gradients
        position = at.position + step_size * momentum
        if not (np.isfinite(at.log_density) and ranks.all_finite(position)):
            raise _Diverged
        gradients += 1
        return target(position)

    def kicked(at: P, momentum: Field, time: float) -> tuple[Field, float]:
        return kick(momentum, at.gradient, time * step_size, ranks)

    try:
        with np.errstate(all="ignore"):
            for _ in range(steps):
                point, momentum, kinetic = kicks_and_drifts(
                    point, momentum, kinetic, scheme, drifted, kicked
                )
                error = kinetic - (point.log_density - start.log_density)
                if not abs(error) <= DIVERGENCE:
                    raise _Diverged
    except _Diverged:
        return Trajectory(start, momentum, np.inf, step_size, gradients)
    return Trajectory(point, momentum, error, step_size, gradients)
