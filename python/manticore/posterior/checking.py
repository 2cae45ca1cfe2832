"""A posterior's gradients against finite differences."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import require
from manticore.galaxies.model import GALAXIES
from manticore.posterior.posterior import Posterior
from manticore.randomness import stream
from manticore.terms.parameter import NormalScores

_DIRECTIONS, _STEP = 3, 1e-5


def check_gradient(posterior: Posterior, tolerance: float = 1e-3) -> dict[str, float]:
    """Compares the gradients with central differences along random directions, at a random point.

    It returns the relative error for the noise and for each parameter, by name, and raises if any
    is above `tolerance`. The model must be in float64.
    """
    model, rng = posterior.model, stream(0, "gradient check")
    require(model.dtype == np.float64, 'Finite differences need a model with dtype="float64".')
    noise, values = model.white_noise(rng), posterior.initial_values()
    for name, block in posterior.blocks.items():
        if not block.needs_gravity:
            scores = 0.3 * rng.standard_normal((len(block.free), block.columns))
            first = 1 if name == GALAXIES else 0  # N̄ stays near the data, far from its prior
            values[name][first:] = (
                NormalScores(block.free).values(scores).theta.reshape(block.shape)[first:]
            )
    at = posterior.at(noise, values)
    require(np.isfinite(at.log_density), "The log-posterior is not finite at a random point.")

    def shifted(name: str | None, step: Array) -> float:
        if name is None:
            return posterior.at(noise + step, values).log_density
        return posterior.at(noise, values | {name: values[name] + step}).log_density

    def error(name: str | None, gradient: Array, direction: Callable[[], Any]) -> float:
        dot = model.slabs.dot if name is None else np.vdot
        slopes = [
            [(shifted(name, step) - shifted(name, -step)) / 2, dot(gradient, step)]
            for step in (_STEP * direction() for _ in range(_DIRECTIONS))
        ]
        expected, found = np.array(slopes).T
        return float(np.linalg.norm(found - expected) / max(float(np.linalg.norm(expected)), _STEP))

    by_noise = model.device.to_host(at.gradient)
    errors = {"noise": error(None, by_noise, lambda: model.white_noise(rng))}
    for name, block in posterior.blocks.items():
        for row, parameter in enumerate(block.free):
            mask = np.zeros(block.shape)
            mask[row] = block.first_steps[row]
            errors[parameter.name] = error(name, at.by_values[name], partial(rng.normal, 0, mask))
    wrong = ", ".join(f"{name} ({x:.2g})" for name, x in errors.items() if not x <= tolerance)
    require(not wrong, f"These gradients differ from finite differences: {wrong}.")
    return errors
