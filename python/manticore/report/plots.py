"""The report's plots of the chains, the spectrum, the bias and the counts."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from manticore.analysis.radial import RadialShells
from manticore.ares.spectrum import LuminosityBias, SpectrumTrace
from manticore.arrays import Array
from manticore.posterior.priors.moments import NAMES as MOMENTS
from manticore.report.drawing import ONE_SIGMA_PERCENTILES, by_wavenumber, error_bars, middles
from manticore.runs import Run

_MAX_CURVES = 64

_MAX_LINES = 200


def traces(run: Run, trace: Mapping[str, Array]) -> Figure:
    """Plots the log-likelihood, the sampler's tuning and a few parameters against iteration.

    `trace` is `run.iterations()`. Each chain has a line, and the warm-up is shaded.
    """
    largest = int(np.argmax([entry["count"] for entry in run.subcatalogues]))
    panels = {"log-likelihood": trace["log_likelihood"]}
    if (trace["step_size"] > 0).any():  # an imported chain took no steps
        panels |= {"step size": trace["step_size"], "acceptance probability": trace["acceptance"]}
    panels["noise power in the first shell"] = trace["noise_power"][..., 0]
    column, whose = (0, "") if run.is_pooled else (largest, ", largest sub-catalogue")
    panels |= {p.name + whose: trace[p.name][..., column] for p in run.parameters[:2]}
    panels |= {parameter.name: trace[parameter.name] for parameter in run.primordial}

    figure, warmup = Figure(figsize=(15, 6), layout="constrained"), run.plan.warmup
    for index, (title, values) in enumerate(panels.items()):
        axes = figure.add_subplot(
            2, (len(panels) + 1) // 2, index + 1, title=title, xlabel="iteration"
        )
        axes.plot(values.T, lw=0.8)
        axes.set_yscale("log" if title == "step size" else "linear")
        axes.axvspan(0, min(warmup, values.shape[1]), color="0.92", zorder=0)
    settled = trace["log_likelihood"][:, trace["log_likelihood"].shape[1] // 4 :]
    margin = 0.3 * np.ptp(settled) + 1
    figure.axes[0].set_ylim(settled.min() - margin, settled.max() + margin)
    return figure


def bias_curves(run: Run) -> Figure:
    """Plots each sub-catalogue's bias law against the density, with its 68% interval."""
    x = np.log10(run.read("bias_curve_densities"))
    curves = np.percentile(list(run.samples("bias_curves")), ONE_SIGMA_PERCENTILES, axis=0)
    low, middle, high = np.log10(np.maximum(curves, 1e-9))
    shown = run.subcatalogues[:_MAX_CURVES]
    columns = min(len(shown), 6)
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(2.5 * max(columns, 2), 0.5 + 2.3 * rows), layout="constrained")
    for index, entry in enumerate(shown):
        # Logarithms on linear axes: log axes are several times slower to lay out.
        axes = figure.add_subplot(rows, columns, index + 1, xlim=(-1.3, 2), ylim=(-2.5, 2.5))
        axes.fill_between(x, low[index], high[index], alpha=0.35, lw=0)
        axes.plot(x, middle[index])
        axes.plot(x, x, ":", color="0.4")
        axes.set_title(entry["name"].replace(", ", "\n", 1), fontsize=8)
        axes.label_outer()
    figure.supxlabel("log₁₀ ρ")
    figure.supylabel("log₁₀ of the galaxy density over N̄")
    return figure


