"""Pictures of a slice through a run, with galaxies, a catalogue and named structures on top."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from manticore.analysis.cosmography import Slice
from manticore.analysis.landmarks import landmarks
from manticore.analysis.web import probabilities as web
from manticore.analysis.web.tidal import CLASSES
from manticore.arrays import Array
from manticore.errors import require, require_choice
from manticore.grid import Grid
from manticore.runs import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_DOTS = 20_000
_NAMED_THICKNESS = 24.0  # Mpc/h: structures are extended, so a thinner slab still names them
_LABEL = {"boxstyle": "round,pad=0.12", "facecolor": "white", "alpha": 0.75, "linewidth": 0}
_TITLES = {
    "density": "Mean density, 1 + δ",
    "initial_density": "Mean initial density",
    web.VOID: "P(void)",
    **{key: f"P(tidal {name})" for key, name in zip(web.TIDAL, CLASSES, strict=True)},
}


def plot_slice(
    run: Run,
    field: str = "density",
    *,
    values: Array | None = None,
    galaxies: bool = True,
    catalogue: Array | None = None,
    structures: bool | Mapping[str, Array] = True,
    dot_thickness: float | None = None,
    axes: Axes | None = None,
    **geometry: Any,
) -> Figure:
    """Draws a slice through a run on `axes`, or on a new figure, and returns the figure.

    `field` is "density" or "initial_density" for the posterior mean, or one of the probabilities of
    `Web`, such as "void_probability". `galaxies` is whether to draw the survey's own.

    values: a field of that kind, to draw in place of the run's mean.
    catalogue: ICRS positions [Mpc/h] with shape (objects, 3), as from `read_positions`.
    structures: whether to name those of the local Universe; or your own names and positions.
    dot_thickness: of the slab for galaxies and catalogue; by default the slice's, or one voxel.
    geometry: the arguments of `Slice`. `half_width` defaults to the survey's reach.
    """
    from matplotlib.figure import Figure

    require_choice("field", field, _TITLES)
    geometry.setdefault("half_width", survey_reach(run))
    slab = Slice(**geometry)
    if values is None:
        if field == web.VOID:
            run.require_initial_conditions("Finding voids")
        values = run.mean(field) if field.endswith("density") else web.Web().maps(run)[field]
    axes = axes or Figure(figsize=(7.5, 8.2), layout="constrained").add_subplot()
    if field == "density":
        draw_density(axes, values, run.grid, slab, _TITLES[field])
    else:
        limit = 3 * float(values.std())
        signed = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
        colours = signed if field == "initial_density" else {"cmap": "Blues", "vmin": 0, "vmax": 1}
        draw_field(axes, values, run.grid, slab, _TITLES[field], **colours)

    thickness = max(dot_thickness or 0, run.grid.spacing)
    if galaxies:
        colour = "black" if field.endswith("density") else "darkorange"
        draw_dots(axes, run.read("survey/positions"), slab, thickness, colour)
    if catalogue is not None:
        is_list = np.ndim(catalogue) == 2 and np.shape(catalogue)[1] == 3
        require(is_list, "The catalogue must have shape (objects, 3).")
        draw_dots(axes, np.asarray(catalogue), slab, thickness, "magenta", size=7)
    if slab.normal == "z":
        _draw_longitudes(axes, slab)
    if structures:
        _draw_names(axes, landmarks() if structures is True else structures, slab)
    figure = axes.get_figure()
    assert isinstance(figure, Figure)
    return figure


def survey_reach(run: Run) -> float:
    """A half-width [Mpc/h] for pictures: two voxels beyond 98% of the galaxies, within the box."""
    distances = np.linalg.norm(run.read("survey/positions"), axis=1)
    return float(min(np.quantile(distances, 0.98) + 2 * run.grid.spacing, run.grid.reach))


def draw_field(
    axes: Any, field: Array, grid: Grid, slab: Slice, title: str, **colours: Any
) -> None:
    """Draws the mean of `field` through `slab`, with a colour bar. `colours` go to `imshow`."""
    half, (first, second, _) = slab.half_width, slab.labels
    image = slab.image(field, grid).T
    shown = axes.imshow(image, origin="lower", extent=(-half, half, -half, half), **colours)
    axes.set(title=title, xlabel=f"{first} [Mpc/h]", ylabel=f"{second} [Mpc/h]", autoscale_on=False)
    axes.figure.colorbar(shown, ax=axes, location="bottom", shrink=0.8, pad=0.02, aspect=30)


def draw_density(axes: Axes, contrast: Array, grid: Grid, slab: Slice, title: str) -> None:
    """Draws 1 + δ through `slab` on a logarithmic scale, from a density `contrast`."""
    draw_field(axes, np.maximum(1 + contrast, 0.01), grid, slab, title, **density_colours())


def density_colours() -> dict[str, Any]:
    """The colour map, and the logarithmic scale from 0.1 to 10, for every picture of 1 + δ."""
    from matplotlib.colors import LogNorm

    return {"cmap": "RdYlBu_r", "norm": LogNorm(0.1, 10)}


def draw_dots(
    axes: Axes, positions: Array, slab: Slice, thickness: float, colour: str, size: float = 1.2
) -> None:
    """Draws the ICRS `positions` [Mpc/h] that lie in `slab`, taken as at least
    `thickness` thick."""
    x, y = thinned(slab.project(positions, thickness)[1]).T
    axes.scatter(x, y, s=size, c=colour, lw=0, alpha=0.7)


def thinned(points: Array) -> Array:
    """Evenly spaced rows of `points`, at most 20,000 of them, so that a picture stays legible."""
    return points[:: 1 + len(points) // _MAX_DOTS]


def _draw_longitudes(axes: Axes, slab: Slice) -> None:
    for degrees in range(0, 360, 30):
        x, y = slab.half_width * np.array(
            [np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]
        )
        axes.plot([0, x], [0, y], color="0.3", lw=0.3)
        axes.text(0.94 * x, 0.94 * y, f"{degrees}°", size=7, ha="center", va="center", bbox=_LABEL)


def _draw_names(axes: Axes, structures: Mapping[str, Array], slab: Slice) -> None:
    """Marks and names the structures in the slab. A name that would cover another is left out."""
    inside, points = slab.project(np.array(list(structures.values())), _NAMED_THICKNESS)
    taken = np.empty((0, 2))
    for name, point in zip(np.array(list(structures))[inside], points, strict=True):
        if (abs(taken - point) < slab.half_width * np.array([0.3, 0.05])).all(axis=1).any():
            continue
        taken, (x, y) = np.vstack([taken, point]), point
        axes.plot(x, y, "o", markersize=9, markerfacecolor="none", markeredgecolor="black")
        style: dict[str, Any] = {"size": 8, "ha": "center", "bbox": _LABEL, "parse_math": False}
        axes.annotate(name, (x, y), (0, 8), textcoords="offset points", **style)
