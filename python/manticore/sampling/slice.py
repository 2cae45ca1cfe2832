"""Slice sampling (Neal 2003) of many independent blocks of parameters, side by side."""

from collections.abc import Callable

import numpy as np

from manticore.arrays import Array

LogDensity = Callable[[Array, Array], Array]
_MAX_SHRINKS = 200


def slice_sweep(
    log_density: LogDensity,
    values: Array,
    widths: Array,
    bounds: Array,
    rng: np.random.Generator,
) -> Array:
    """Updates each row of `values` in turn. Its columns are independent of one another.

    log_density(values, columns) gives one number for each of those columns. `widths` has the shape
    of `values`, and a width of 0 holds a value. `bounds` has a (low, high) pair for each row.
    """
    values, blocks = values.copy(), values.shape[1]
    current = log_density(values, np.arange(blocks))
    for row, (lowest, highest) in enumerate(bounds):
        level = current - rng.exponential(size=blocks)
        low = values[row] - widths[row] * rng.random(blocks)
        low, high = np.maximum(low, lowest), np.minimum(low + widths[row], highest)
        pending = np.flatnonzero(low < high)
        for _ in range(_MAX_SHRINKS):
            if not len(pending):
                break
            trial = values[:, pending]
            trial[row] = rng.uniform(low[pending], high[pending])
            density = log_density(trial, pending)
            inside, below = density >= level[pending], trial[row] < values[row, pending]
            low[pending[below]], high[pending[~below]] = trial[row, below], trial[row, ~below]
            values[row, pending[inside]], current[pending[inside]] = (
                trial[row, inside],
                density[inside],
            )
            pending = pending[~inside]
    return values


def adapt_widths(widths: Array, jumps: Array) -> Array:
    """Follows six times the mean jump, so that a window that is too narrow grows."""
    return np.asarray(0.8 * widths + 0.2 * 6 * np.abs(jumps))
