"""How well a run's mean density agrees with a mock's truth, or with another run's."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from manticore.analysis.cosmography import interpolate
from manticore.analysis.smoothing import smoothed
from manticore.arrays import Array
from manticore.errors import require
from manticore.runs import Run

_SMOOTHING_VOXELS = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0)
_PRIOR_COUNTS = (0.03, 0.3, 1.0, 3.0, 10.0)

_VOXELS = np.array([0, 0.5, 0.7, 1, 1.5, 2, 3, 4, 6, 8])
_FEWEST_VOXELS = 10


def recovery(run: Run) -> dict[str, float]:
    """How well a mock's run recovers the true initial density, or for ARES today's density.

    Only observed voxels count. The result has three entries.

    posterior: Pearson's r between the truth and the posterior mean.
    smoothed_counts: the highest r that smoothing the galaxy counts reaches.
    within_two_sigma: the share of voxels whose truth is within two deviations of the mean.
    """
    field = "initial_density" if run.has_initial_conditions else "density"
    truth, uniform = run.read(f"truth/{field}"), run.read("survey/uniform_counts")
    mean, std, observed = run.mean(field), run.std(field), uniform > 0
    return {
        "posterior": correlation(truth[observed], mean[observed]),
        "smoothed_counts": best_smoothed_correlation(truth, run.read("survey/counts"), uniform),
        "within_two_sigma": float((abs(truth - mean) < 2 * std)[observed].mean()),
    }


def correlation(first: Array, second: Array) -> float:
    """Pearson's r between two arrays of equal size, or 0 if either is constant."""
    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])


def best_smoothed_correlation(truth: Array, counts: Array, uniform_counts: Array) -> float:
    """The highest correlation with `truth`, in observed voxels, that smoothed counts reach.

    The estimate is (smoothed counts + c) / (smoothed uniform counts + c), or its logarithm. The
    Gaussian's width and the shrinkage c are both chosen with knowledge of the truth.
    """
    region, best = uniform_counts > 0, -1.0
    truth = truth[region]
    for width in _SMOOTHING_VOXELS:
        seen, expected = (
            gaussian_filter(x.astype(np.float32), width, mode="wrap")[region]
            for x in (counts, uniform_counts)
        )
        for prior in _PRIOR_COUNTS:
            ratio = (seen + prior) / (expected + prior)
            best = max(best, *(correlation(truth, x) for x in (ratio, np.log(ratio))))
    return best


@dataclass(frozen=True)
class Agreement:
    """Pearson's `correlation` between two mean densities, after each Gaussian `smoothing`
    [Mpc/h]."""

    smoothing: Array
    correlation: Array


def agreement(first: Run, second: Run) -> Agreement:
    """The correlation between two runs' mean densities, for smoothings from 0 to 8 voxels.

    It is taken in the voxels of the coarser grid that both runs observe. Their boxes may differ.
    """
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
