"""The spectrum, its burn-in, and bias against luminosity: figures 2 to 4 of Lavaux & Jasche
(2016)."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from manticore.ares.spectrum import LuminosityBias, SpectrumTrace
from manticore.report.drawing import by_wavenumber, error_bars

_MAX_LINES = 200


def spectrum(trace: SpectrumTrace) -> Figure:
    figure, bands = Figure(figsize=(15, 4.8), layout="constrained"), trace.percentiles()
    for axes, unit in zip(_power_and_ratio(figure, trace), (1, trace.cosmology), strict=True):
        axes.fill_between(trace.k, *bands[::2] / unit, color="0.8", label="95%")
        axes.plot(trace.k, bands[1] / unit, color="C3", label="median")
    figure.axes[0].legend()
    return figure


def burn_in(trace: SpectrumTrace) -> Figure:
    """Of the first chain."""
    figure, power = Figure(figsize=(15, 4.8), layout="constrained"), trace.power[0]
    steps = np.flatnonzero(np.isfinite(power).all(axis=1))
    steps = steps[:: 1 + len(steps) // _MAX_LINES]
    for axes, unit in zip(_power_and_ratio(figure, trace), (1, trace.cosmology), strict=True):
        curves = [np.transpose([trace.k, power[step] / unit]) for step in steps]
        lines = axes.add_collection(LineCollection(curves, array=steps, cmap="viridis", lw=0.7))
        axes.autoscale()
    figure.colorbar(lines, ax=axes, label="iteration")
    return figure


def bias_against_luminosity(found: LuminosityBias) -> Figure:
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    axes = figure.add_subplot(xlabel="absolute magnitude, M − 5 log₁₀ h", ylabel="bias")
    magnitude = np.linspace(found.absolute.min(), found.absolute.max(), 100)
    axes.fill_between(magnitude, found.law(magnitude, -1), found.law(magnitude, 1), color="0.9")
    axes.plot(magnitude, found.law(magnitude), color="black", label="0.73 + 0.24 L/L*, scaled")
    for limits in np.unique(found.apparent, axis=0):
        own = (found.apparent == limits).all(axis=1)
        bright, faint = found.absolute[own].T
        middle, half_width = (bright + faint) / 2, (faint - bright) / 2
        label = "{:g} ≤ m < {:g}".format(*limits)
        error_bars(axes, middle, found.bias[:, own], xerr=half_width, ms=4, label=label)
    axes.invert_xaxis()
    axes.legend()
    return figure


def _power_and_ratio(figure: Figure, trace: SpectrumTrace) -> list[Axes]:
    titles = {"P(k) [(Mpc/h)³]": trace.cosmology, "Over the cosmology's": np.ones_like(trace.k)}
    for place, (title, expected) in enumerate(titles.items(), 121):
        axes = figure.add_subplot(place)
        by_wavenumber(axes, title, "log")
        axes.plot(trace.k, expected, "--", color="black", zorder=3, label="the cosmology's, linear")
    return list(figure.axes)
