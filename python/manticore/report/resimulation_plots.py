"""The report's plots of resimulations: their haloes against the controls', and their clusters.

As in McAlpine et al. (2025), the clusters' masses and distances are shown in units that have no h.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from manticore.analysis.clusters.counterparts import SIGMAS
from manticore.analysis.ensemble import local_volume
from manticore.arrays import Array
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.report.drawing import GREY, band, error_bars
from manticore.report.twin import Twin
from manticore.resimulation.statistics import AgainstControls, HaloCounts, cluster_images

_MASS = "M200c [M☉/h]"

MOST_SHOWN = 28
IMAGE_WIDTH, IMAGE_DEPTH = 75.0, 25.0  # Mpc
_COLUMNS, _MOST_LABELS = 7, 12
_COMA_ELSEWHERE = {"local distance ladder": 98.0, "Planck and DESI": 112.0}  # Mpc
_MARKERS = "<sD^vP*X>"


def mass_function(result: AgainstControls, box: float) -> Figure:
    """Plots the halo mass function of whole boxes of side `box` [Mpc/h], beside Tinker's fit."""
    figure = Figure(figsize=(15, 4.2), layout="constrained")
    whole, ratio = figure.subplots(1, 2)
    masses, per_dex = _geometric_middles(result.edges), np.diff(np.log10(result.edges)) * box**3
    _draw_counts(whole, masses, result.in_box, per_dex, "control boxes")
    whole.plot(masses, result.tinker / per_dex, ":", color="black", label="Tinker et al. (2008)")
    whole.set(title="dn/dlog₁₀M [(h/Mpc)³]", yscale="log", ylim=(0.3 / per_dex[0], None))
    whole.legend()
    _draw_counts(ratio, masses, result.in_box, result.tinker, "control boxes")
    _as_ratio(ratio, "Over Tinker's fit")
    return figure


def local_mass_function(result: AgainstControls, h: float) -> Figure:
    """Plots the haloes around the observer by mass, beside those in the controls' random
    spheres."""
    figure, masses = (
        Figure(figsize=(15, 4.2), layout="constrained"),
        _geometric_middles(result.edges),
    )
    widest, *panels = figure.subplots(1, 1 + len(result.in_spheres))
    radius = max(result.in_spheres)
    _draw_counts(widest, masses, result.in_spheres[radius], 1.0, "random spheres")
    widest.set(title=f"Haloes within {radius / h:.0f} Mpc", yscale="symlog", ylim=(0, None))
    widest.legend()
    for axes, (radius, counts) in zip(panels, result.in_spheres.items(), strict=True):
        mean = counts.controls.mean(axis=0)
        _draw_counts(axes, masses, counts, np.where(mean > 0, mean, np.nan), "random spheres")
        _as_ratio(axes, f"{radius / h:.0f} Mpc: over the random mean")
    return figure


def massive_clusters(counts: HaloCounts) -> Figure:
    """Plots how often the widest sphere holds each number of haloes above 10¹⁵ M☉/h."""
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="clusters above 10¹⁵ M☉/h", ylabel="share")
    numbers = np.arange(max(counts.posterior.max(), counts.controls.max(), 3) + 1)
    styles = ((counts.posterior, "C0", "posterior"), (counts.controls, GREY, "random spheres"))
    for shift, (values, colour, label) in zip((-0.2, 0.2), styles, strict=True):
        axes.bar(numbers + shift, (values == numbers).mean(axis=0), 0.4, color=colour, label=label)
    axes.set_xticks(numbers)
    axes.legend()
    return figure


def _geometric_middles(edges: Array) -> Array:
    return np.asarray(np.sqrt(edges[:-1] * edges[1:]))


def _draw_counts(
    axes: Axes, masses: Array, counts: HaloCounts, unit: Array | float, label: str
) -> None:
    band(axes, masses, counts.controls / unit, GREY, label)
    band(axes, masses, counts.posterior / unit, "C0", "posterior")
    axes.set(xlim=(masses[0] / 1.2, masses[-1] * 1.2), xscale="log", xlabel=_MASS)


