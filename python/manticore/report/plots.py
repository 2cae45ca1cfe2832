"""The report's line plots."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from manticore.analysis.radial import RadialShells
from manticore.arrays import Array
from manticore.posterior.moments import NAMES as MOMENTS
from manticore.report.drawing import ONE_SIGMA_PERCENTILES, error_bars, middles
from manticore.runs import Run

_MAX_CURVES = 64


def traces(run: Run, trace: Mapping[str, Array]) -> Figure:
    largest = int(np.argmax([entry["count"] for entry in run.subcatalogues]))
    panels = {"log-likelihood": trace["log_likelihood"]}
    if (trace["step_size"] > 0).any():  # an imported chain took no steps
        panels |= {"step size": trace["step_size"], "acceptance probability": trace["acceptance"]}
    panels["noise power in the first shell"] = trace["noise_power"][..., 0]
    for parameter in run.parameters[:2]:
        panels[f"{parameter.name}, largest sub-catalogue"] = trace[parameter.name][..., largest]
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
    figure.supylabel("log₁₀ B / ⟨B⟩")
    return figure


def noise_power(run: Run, draws: Mapping[str, Array]) -> Figure:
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
    bounds = np.percentile(draws["moment_scores"], ONE_SIGMA_PERCENTILES, axis=(0, 1))
    figure = Figure(figsize=(15, 3.4), layout="constrained")
    for index, axes in enumerate(figure.subplots(1, len(MOMENTS), sharey=True)):
        error_bars(axes, 1 + np.arange(bounds.shape[-1]), bounds[:, index], ms=3)
        axes.axhspan(-1, 1, color="0.92", zorder=0)
        axes.set(title=MOMENTS[index], xlabel="sub-catalogue")
    figure.axes[0].set_ylabel("deviations from ΛCDM")
    return figure


def counts(run: Run) -> Figure:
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
