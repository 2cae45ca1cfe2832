"""The ways of drawing a spread that the report's plots share."""

from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from manticore.arrays import Array

BAND_PERCENTILES = (10, 50, 90)
ONE_SIGMA_PERCENTILES = (16, 50, 84)
GREY = "0.55"
_Boxes = TypeVar("_Boxes")


def band(axes: Axes, x: Array, rows: Array, colour: str = "C0", label: str | None = None) -> None:
    """Draws the median of `rows`, shape (curves, x), in a band from the 10th to 90th percentile."""
    low, middle, high = np.percentile(rows, BAND_PERCENTILES, axis=0)
    axes.fill_between(x, low, high, color=colour, alpha=0.3, lw=0)
    axes.plot(x, middle, color=colour, label=label)


def error_bars(axes: Axes, x: Array, bounds: Array, fmt: str = "o", **style: Any) -> None:
    """Draws points with error bars. `bounds` has three rows: the low, middle and high values."""
    low, middle, high = bounds
    axes.errorbar(x, middle, [middle - low, high - middle], fmt=fmt, **style)


def by_wavenumber(axes: Axes, title: str, yscale: str = "linear") -> None:
    """Gives `axes` a title and a logarithmic axis of k [h/Mpc].

    The ticks are at 1, 2 and 5, since Matplotlib's own overlap on an axis of about a decade.
    """
    axes.set(title=title, xlabel="k [h/Mpc]", xscale="log", yscale=yscale)
    axes.set_xticks([], minor=True)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")


def with_styles(posterior: _Boxes, random: _Boxes | None) -> list[tuple[_Boxes, str, str]]:
    """The random boxes, if there are any, and then the posterior, each with its colour
    and label."""
    return [*([(random, GREY, "random boxes")] if random else []), (posterior, "C0", "posterior")]


def middles(edges: Array) -> Array:
    """The midpoint of each bin between `edges`."""
    return np.asarray((edges[:-1] + edges[1:]) / 2)
