"""How many samples and simulations a report uses, so that it stays quick."""

import numpy as np

from manticore.defaults import QUERY_SAMPLES
from manticore.forward import ForwardModel
from manticore.forward.cost import gradient_work
from manticore.grid import Grid

_WEB_VOXELS, _FEWEST_WEB_SAMPLES = 24 * 128**3, 16
_SIMULATION_WORK, _FEWEST_BOXES, _MOST_BOXES = 1e9, 3, 32
_COSTLY_WORK_PER_VOXEL = 1500  # about 17 steps at a force_factor of 2


def web_samples(grid: Grid) -> int:
    """How many samples to classify for the maps of the cosmic web: from 16 to 64, and the fewer the
    larger the grid."""
    return int(np.clip(_WEB_VOXELS // grid.size, _FEWEST_WEB_SAMPLES, QUERY_SAMPLES))


def random_boxes(model: ForwardModel) -> int:
    """How many boxes with random phases to simulate: from 3 to 32, and the fewer the costlier.

    A very costly model gets none, unless its grid is small enough to make up for it.
    """
    work = gradient_work(model)
    if work > _COSTLY_WORK_PER_VOXEL * max(model.grid.size, 128**3):
        return 0
    return int(np.clip(_SIMULATION_WORK / work, _FEWEST_BOXES, _MOST_BOXES))
