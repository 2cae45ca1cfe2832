"""The places where a run's data constrain its fields.

Samples also agree where a chain has not yet moved, so their agreement counts only where the survey
has galaxies to offer.
"""

import numpy as np
from scipy.ndimage import gaussian_filter

from manticore.analysis.cosmography import interpolate
from manticore.analysis.statistics import radial
from manticore.arrays import Array
from manticore.runs import Run

_REACH, _REACH_VOXELS = 10.0, 1.5  # Mpc/h; the larger counts
_LEAST_GALAXIES = 1.0
_LEAST_EXPLORED = 0.8


def constrained_at(run: Run, positions: Array) -> Array:
    """At ICRS positions [Mpc/h], with shape (places, 3).

    Besides `radial.is_constrained`, the survey must expect a galaxy near by. A place that it does
    not see, as behind the Milky Way, also needs chains that have explored the prior.
    """
    grid, mean, std = run.grid, run.mean("density"), run.std("density")
    expected = run.read("survey/uniform_counts").astype(np.float32)
    width = max(_REACH / grid.spacing, _REACH_VOXELS)
    near = gaussian_filter(expected, width, mode="wrap", truncate=3) * (2 * np.pi * width**2) ** 1.5
    found = radial.is_constrained(mean, std, grid, positions)
    found &= interpolate(near, grid, positions) >= _LEAST_GALAXIES
    if _explored(mean, std, near < _LEAST_GALAXIES) < _LEAST_EXPLORED:
        found &= interpolate(np.sign(expected), grid, positions) > 0.999
    return found


def constrained_radius(run: Run) -> float:
    """Where the signal-to-noise ratio falls to 1 [Mpc/h], or the survey ends if that is nearer."""
    radius = radial.constrained_radius(run.mean("density"), run.std("density"), run.grid)
    shells = radial.RadialShells(run.grid)
    seen = np.flatnonzero(shells.sums(run.read("survey/uniform_counts")))
    return min(radius, float(shells.edges[seen[-1] + 1])) if len(seen) else 0.0


def _explored(mean: Array, std: Array, unseen: Array) -> float:
    """The share of the density's variance in `unseen` voxels that lies between the samples. It is
    near 1 for chains that have mixed, and near 0 for one that has not moved."""
    between, shared = (float((x[unseen] ** 2).sum()) for x in (std, mean))
    return between / (between + shared) if between else 0.0
