"""The report's cosmography: planes of the three frames, voids, and redshift space."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from manticore.analysis import ensemble
from manticore.analysis.cosmography import Slice
from manticore.analysis.web import probabilities as web
from manticore.arrays import Array
from manticore.errors import InputError
from manticore.forward import Linear
from manticore.report import effort, slices
from manticore.runs import Run

_DOT_THICKNESS = 20.0  # Mpc/h
_LOCAL_WIDTH = 100.0  # Mpc/h: the Galactic plane is known only nearby


def atlas(
    run: Run, catalogue: Array | None, thickness: float, boxes: int | None
) -> tuple[dict[str, Figure], dict[str, Any]]:
    """The figures of the report's cosmography by name, and the facts for its text.

    catalogue: ICRS positions [Mpc/h] to draw on the slices, shape (objects, 3).
    thickness: that of the slices [Mpc/h].
    boxes: how many samples to simulate in redshift space. By default, `effort` decides.
    """
    reach, mean = slices.survey_reach(run), run.mean("density")
    shared: dict[str, Any] = {
        "catalogue": catalogue,
        "thickness": thickness,
        "dot_thickness": _DOT_THICKNESS,
        "structures": not run.has_truth,
    }

    def both_planes(field: str, values: Array) -> Figure:
        figure = Figure(figsize=(15, 8.4), layout="constrained")
        widths = {
            "supergalactic": reach,
            "galactic": min(reach, max(_LOCAL_WIDTH, 20 * run.grid.spacing)),
        }
        for axes, (frame, half) in zip(figure.subplots(1, 2), widths.items(), strict=True):
            slices.plot_slice(
                run, field, values=values, axes=axes, frame=frame, half_width=half, **shared
            )
        return figure

    figures = {"equatorial": _equatorial(run, thickness), "planes": both_planes("density", mean)}
    facts: dict[str, Any] = {
        "thickness": thickness,
        "dot_thickness": max(thickness, _DOT_THICKNESS, run.grid.spacing),
        "has_catalogue": catalogue is not None,
        "samples": len(run.saved(effort.web_samples(run.grid))),
        "missing": None,
    }
    try:
        maps = web.Web().maps(run, facts["samples"])
        facts["shares"] = {name: float(values.mean()) for name, values in maps.items()}
        figures["tidal"] = _tidal(run, maps, reach, thickness)
        if web.VOID in maps:
            figures["voids"] = both_planes(web.VOID, maps[web.VOID])
        if not run.settings["rsd"] and not isinstance((model := run.model()).gravity, Linear):
            samples = effort.random_boxes(model) if boxes is None else boxes
            if samples:
                figures["redshift_space"] = _redshift_space(run, samples, reach, thickness)
    except InputError as error:  # this machine or this version cannot run the model
        facts["missing"] = str(error)
    return figures, facts


def _equatorial(run: Run, thickness: float) -> Figure:
    """Figure 5 of Lavaux & Jasche (2016)."""
    names = ["initial_density", "density"] if run.has_initial_conditions else ["density"]
    figure = Figure(figsize=(15, 5.6 * (len(names) + 1)), layout="constrained")
    *rows, last = figure.subplots(len(names) + 1, 3)
    geometry: dict[str, Any] = {
        "frame": "equatorial",
        "half_width": run.grid.reach,
        "thickness": thickness,
    }
    for name, row in zip(names, rows, strict=True):
        options: dict[str, Any] = {"values": run.mean(name), "galaxies": False}
        options["structures"] = name == "density" and not run.has_truth
        for axes, normal in zip(row, "xyz", strict=True):
            slices.plot_slice(run, name, axes=axes, normal=normal, **options, **geometry)
    counts = run.read("survey/counts").astype(np.float32)
    norm = PowerNorm(0.5, 0, float(np.quantile(counts[counts > 0], 0.95)))
    for axes, normal in zip(last, "xyz", strict=True):
        slab = Slice(normal=normal, **geometry)
        slices.draw_field(axes, counts, run.grid, slab, "Galaxies", cmap="Greys", norm=norm)
    return figure


def _tidal(run: Run, maps: dict[str, Array], reach: float, thickness: float) -> Figure:
    figure = Figure(figsize=(15, 4.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(web.TIDAL)), web.TIDAL, strict=True):
        plain: dict[str, Any] = {"galaxies": False, "structures": False, "thickness": thickness}
        slices.plot_slice(run, name, values=maps[name], axes=axes, half_width=reach, **plain)
    return figure


def _redshift_space(run: Run, samples: int, reach: float, thickness: float) -> Figure:
    """Figure 6 of Lavaux & Jasche (2016)."""
    real, shifted = ensemble.redshift_space_means(run, samples)
    figure = Figure(figsize=(15, 5.8), layout="constrained")
    axes = figure.subplots(1, 3)
    slab = Slice(frame="equatorial", normal="y", half_width=reach, thickness=thickness)
    slices.draw_density(axes[0], real, run.grid, slab, "Mean 1 + δ in real space")
    slices.draw_density(axes[1], shifted, run.grid, slab, "In redshift space")
    colours = {"cmap": "RdBu_r", "vmin": -3, "vmax": 3}
    slices.draw_field(axes[2], shifted - real, run.grid, slab, "The difference", **colours)
    for panel in axes:
        panel.grid(color="0.3", ls="--", lw=0.4)
    return figure
