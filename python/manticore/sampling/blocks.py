"""Exact microcanonical Monte Carlo for many independent blocks of parameters, side by side.

Values have a row for each parameter and a column for each block. Each block has its own dense mass,
step size and Metropolis test, so one in a funnel holds up no other. The constant speed keeps a
block that starts far from its posterior from overshooting into the tails.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manticore.arrays import Array
from manticore.sampling.splitting import kicks_and_drifts, turning

_STEPS = 45
_SHORTEST_STEP = 0.25  # of the longest: curvature varies widely within a block's posterior


def block_axes(information: Array) -> Array:
    """From mean Hessians, shape (blocks, parameters, parameters), to each block's principal axes.

    They are the columns of the result, stiffest first, each one deviation long. None is longer than
    a unit Gaussian's.
    """
    curvatures, axes = np.linalg.eigh(information)
    return np.asarray((axes / np.sqrt(np.maximum(curvatures, 1))[:, None, :])[..., ::-1])


def along(axes: Array, distances: Array) -> Array:
    """The change in the values for `distances` along the axes, of shape (axes, blocks)."""
    return np.asarray(np.einsum("bpa,ab->pb", axes, distances))


def projected(axes: Array, gradient: Array) -> Array:
    """The adjoint of `along`."""
    return np.asarray(np.einsum("bpa,pb->ab", axes, gradient))


class BlockPoint(NamedTuple):
    """Each block's `values`, its log-density there, and the gradient of that along its axes."""

    values: Array
    log_density: Array
    force: Array


class BlockKernel:
    """Trajectories along `axes`, from `block_axes`. They are exact even if `gradient` is only
    close.

    log_density: gives one number for each block.
    """

    def __init__(
        self,
        log_density: Callable[[Array], Array],
        gradient: Callable[[Array], Array],
        axes: Array,
    ) -> None:
        self._log_density, self._gradient = log_density, gradient
        # One spare dimension, with no force, lets a block of one parameter turn too.
        self._axes = np.pad(axes, ((0, 0), (0, 0), (0, 1)))

    @np.errstate(all="ignore")
    def at(self, values: Array) -> BlockPoint:
        """The point from which a first trajectory starts."""
        return BlockPoint(values, self._log_density(values), self._force(values))

    @np.errstate(all="ignore")
    def trajectory(
        self, start: BlockPoint, step_sizes: Array, rng: np.random.Generator
    ) -> tuple[BlockPoint, Array]:
        """Where each block stands after one trajectory and its test, and each one's energy
        error."""
        blocks, _, dimension = self._axes.shape
        size = step_sizes * _SHORTEST_STEP ** rng.random(blocks)
        momentum = rng.standard_normal(start.force.shape)
        momentum /= np.sqrt(np.square(momentum).mean(axis=0))
        drifts = size[:, None, None] * self._axes

        def drifted(at: tuple[Array, Array], momentum: Array) -> tuple[Array, Array]:
            values = at[0] + along(drifts, momentum)
            return values, self._force(values)

        def kicked(at: tuple[Array, Array], momentum: Array, time: Array) -> tuple[Array, Array]:
            products = np.einsum("kab,ab->kb", (momentum, at[1]), at[1])
            kept, added, kinetic = turning(products[0], products[1], time, dimension)
            return kept * momentum + added * at[1], kinetic

        leapfrog = [size / 2, *[size] * (_STEPS - 1), size / 2]
        (values, force), _, error = kicks_and_drifts(
            (start.values, start.force), momentum, start.log_density, leapfrog, drifted, kicked
        )
        end = BlockPoint(values, self._log_density(values), force)
        error = np.where(np.isfinite(error - end.log_density), error - end.log_density, np.inf)
        accepted = error < rng.exponential(size=blocks)
        return BlockPoint(*(np.where(accepted, *x) for x in zip(end, start, strict=True))), error

    def _force(self, values: Array) -> Array:
        return projected(self._axes, self._gradient(values))