def _as_ratio(axes: Axes, title: str) -> None:
    axes.axhline(1, color="0.4", lw=0.8)
    axes.set(title=title, ylim=(0, 2.5))


def detections(twin: Twin) -> Figure:
    """Plots each cluster's rate of detection from 2σ to 5σ, and its halo's offset on the sky."""
    found, figure = twin.found, Figure(figsize=(15, 5), layout="constrained")
    rates, offsets = figure.subplots(1, 2)
    x = _by_cluster(twin, rates, offsets)
    pairs = zip(SIGMAS, found.detection_rates()[x].T, found.chance_rates(), strict=True)
    for index, (sigma, shares, chance) in enumerate(pairs):
        rates.bar(x + 0.2 * index - 0.3, shares, 0.2, color=f"C{index}", label=f"{sigma}σ")
        rates.axhline(chance, color=f"C{index}", ls=":", lw=1)
    rates.set(title="Detection rate", ylim=(0, 1.13))
    rates.legend(ncols=len(SIGMAS), loc="upper center")

    distances = np.linalg.norm(found.clusters.position[x], axis=1)
    voxel = np.degrees(np.arctan(twin.suite.run.grid.spacing / distances))
    offsets.bar(x, voxel, color="0.88", label="one voxel of the run")
    error_bars(offsets, x, found.percentiles("offset")[x].T, label="posterior")
    offsets.set(title="Offset on the sky [°]")
    offsets.legend()
    return figure


def hubble_diagram(twin: Twin) -> Figure:
    """Plots the cz of each cluster's detections against their distance, with the Hubble flow and
    the observed cz."""
    found, cosmology = twin.found, twin.suite.run.cosmology
    figure = Figure(layout="constrained")
    for index, axes in enumerate(_panels(figure, _names(twin))):
        kept, listed = found.detected[:, index], np.linalg.norm(found.clusters.position[index])
        axes.plot(found.distance[kept, index] / twin.h, found.cz[kept, index], "o", ms=4)
        span = np.maximum(listed + np.array([-10, 10]), 0)
        axes.plot(span / twin.h, SPEED_OF_LIGHT * cosmology.redshift(span), color="0.3", lw=0.8)
        if np.isfinite(observed := found.clusters.cz[index]):
            axes.axhline(observed, color="C1", ls="--")
    figure.supxlabel("comoving distance [Mpc]")
    figure.supylabel("cz [km/s]")
    return figure


def masses(twin: Twin) -> Figure:
    """Plots each cluster's M200c [M☉], beside those from other runs and from observations."""
    figure = Figure(figsize=(15, 5.5), layout="constrained")
    axes = figure.add_subplot(yscale="log", ylabel="M200c [M☉]")
    axes.update_datalim([(0, 2e14), (0, 2e15)])  # there may be no detection to set the scale
    names = twin.found.clusters.names[: len(_by_cluster(twin, axes))]
    estimates = [x for x in twin.found.clusters.masses if x.cluster in names]
    runs, methods = {"this run": twin, **twin.others}, dict.fromkeys(x.method for x in estimates)
    shifts = np.linspace(-0.4, 0.4, len(runs) + len(methods) + 2)[1:]
    for number, (label, each) in enumerate(runs.items()):
        found = each.found
        rows = [row for row, name in enumerate(found.clusters.names) if name in names]
        at = np.array([names.index(found.clusters.names[row]) for row in rows]) + shifts[number]
        values = np.where(found.detected, found.m200c, np.nan)[:, rows] / each.h
        axes.plot(np.broadcast_to(at, values.shape), values, "_", color=f"C{number}", alpha=0.4)
        bounds = found.percentiles("m200c")[rows] / each.h
        error_bars(axes, at, bounds.T, lw=3, color=f"C{number}", label=_literal(label))
    for number, method in enumerate(methods, start=len(runs)):
        own = [x for x in estimates if x.method == method]
        at = np.array([names.index(x.cluster) for x in own]) + shifts[number]
        bounds = np.array([x.bounds for x in own]) / twin.h
        style = {"fmt": _MARKERS[number % len(_MARKERS)], "color": f"C{number}", "mfc": "none"}
        error_bars(
            axes, at, bounds.T, lw=1, label=_literal(method) * (number < _MOST_LABELS), **style
        )
    axes.legend(ncols=4)
    return figure


