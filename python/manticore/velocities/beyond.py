"""The flow at places outside the box, from the long waves that a run has sampled around it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manticore.analysis.cosmography import interpolate
from manticore.arrays import Array
from manticore.devices import get_device
from manticore.forward.long_waves import WIDENING, FlowOnNodes
from manticore.grid import Grid
from manticore.posterior.surroundings.frame import WIDE_POTENTIAL, WIDE_WAVENUMBERS
from manticore.runs import Run
from manticore.runs.run import SampleIndex

_NODES = 64


@dataclass(frozen=True)
class FlowBeyond:
    """reached: whether each object is outside the run's box, but inside the wide one.
    velocities: the radial flow [km/s] at those objects, with shape (objects, samples).
    variance: that of one component of this flow, at a random place.
    """

    reached: Array
    velocities: Array
    variance: float = 0.0

    @classmethod
    def of(
        cls, run: Run, which: Sequence[SampleIndex], directions: Array, distances: Array
    ) -> FlowBeyond:
        """For objects at `distances` [Mpc/h] along unit `directions`."""
        grid, positions = run.grid, directions * distances[:, None]
        wide = Grid(_NODES, WIDENING * grid.box, grid.centre)
        reached = wide.contains(positions) & ~grid.contains(positions)
        if not reached.any():
            return cls.nowhere(len(reached), len(which))
        k, positions = next(run.samples(WIDE_WAVENUMBERS, which)), positions[reached]
        nodes = FlowOnNodes(k, [wide.axis] * 3, np.zeros(3), get_device("cpu"), np.float32)
        velocities, variance = np.empty((len(positions), len(which)), np.float32), 0.0
        for column, potential in zip(velocities.T, run.samples(WIDE_POTENTIAL, which), strict=True):
            flow = nodes.displacement(potential)
            along = zip(flow, directions[reached].T, strict=True)
            column[:] = sum(interpolate(v, wide, positions) * outward for v, outward in along)
            variance += float(np.square(flow).mean()) / len(which)
        return cls(reached, velocities, variance)

    @classmethod
    def nowhere(cls, objects: int, samples: int) -> FlowBeyond:
        """That of a periodic box."""
        return cls(np.zeros(objects, bool), np.zeros((0, samples), np.float32))
