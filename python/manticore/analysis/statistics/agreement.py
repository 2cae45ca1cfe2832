"""How well the mean densities of two runs agree."""

from dataclasses import dataclass

import numpy as np

from manticore.analysis.cosmography import interpolate
from manticore.analysis.smoothing import smoothed
from manticore.analysis.statistics.recovery import correlation
from manticore.arrays import Array
from manticore.errors import require
from manticore.runs import Run

_VOXELS = np.array([0, 0.5, 0.7, 1, 1.5, 2, 3, 4, 6, 8])
_FEWEST_VOXELS = 10


@dataclass(frozen=True)
class Agreement:
    """Pearson's `correlation` after a Gaussian `smoothing` of each deviation [Mpc/h]."""

    smoothing: Array
    correlation: Array


def agreement(first: Run, second: Run) -> Agreement:
    """In the voxels of the coarser grid that both runs observe. Their boxes may differ."""
    coarse, fine = sorted((first, second), key=lambda run: -run.grid.spacing)
    voxels = np.flatnonzero(coarse.read("survey/uniform_counts"))
    there = fine.grid.voxels(coarse.grid.positions(voxels))
    shared = (there >= 0) & (fine.read("survey/uniform_counts").ravel()[there] > 0)
    require(
        shared.sum() >= _FEWEST_VOXELS,
        f"The runs in {first.directory} and {second.directory} observe no volume in common.",
    )
    points, widths = coarse.grid.positions(voxels[shared]), _VOXELS * coarse.grid.spacing
    means = [(run.mean("density"), run.grid) for run in (coarse, fine)]
    pairs = ([interpolate(smoothed(*mean, w), mean[1], points) for mean in means] for w in widths)
    return Agreement(widths, np.array([correlation(*pair) for pair in pairs]))
