"""The report's pictures of fields."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from manticore.analysis import cosmography
from manticore.arrays import Array
from manticore.report import slices
from manticore.runs import Run
from manticore.survey.sky import angles, rotation_to, unit_vectors


class FieldMaps:
    """Pictures of one run's fields, in the supergalactic plane and on the sky in Galactic axes."""

    def __init__(self, run: Run) -> None:
        self._run, self._grid = run, run.grid
        self._galaxies = run.read("survey/positions")
        self._distances = np.linalg.norm(self._galaxies, axis=1)
        self._slab = cosmography.Slice(half_width=slices.survey_reach(run))

    def density(self) -> Figure:
        """The density's mean, deviation and signal-to-noise ratio, with the galaxies on top."""
        mean, std = self._run.mean("density"), self._run.std("density")
        figure = Figure(figsize=(15, 5.8), layout="constrained")
        axes = figure.subplots(1, 3)
        self._draw_density(axes[0], mean, "Mean density, 1 + δ")
        self._draw(axes[1], std, "Standard deviation of δ", cmap="cividis", norm=LogNorm(0.1, 5))
        ratio = abs(mean) / np.maximum(std, 1e-12)
        self._draw(axes[2], ratio, "Signal-to-noise, |δ| / σ", cmap="Greens", vmin=0, vmax=6)
        for panel, colour in zip(axes, ("black", "white", "black"), strict=True):
            slices.draw_dots(panel, self._galaxies, self._slab, self._grid.spacing, colour)
        return figure

    def initial_density_and_velocity(self) -> Figure:
        """The mean initial density, one sample of it, and the mean radial velocity."""
        figure = Figure(figsize=(15, 5.8), layout="constrained")
        axes, run = figure.subplots(1, 3), self._run
        sample = next(run.samples("initial_density"))
        self._draw_signed(axes[0], run.mean("initial_density"), "Mean initial density", sample)
        self._draw_signed(axes[1], sample, "One sample of it", sample)
        radial = self._radial(run.mean("velocity"))
        self._draw_signed(axes[2], radial, "Mean radial velocity [km/s]", radial)
        return figure

    def truth(self) -> Figure:
        """A mock's true density, initial density and radial velocity, above the posterior means."""
        figure = Figure(figsize=(15, 11.2), layout="constrained")
        run = self._run
        initial = run.read("truth/initial_density")
        radial = self._radial(run.read("truth/velocity"))
        sources = {"True": lambda name: run.read(f"truth/{name}"), "Posterior mean": run.mean}
        for axes, (label, field) in zip(figure.subplots(2, 3), sources.items(), strict=True):
            self._draw_density(axes[0], field("density"), f"{label} density, 1 + δ")
            self._draw_signed(
                axes[1], field("initial_density"), f"{label} initial density", initial
            )
            velocity = self._radial(field("velocity"))
            self._draw_signed(axes[2], velocity, f"{label} radial velocity [km/s]", radial)
        return figure

    def sky_shell(self) -> Figure:
        """The mean density and radial velocity on the sky, in a shell two voxels thick.

        The shell lies at the 35th percentile of the galaxies' distances.
        """
        middle, grid = float(np.quantile(self._distances, 0.35)), self._grid
        inner, outer = max(middle - grid.spacing, 0), middle + grid.spacing
        directions = _sky_directions() @ rotation_to("galactic")
        density, velocity = (
            cosmography.shell_in_box(self._run.mean(name), grid, directions, inner, outer)
            for name in ("density", "velocity")
        )

        figure = Figure(figsize=(15, 4.9), layout="constrained")
        title = f"Mean density, 1 + δ, from {inner:.0f} to {outer:.0f} Mpc/h (Galactic)"
        axes = _draw_sky(
            figure, 121, np.maximum(1 + density, 0.01), title, **slices.density_colours()
        )
        inside = slices.thinned(
            self._galaxies[(self._distances > inner) & (self._distances < outer)]
        )
        longitude, latitude = np.radians(angles(inside @ rotation_to("galactic").T))
        axes.scatter((np.pi - longitude) % (2 * np.pi) - np.pi, latitude, s=0.5, c="black", lw=0)
        limit, title = float(np.nan_to_num(abs(velocity)).max()), "Mean radial velocity [km/s]"
        _draw_sky(figure, 122, velocity, title, cmap="RdBu_r", vmin=-limit, vmax=limit)
        return figure

    def history(self, contrasts: Sequence[Array], redshifts: Sequence[float]) -> Figure:
        """log₁₀(1 + δ) for each of the density `contrasts`, which are those at `redshifts`."""
        figure = Figure(figsize=(15, 4.6), layout="constrained")
        for axes, contrast, z in zip(
            figure.subplots(1, len(redshifts)), contrasts, redshifts, strict=True
        ):
            limit = (1 + z) ** -0.7
            colours = {"cmap": "RdYlBu_r", "vmin": -limit, "vmax": limit}
            log_density = np.log10(np.maximum(1 + contrast, 0.01))
            self._draw(axes, log_density, f"log₁₀(1 + δ) at z = {z:g}", **colours)
        return figure

    def counts_on_sky(self) -> Figure:
        """The observed and predicted counts in 192 patches of sky, and their Poisson residuals."""
        import healpy

        nside, run = 4, self._run
        observed, predicted = (
            cosmography.sky_sums(field, self._grid, "galactic", nside)
            for field in (run.read("survey/counts"), run.mean("expected_counts"))
        )
        pixel = healpy.vec2pix(nside, *np.moveaxis(_sky_directions(), -1, 0))
        residual = (observed - predicted) / np.sqrt(np.where(predicted > 0, predicted, np.nan))
        figure = Figure(figsize=(15, 3.7), layout="constrained")
        scale = {"vmin": 0, "vmax": observed.max()}
        _draw_sky(figure, 131, observed[pixel], "Observed galaxies (Galactic)", **scale)
        _draw_sky(figure, 132, predicted[pixel], "Predicted", **scale)
        title = "(observed − predicted) / √predicted"
        _draw_sky(figure, 133, residual[pixel], title, cmap="RdBu_r", vmin=-4, vmax=4)
        return figure

    def _draw_density(self, axes: Axes, contrast: Array, title: str) -> None:
        slices.draw_density(axes, contrast, self._grid, self._slab, title)

    def _draw_signed(self, axes: Axes, field: Array, title: str, scale_from: Array) -> None:
        limit = 3 * float(scale_from.std())
        self._draw(axes, field, title, cmap="RdBu_r", norm=Normalize(-limit, limit))

    def _draw(self, axes: Any, field: Array, title: str, **colours: Any) -> None:
        slices.draw_field(axes, field, self._grid, self._slab, title, **colours)

    def _radial(self, velocity: Array) -> Array:
        x, y, z = self._grid.axes
        outward = velocity[0] * x[:, None, None] + velocity[1] * y[:, None] + velocity[2] * z
        return np.asarray(outward / np.maximum(self._grid.radii(), 1e-9))


def _sky_directions() -> Array:
    """Unit vectors for a sky image, with longitude growing to the left."""
    return unit_vectors(*np.meshgrid(np.arange(179.5, -180, -1), np.arange(-89.5, 90)))


def _draw_sky(figure: Figure, place: int, image: Array, title: str, **colours: Any) -> Axes:
    axes = figure.add_subplot(place, projection="mollweide")
    x, y = np.linspace(-np.pi, np.pi, 361), np.linspace(-np.pi / 2, np.pi / 2, 181)
    shown = axes.pcolormesh(x, y, image, **colours)
    ticks = np.array([-120, -60, 0, 60, 120])
    axes.set_xticks(np.radians(ticks), [f"{-tick % 360}°" for tick in ticks], fontsize=8)
    axes.set_yticks(np.radians([-60, -30, 0, 30, 60]))
    axes.set_title(title)
    figure.colorbar(shown, ax=axes, location="bottom", shrink=0.6, aspect=35)
    return axes
