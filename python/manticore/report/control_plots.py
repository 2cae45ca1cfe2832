"""The report's plots of resimulations against their controls."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from manticore.arrays import Array
from manticore.report.drawing import GREY, band
from manticore.resimulation.statistics import AgainstControls, Counts

_MASS = "M200c [M☉/h]"


def mass_function(result: AgainstControls, box: float) -> Figure:
    figure = Figure(figsize=(15, 4.2), layout="constrained")
    whole, ratio = figure.subplots(1, 2)
    masses, per_dex = _geometric_middles(result.edges), np.diff(np.log10(result.edges)) * box**3
    _both(whole, masses, result.in_box, per_dex, "control boxes")
    whole.plot(masses, result.tinker / per_dex, ":", color="black", label="Tinker et al. (2008)")
    whole.set(title="dn/dlog₁₀M [(h/Mpc)³]", yscale="log", ylim=(0.3 / per_dex[0], None))
    whole.legend()
    _both(ratio, masses, result.in_box, result.tinker, "control boxes")
    _as_ratio(ratio, "Over Tinker's fit")
    return figure


def local_mass_function(result: AgainstControls, h: float) -> Figure:
    figure, masses = (
        Figure(figsize=(15, 4.2), layout="constrained"),
        _geometric_middles(result.edges),
    )
    widest, *panels = figure.subplots(1, 1 + len(result.in_spheres))
    radius = max(result.in_spheres)
    _both(widest, masses, result.in_spheres[radius], 1.0, "random spheres")
    widest.set(title=f"Haloes within {radius / h:.0f} Mpc", yscale="symlog", ylim=(0, None))
    widest.legend()
    for axes, (radius, counts) in zip(panels, result.in_spheres.items(), strict=True):
        mean = counts.controls.mean(axis=0)
        _both(axes, masses, counts, np.where(mean > 0, mean, np.nan), "random spheres")
        _as_ratio(axes, f"{radius / h:.0f} Mpc: over the random mean")
    return figure


def massive_clusters(counts: Counts) -> Figure:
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


def _both(axes: Axes, masses: Array, counts: Counts, unit: Array | float, label: str) -> None:
    band(axes, masses, counts.controls / unit, GREY, label)
    band(axes, masses, counts.posterior / unit, "C0", "posterior")
    axes.set(xlim=(masses[0] / 1.2, masses[-1] * 1.2), xscale="log", xlabel=_MASS)


def _as_ratio(axes: Axes, title: str) -> None:
    axes.axhline(1, color="0.4", lw=0.8)
    axes.set(title=title, ylim=(0, 2.5))