def noise_power(run: Run, draws: Mapping[str, Array]) -> Figure:
    """Plots the white noise's power in each shell of k, beside the scatter that the prior expects.

    `draws` has the entries of `run.iterations()` after the warm-up.
    """
    k, spread = run.read("shells/k"), np.sqrt(2 / run.read("shells/modes"))
    bounds = np.percentile(draws["noise_power"], ONE_SIGMA_PERCENTILES, axis=(0, 1))
    figure = Figure(figsize=(10, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="k [h/Mpc]", ylabel="power of the white noise")
    axes.fill_between(k, 1 - spread, 1 + spread, color="0.88", label="white noise, 68%")
    error_bars(axes, k, bounds, ms=3, label="posterior, 68%")
    axes.axhline(1, color="0.4", lw=0.8)
    axes.legend()
    return figure


def moment_scores(draws: Mapping[str, Array]) -> Figure:
    """Plots how many deviations each moment of the density lies from ΛCDM's, by sub-catalogue."""
    bounds = np.percentile(draws["moment_scores"], ONE_SIGMA_PERCENTILES, axis=(0, 1))
    figure = Figure(figsize=(15, 3.4), layout="constrained")
    for index, axes in enumerate(figure.subplots(1, len(MOMENTS), sharey=True)):
        error_bars(axes, 1 + np.arange(bounds.shape[-1]), bounds[:, index], ms=3)
        axes.axhspan(-1, 1, color="0.92", zorder=0)
        axes.set(title=MOMENTS[index], xlabel="sub-catalogue")
    figure.axes[0].set_ylabel("deviations from ΛCDM")
    return figure


def counts(run: Run) -> Figure:
    """Plots the observed and predicted numbers of galaxies, by distance and by sub-catalogue."""
    grid, uniform = run.grid, run.read("survey/uniform_counts")
    edges = np.arange(0, grid.radii()[uniform > 0].max() + 2 * grid.spacing, grid.spacing)
    shells = RadialShells(grid, edges, into_corners=True)
    observed = shells.sums(run.read("survey/counts"))
    figure = Figure(figsize=(15, 4.4), layout="constrained")
    by_radius, by_subcatalogue = figure.subplots(1, 2)
    by_radius.errorbar(
        middles(edges), observed, np.sqrt(observed), fmt="ko", ms=3, label="observed"
    )
    by_radius.stairs(shells.sums(run.mean("expected_counts")), edges, label="predicted")
    by_radius.stairs(shells.sums(uniform), edges, ls=":", label="uniform universe")
    by_radius.set(xlabel="distance in redshift space [Mpc/h]", ylabel="galaxies in each shell")
    by_radius.legend()

    totals = np.array([entry["count"] for entry in run.subcatalogues])
    bounds = (
        np.percentile(list(run.samples("expected_totals")), ONE_SIGMA_PERCENTILES, axis=0) / totals
    )
    numbers, poisson = 1 + np.arange(len(totals)), 1 / np.sqrt(totals)
    by_subcatalogue.bar(numbers, 2 * poisson, 1, 1 - poisson, color="0.88", label="Poisson error")
    error_bars(by_subcatalogue, numbers, bounds, ms=3, label="posterior, 68%")
    by_subcatalogue.use_sticky_edges = False
    by_subcatalogue.set(xlabel="sub-catalogue", ylabel="predicted / observed")
    by_subcatalogue.legend()
    return figure


def spectrum(trace: SpectrumTrace) -> Figure:
    """Plots the median and 95% interval of the sampled P(k), and its ratio to the cosmology's.

    This follows Lavaux & Jasche (2016), as do `burn_in` and `bias_against_luminosity`.
    """
    figure, bands = Figure(figsize=(15, 4.8), layout="constrained"), trace.percentiles()
    for axes, unit in zip(_power_and_ratio(figure, trace), (1, trace.cosmology), strict=True):
        axes.fill_between(trace.k, *bands[::2] / unit, color="0.8", label="95%")
        axes.plot(trace.k, bands[1] / unit, color="C3", label="median")
    figure.axes[0].legend()
    return figure


def burn_in(trace: SpectrumTrace) -> Figure:
    """Plots the first chain's P(k) as it goes, with a colour for each iteration."""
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
    """Plots each sub-catalogue's bias against its absolute magnitude, beside a scaled relation."""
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
