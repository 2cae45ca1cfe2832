"""The checks of BORG on Quaia: its figures 10, 11, 13, 14 and 17 to 21."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from manticore.analysis.agreement import Agreement
from manticore.analysis.statistics.homogeneity import Homogeneity
from manticore.analysis.statistics.spectra import ANGLES
from manticore.arrays import Array
from manticore.lensing import CrossCorrelation
from manticore.report.drawing import (
    GREY,
    ONE_SIGMA_PERCENTILES,
    band,
    by_wavenumber,
    error_bars,
    with_styles,
)
from manticore.runs import Run
from manticore.runs.convergence import MAX_RHAT
from manticore.sampling.diagnostics import MIN_DRAWS, autocorrelation, split_rhat

_MOST_PARTS, _MOST_LAGS, _MOST_MODES = 9, 50, 16


def octants(posterior: Homogeneity, random: Homogeneity | None) -> Figure:
    """Plots the power in each eighth of the box over their mean, and the reduced bispectra."""
    figure = Figure(figsize=(15, 7.5), layout="constrained")
    panels, k = figure.subplots(2, 2), posterior.octant_k
    for axes, name in zip(panels[0], ("initial", "velocity"), strict=True):
        if random:
            band(axes, k, _over_their_mean(random, name).reshape(-1, len(k)), GREY, "random boxes")
        axes.plot(k, _over_their_mean(posterior, name).mean(axis=0).T, lw=1)
        field = "initial density" if name == "initial" else name
        by_wavenumber(axes, f"Power of the {field} in each octant, over their mean")
    for index, (axes, name) in enumerate(zip(panels[1], ("initial", "final"), strict=True)):
        for boxes, colour, label in with_styles(posterior, random):
            band(axes, ANGLES, boxes.reduced[:, index], colour, label)
        axes.set(title=f"Reduced bispectrum of the {name} density", xlabel="angle [°]")
    for axes in panels[:, 0] if random else panels[1:, 0]:
        axes.legend()
    return figure


def _over_their_mean(boxes: Homogeneity, field: str) -> Array:
    power = getattr(boxes, f"{field}_octants")
    return np.asarray(power / power.mean(axis=1, keepdims=True))


def velocities(
    posterior: Homogeneity, random: Homogeneity | None, redshifts: Sequence[float]
) -> Figure:
    """Plots the radial velocity's P(k), the ratios of the components' power, and the radial
    velocity's C_ℓ on the spheres at `redshifts`."""
    figure = Figure(figsize=(15, 7.5), layout="constrained")
    top, bottom = figure.subfigures(2, squeeze=False)[:, 0]
    (radial, *ratios), shells = top.subplots(1, 4), bottom.subplots(1, len(redshifts))
    for boxes, colour, label in with_styles(posterior, random):
        band(radial, boxes.k, boxes.velocity[:, 3], colour, label)
        for axes, (i, j) in zip(ratios, combinations(range(3), 2), strict=True):
            band(axes, boxes.k, boxes.velocity[:, i] / boxes.velocity[:, j], colour)
            by_wavenumber(axes, f"Power of v{'xyz'[i]} over v{'xyz'[j]}")
        for index, (axes, z) in enumerate(zip(shells, redshifts, strict=True)):
            band(axes, np.arange(1, boxes.angular.shape[-1]), boxes.angular[:, index, 1:], colour)
            axes.set(
                title=f"Radial velocity at z = {z:.2g}: C_ℓ [(km/s)²]", xlabel="ℓ", yscale="log"
            )
    by_wavenumber(radial, "Radial P(k) [(km/s)² (Mpc/h)³]", "log")
    radial.legend()
    return figure


def mixing(run: Run, draws: Mapping[str, Array]) -> Figure:
    """Plots a galaxy parameter's R-hat as the chains are cut into more parts, and the
    autocorrelation of the noise's power in shells of k."""
    figure = Figure(figsize=(15, 4.2), layout="constrained")
    rhat, modes = figure.subplots(1, 2)
    name, length = run.parameters[:2][-1].name, draws["noise_power"].shape[1]
    parts = range(2, min(_MOST_PARTS, 2 * length // MIN_DRAWS) + 1)
    moving = draws[name][..., np.ptp(draws[name], axis=(0, 1)) > 0]
    rhat.plot(parts, [split_rhat(moving, count) for count in parts], "o-", ms=3, lw=0.8)
    rhat.axhline(MAX_RHAT, color="0.4", ls=":")
    whose = "" if run.is_pooled else " in each sub-catalogue"
    rhat.set(title=f"R-hat of {name}{whose}", xlabel="parts of each chain")

    k = run.read("shells/k")
    shown = np.unique(np.geomspace(1, len(k), _MOST_MODES).astype(int)) - 1
    with np.errstate(all="ignore"):
        series = autocorrelation(draws["noise_power"][..., shown])[: min(length // 2, _MOST_LAGS)]
    curves = [np.transpose([np.arange(len(column)), column]) for column in series.T]
    lines = modes.add_collection(LineCollection(curves, array=k[shown], norm="log", lw=1))
    modes.autoscale()
    modes.axhline(0, color="0.4", lw=0.8)
    modes.set(title="Autocorrelation of the power in shells", xlabel="lag in iterations")
    figure.colorbar(lines, ax=modes, label="k [h/Mpc]")
    return figure


def bias_by_redshift(run: Run, draws: Mapping[str, Array]) -> Figure:
    """Plots the first bias parameter against redshift, for sub-catalogues that are
    distance bins."""
    figure, name = Figure(figsize=(10, 4.2), layout="constrained"), run.parameters[1].name
    near, far = run.cosmology.redshift([entry["distances"] for entry in run.subcatalogues]).T
    bounds = np.percentile(draws[name], ONE_SIGMA_PERCENTILES, axis=(0, 1))
    axes = figure.add_subplot(xlabel="redshift", ylabel=name)
    error_bars(axes, (near + far) / 2, bounds, xerr=(far - near) / 2)
    return figure


def agreements(found: Mapping[str, Agreement]) -> Figure:
    """Plots the correlation with each other run's mean density against the smoothing [Mpc/h]."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel="Gaussian smoothing [Mpc/h]", ylabel="Pearson's r")
    lines = [axes.plot(each.smoothing, each.correlation, "o-")[0] for each in found.values()]
    for label in axes.legend(lines, list(found)).get_texts():
        label.set_parse_math(False)
    return figure


def lensing(found: CrossCorrelation) -> Figure:
    """Plots the cross-spectrum with the CMB's convergence, and its cumulative signal-to-noise."""
    figure = Figure(figsize=(15, 4.6), layout="constrained")
    spectrum, cumulative = figure.subplots(1, 2)
    edges, null = np.array(found.edges), np.array(found.null_scatter)
    centres = (edges[:-1] + edges[1:] - 1) / 2
    spectrum.bar(centres, 2 * null, np.diff(edges), -null, color="0.88", label="rotations, 68%")
    spectrum.errorbar(centres, found.spectrum, found.scatter, fmt="o", label="samples, 68%")
    spectrum.plot(centres, found.template, ":", color="black", label="expected of the true field")
    expected = np.multiply(found.template, found.shared)
    spectrum.plot(centres, expected, color="C1", label="expected of the posterior")
    spectrum.use_sticky_edges = False
    spectrum.set(title="Cross-spectrum with the CMB's convergence", xlabel="ℓ")
    spectrum.legend()
    cumulative.plot(edges[1:] - 1, found.signal_to_noise, "o-")
    cumulative.set(title="Cumulative signal-to-noise", xlabel="highest ℓ", ylim=(0, None))
    return figure
