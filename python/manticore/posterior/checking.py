"""A posterior's gradients against finite differences."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import require
from manticore.posterior.posterior import Posterior
from manticore.randomness import stream
from manticore.terms.parameter import NormalScores

_DIRECTIONS, _STEP = 3, 1e-5


def check_gradient(posterior: Posterior, tolerance: float = 1e-3) -> dict[str, float]:
    """The relative error for the noise and for each parameter, at a random point. It raises if any
    is above `tolerance`. The model must be in float64."""
    model, rng = posterior.model, stream(0, "gradient check")
    require(model.dtype == np.float64, 'Finite differences need a model with dtype="float64".')
    noise, theta = model.white_noise(rng), posterior.initial_theta()
    scores = NormalScores(posterior.parameters)
    theta[1:] = scores.values(0.3 * rng.standard_normal(theta.shape)).theta[1:]
    point = [noise, theta, np.array([p.centre for p in posterior.primordial.parameters])]
    at = posterior(*point)
    require(np.isfinite(at.log_density), "The log-posterior is not finite at a random point.")

    def error(argument: int, gradient: Array, direction: Callable[[], Any]) -> float:
        dot = model.slabs.dot if argument == 0 else np.vdot
        slopes = []
        for step in (_STEP * direction() for _ in range(_DIRECTIONS)):
            above, below = (
                posterior(*(x + sign * step if i == argument else x for i, x in enumerate(point)))
                for sign in (1, -1)
            )
            slopes.append([(above.log_density - below.log_density) / 2, dot(gradient, step)])
        expected, found = np.array(slopes).T
        return float(np.linalg.norm(found - expected) / max(float(np.linalg.norm(expected)), _STEP))

    errors = {"noise": error(0, model.device.to_host(at.gradient), lambda: model.white_noise(rng))}
    for argument, gradient, parameters in (
        (1, at.theta_gradient, posterior.parameters),
        (2, at.primordial_gradient, posterior.primordial.parameters),
    ):
        for row, parameter in enumerate(parameters):
            mask = np.zeros(gradient.shape)
            mask[row] = parameter.width if argument == 2 else min(parameter.width, 1)
            errors[parameter.name] = error(argument, gradient, partial(rng.normal, 0, mask))
    wrong = ", ".join(f"{name} ({x:.2g})" for name, x in errors.items() if not x <= tolerance)
    require(not wrong, f"These gradients differ from finite differences: {wrong}.")
    return errors
