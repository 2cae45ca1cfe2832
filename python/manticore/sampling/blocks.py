"""Exact microcanonical Monte Carlo for many independent blocks of parameters, side by side.

Values have a row for each parameter and a column for each block. Each block has its own dense mass,
step size and Metropolis test, so one in a funnel holds up no other. The constant speed keeps a
block that starts far from its posterior from overshooting into the tails.
"""

from collections.abc import Callable

import numpy as np

from manticore.arrays import Array
from manticore.sampling.adaptation import step_size as steps
from manticore.sampling.kernel import Memory
from manticore.sampling.splitting import turning

_STEPS = 45
_TARGET_ACCEPTANCE = 0.75
_SHORTEST_STEP = 0.25  # of the longest: curvature varies widely within a block's posterior


def block_axes(information: Array) -> Array:
    """From mean Hessians, shape (blocks, parameters, parameters), to each block's principal axes.

    They are the columns of the result, stiffest first, each one deviation long. None is longer than
    a unit Gaussian's.
    """
    curvatures, axes = np.linalg.eigh(information)
    return np.asarray((axes / np.sqrt(np.maximum(curvatures, 1))[:, None, :])[..., ::-1])


def along(axes: Array, distances: Array) -> Array:
    return np.asarray(np.einsum("bpa,ab->pb", axes, distances))


def projected(axes: Array, gradient: Array) -> Array:
    """The adjoint of `along`."""
    return np.asarray(np.einsum("bpa,pb->ab", axes, gradient))


def block_trajectories(
    log_density: Callable[[Array], Array],
    gradient: Callable[[Array], Array],
    values: Array,
    axes: Array,
    memory: Memory,
    rng: np.random.Generator,
    adapt: bool,
    count: int,
) -> tuple[Array, Memory]:
    """`memory` holds the step sizes. The result is exact even if `gradient` is only close."""
    # One spare dimension, with no force, lets a block of one parameter turn too.
    axes = np.pad(axes, ((0, 0), (0, 0), (0, 1)))
    blocks, _, dimension = axes.shape
    with np.errstate(all="ignore"):
        density, force = log_density(values), projected(axes, gradient(values))
        for _ in range(count):
            size = steps.current(memory, adapt) * _SHORTEST_STEP ** rng.random(blocks)
            momentum = rng.standard_normal(force.shape)
            momentum /= np.sqrt(np.square(momentum).mean(axis=0))
            end, end_force, error = values, force, density
            drifts = size[:, None, None] * axes
            for index, time in enumerate([size / 2, *[size] * (_STEPS - 1), size / 2]):
                if index:
                    end = end + along(drifts, momentum)
                    end_force = projected(axes, gradient(end))
                products = np.einsum("kab,ab->kb", (momentum, end_force), end_force)
                kept, added, kinetic = turning(products[0], products[1], time, dimension)
                momentum, error = kept * momentum + added * end_force, error + kinetic
            end_density = log_density(end)
            error = np.where(np.isfinite(error - end_density), error - end_density, np.inf)

            accepted = error < rng.exponential(size=blocks)
            values, force = np.where(accepted, end, values), np.where(accepted, end_force, force)
            density = np.where(accepted, end_density, density)
            memory = steps.update(memory, error, _TARGET_ACCEPTANCE) if adapt else memory
    return values, memory