def images(twin: Twin) -> tuple[Figure, Figure | None]:
    """Two figures of the density: each cluster's stack, and the single images of one cluster.

    That one is Coma, or else the cluster found most often. With no detection, the second is None.
    """
    shrink = min(twin.h, 0.65 * twin.suite.run.grid.box / IMAGE_WIDTH)
    width, depth, names = IMAGE_WIDTH * shrink, IMAGE_DEPTH * shrink, _names(twin)

    def draw(axes: Axes, image: Array) -> None:
        half = width / twin.h / 2
        style: dict[str, Any] = {"cmap": "magma", "norm": LogNorm(0.3, 300), "origin": "lower"}
        axes.imshow(np.maximum(image.T, 0.3), extent=(-half, half, -half, half), **style)
        axes.invert_xaxis()

    stacks, singles = Figure(layout="constrained"), None
    coma = twin.coma_index()
    chosen = twin.found.detected[:, :MOST_SHOWN].sum(axis=0).argmax()
    chosen = coma if coma is not None and coma < MOST_SHOWN else chosen
    for index, axes in enumerate(_panels(stacks, names)):
        each = cluster_images(twin.suite, twin.found, index, width, depth)
        if not len(each):
            axes.set_axis_off()
            continue
        draw(axes, each.mean(axis=0))
        if index == chosen:
            singles = Figure(layout="constrained")
            singles.suptitle(names[index])
            for panel, image in zip(
                _panels(singles, [""] * min(len(each), 14)), each, strict=False
            ):
                draw(panel, image)
    return stacks, singles


def coma_distance(twin: Twin, index: int) -> Figure:
    """Plots the distances [Mpc] of Coma, which is cluster `index`, beside two from other
    methods."""
    figure, found = Figure(figsize=(9, 2.6), layout="constrained"), twin.found
    axes = figure.add_subplot(xlabel="distance to Coma [Mpc]", yticks=[])
    low, _, high = found.percentiles("distance")[index] / twin.h
    axes.axvspan(low, high, alpha=0.3, lw=0)
    distances = found.distance[found.detected[:, index], index] / twin.h
    axes.plot(distances, np.zeros_like(distances), "o", label="samples")
    for number, (label, distance) in enumerate(_COMA_ELSEWHERE.items(), start=1):
        axes.axvline(distance, color=f"C{number}", ls="--", label=label)
    figure.legend(loc="outside right center")
    return figure


def radial_density_of_runs(twin: Twin) -> Figure:
    """Plots 1 + δ in spheres around the observer against radius [Mpc], for each run compared."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="distance [Mpc]", ylabel="1 + δ in spheres")
    for number, (label, each) in enumerate({"this run": twin, **twin.others}.items()):
        if len(each.suite.run.saved()) > 1:
            volume = local_volume(each.suite.run, 32)
            radii = volume.edges[1:] / each.h
            band(axes, radii, volume.sphere_density, f"C{number}", _literal(label))
    axes.axhline(1, color="0.4", lw=0.8, label="cosmic mean")
    axes.legend()
    return figure


def _literal(text: str) -> str:
    """A label that Matplotlib shows as it is. It would take $…$ for a formula, and drop a label
    that starts with _."""
    return " " + text[:40].replace("$", r"\$")


def _names(twin: Twin) -> list[str]:
    return [_literal(name) for name in twin.found.clusters.names[:MOST_SHOWN]]


def _by_cluster(twin: Twin, *panels: Axes) -> Array:
    x = np.arange(len(_names(twin)))
    for axes in panels:
        axes.set_xticks(x, _names(twin), rotation=40, ha="right", size=9)
    return x


def _panels(figure: Figure, titles: Sequence[str]) -> Iterator[Axes]:
    columns = min(len(titles), _COLUMNS)
    rows = -(-len(titles) // columns)
    figure.set_size_inches(0.6 + 2.2 * columns, 0.5 + 2.3 * rows)
    for index, title in enumerate(titles):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.set_title(title, size=10)
        axes.tick_params(labelsize=8)
        yield axes
