"""The report's plots of the local volume, and of the whole box against ΛCDM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from manticore.analysis.ensemble import Clustering, LocalVolume
from manticore.analysis.statistics import gaussianity
from manticore.analysis.statistics.spectra import ANGLES
from manticore.arrays import Array
from manticore.report.drawing import BAND_PERCENTILES, band, by_wavenumber, middles, with_styles
from manticore.survey.sky import angles, rotation_to


def radial_density(volume: LocalVolume) -> Figure:
    """Plots 1 + δ in shells and in spheres, and its signal-to-noise ratio, against distance."""
    figure, radii = Figure(figsize=(15, 4.2), layout="constrained"), middles(volume.edges)
    shells, spheres, ratio = figure.subplots(1, 3)
    band(shells, radii, volume.shell_density)
    band(spheres, volume.edges[1:], volume.sphere_density)
    ratio.plot(radii, volume.signal_to_noise)
    titles = "1 + δ in shells", "1 + δ in spheres", "Signal-to-noise of δ"
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.axhline(1, color="0.4", lw=0.8)
        _by_radius(axes, volume, title)
    return figure


def bulk_flow(volume: LocalVolume) -> Figure:
    """Plots the bulk flow against the sphere's radius: its speed beside that for random observers
    in linear theory, its Galactic components, and its direction."""
    from scipy.stats import maxwell

    figure, radii = Figure(figsize=(15, 4.2), layout="constrained"), volume.edges[1:]
    speed, components, direction = figure.subplots(1, 3)
    random = np.outer(maxwell.ppf(np.array(BAND_PERCENTILES) / 100), volume.random_bulk_flow)
    speed.fill_between(radii, random[0], random[2], color="0.9", label="random observers")
    band(speed, radii, np.linalg.norm(volume.bulk_flow, axis=1), label="posterior")
    galactic = np.einsum("ij,sjr->sri", rotation_to("galactic"), volume.bulk_flow)
    for axis, name in enumerate("xyz"):
        band(components, radii, galactic[..., axis], f"C{axis}", name)
    for values, name in zip(angles(galactic.mean(axis=0)), ("longitude", "latitude"), strict=True):
        direction.plot(radii, values, ".", label=name)
    titles = "Bulk flow [km/s]", "Its Galactic components [km/s]", "Its mean's direction [°]"
    for axes, title in zip(figure.axes, titles, strict=True):
        _by_radius(axes, volume, title)
        axes.legend()
    return figure


def white_noise(samples: Sequence[gaussianity.Gaussianity], size: int) -> Figure:
    """Plots the PDF and quantiles of the samples' noise, beside those of `size` unit
    normal values."""
    figure = Figure(figsize=(15, 4.2), layout="constrained")
    pdf, quantiles, residuals = figure.subplots(1, 3)
    x, normal = middles(gaussianity.EDGES), gaussianity.NORMAL_QUANTILES
    band(pdf, x, np.array([sample.pdf for sample in samples]), label="posterior")
    pdf.plot(x, gaussianity.normal_pdf(x), ":", color="black", label="unit normal")
    pdf.set(title="PDF of the white noise", yscale="log", ylim=(1e-6, 1))
    pdf.legend()
    found = np.array([sample.quantiles for sample in samples])
    band(quantiles, normal, found)
    quantiles.plot(normal, normal, ":", color="black")
    quantiles.set(title="Q–Q plot", xlabel="normal quantile")
    spread = ndtri(BAND_PERCENTILES[-1] / 100) * gaussianity.quantile_errors(size)
    residuals.fill_between(normal, -spread, spread, color="0.9", label="normal draws")
    band(residuals, normal, found - normal, label="posterior")
    residuals.set(title="Its residuals", xlabel="normal quantile")
    residuals.legend()
    return figure


def moment_rows(samples: Sequence[gaussianity.Gaussianity], size: int) -> list[tuple[Any, ...]]:
    """Each moment's name, its mean and scatter over samples, and the same for normal draws."""
    moments = np.array([sample.moments for sample in samples])
    expected = gaussianity.NORMAL_MOMENTS, gaussianity.moment_errors(size)
    return list(
        zip(gaussianity.MOMENTS, moments.mean(axis=0), moments.std(axis=0), *expected, strict=True)
    )


def clustering(posterior: Clustering, random: Clustering | None, linear_power: Array) -> Figure:
    """Plots the posterior's power spectrum and bispectrum, beside those of any random boxes.

    `linear_power` is the linear P(k) [(Mpc/h)³] at the posterior's wavenumbers.
    """
    figure = Figure(figsize=(15, 4.2), layout="constrained")
    power, ratio, bispectrum = figure.subplots(1, 3)
    unit = random.power.mean(axis=0) if random else linear_power
    for boxes, colour, label in with_styles(posterior, random):
        band(power, boxes.k, boxes.power, colour, label)
        band(ratio, boxes.k, boxes.power / unit, colour)
        band(bispectrum, ANGLES, boxes.bispectrum, colour)
    power.plot(posterior.k, linear_power, ":", color="black", label="linear")
    by_wavenumber(power, "P(k) [(Mpc/h)³]", "log")
    power.legend()
    over = "the random boxes' mean" if random else "the linear one"
    by_wavenumber(ratio, f"P(k) over {over}")
    title = "B [(Mpc/h)⁶] at k₁ = {:.2g} and k₂ = {:.2g} h/Mpc".format(*posterior.sides)
    bispectrum.set_title(title, loc="right")  # clear of the axis's power of ten
    bispectrum.set_xlabel("angle between them [°]")
    return figure


def _by_radius(axes: Axes, volume: LocalVolume, title: str) -> None:
    axes.set(title=title, xlabel="distance [Mpc/h]", xlim=(0, volume.edges[-1]))
    axes.axvline(volume.constrained_radius, color="0.4", ls="--", lw=0.8)
