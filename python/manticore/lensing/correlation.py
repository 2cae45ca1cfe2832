"""The correlation of a run's convergence with the CMB's."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from manticore import defaults
from manticore.analysis.radial import RadialShells
from manticore.errors import InputError, require, require_count
from manticore.lensing import statistics, templates
from manticore.lensing.cmb import LOWEST_MULTIPOLE, CmbLensing
from manticore.lensing.convergence import Convergence
from manticore.lensing.masked_spectra import MaskedSpectra
from manticore.lensing.statistics import SPARE_DRAWS, Amplitude
from manticore.outputs import writing
from manticore.randomness import stream
from manticore.runs import Run

MAX_ROTATIONS = 100_000


@dataclass(frozen=True)
class CrossCorrelation:
    """The cross-spectrum C_ℓ of a run's convergence with the CMB's, and its significance.

    The lists have a value for each bin between the multipoles `edges`. A bin holds its lower edge.

    spectrum, scatter: the samples' mean cross-spectrum, and their deviation.
    null_scatter: the mean's deviation over rotations of the CMB.
    template: the cross-spectrum that the true field should have.
    shared: the part of their power that the samples share, and so should share with the truth.
    amplitude: of `template` times `shared`, with the covariance of the rotations.
    p_value: the share of rotations with as high an amplitude, counting the true orientation.
    paper_amplitude: of `paper_template`, with the samples' covariance, if there are enough.
    signal_to_noise: up to each bin, as in the paper.
    """

    samples: int
    rotations: int
    sky_fraction: float
    edges: list[int]
    spectrum: list[float]
    scatter: list[float]
    null_scatter: list[float]
    template: list[float]
    shared: list[float]
    paper_template: list[float]
    signal_to_noise: list[float]
    amplitude: Amplitude
    p_value: float
    paper_amplitude: Amplitude | None

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Writes every field to a JSON file, which `load` reads."""
        with writing("lensing", path, overwrite) as unfinished:
            unfinished.write_text(json.dumps(asdict(self), indent=2), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> CrossCorrelation:
        """Reads the JSON file that `save` wrote."""
        try:
            values = json.loads(path.read_bytes())
            fits = {
                k: values[k] and Amplitude(**values[k]) for k in ("amplitude", "paper_amplitude")
            }
            return cls(**values | fits)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged. Delete it, and measure it again.") from error

    def description(self) -> str:
        """A few sentences that give the amplitude, its significance, and what was measured."""
        fit, paper, plural = self.amplitude, self.paper_amplitude, "s" * (self.samples > 1)
        text = (
            f"A = {fit.value:z.2f} ± {fit.error:.2f}, or {fit.significance:z.1f}σ from no signal; "
            f"p = {self.p_value:.2g} among {self.rotations} rotations. That is for {self.samples} "
            f"sample{plural}, {self.sky_fraction:.0%} of the sky, and multipoles from "
            f"{self.edges[0]} to {self.edges[-1] - 1}. By the paper's method, "
            f"S/N = {self.signal_to_noise[-1]:.1f}"
        )
        return text + (f", and A = {paper.value:z.2f} ± {paper.error:.2f}." if paper else ".")


def cross_correlate(
    run: Run,
    cmb: CmbLensing,
    *,
    samples: int = defaults.LENSING_SAMPLES,
    rotations: int = defaults.LENSING_ROTATIONS,
    lmin: int = defaults.LENSING_LMIN,
    lmax: int | None = None,
    bin_width: int = defaults.LENSING_BIN_WIDTH,
    densities: Iterable[ArrayLike] | None = None,
) -> CrossCorrelation:
    """Measures the cross-spectrum of a run's convergence maps with the CMB's, and fits its
    amplitude.

    It uses at most `samples` independent samples. The errors come from so many random `rotations`
    of the CMB. The bins are `bin_width` multipoles wide, and run from `lmin` to at most `lmax`,
    which is by default twice the grid's n.

    densities: fields to use in place of the run's independent samples, such as a mock's truth.
    """
    convergence = Convergence.of(run, frame=cmb.frame)
    highest = min(2 * convergence.nside, cmb.lmax)
    edges = _edges(lmin, min(2 * run.grid.n, highest) if lmax is None else lmax, highest, bin_width)
    require_count("The number of rotations", rotations, 2 * (len(edges) + SPARE_DRAWS))
    require(rotations <= MAX_ROTATIONS, f"There can be at most {MAX_ROTATIONS:,} rotations.")
    if densities is None:
        run.require_samples(run.saved(samples))
        densities = run.samples("density", run.independent(samples))

    uniform, (cmb_map, kept) = run.read("survey/uniform_counts"), cmb.on_pixels(convergence.nside)
    bands = MaskedSpectra(cmb_map, kept & convergence.footprint(uniform > 0), edges)
    masked = [bands.masked(kappa) for kappa in convergence.maps(densities)]
    require(masked, "There are no densities to project.")
    spectra, mean = np.array([bands.cross(alm) for alm in masked]), np.mean(masked, axis=0)
    of_mean, of_samples = np.zeros((2, rotations, len(edges) - 1))
    for index in range(rotations):
        rotated = bands.rotated_cmb(stream(0, "lensing rotation", index))
        of_mean[index] = bands.cross(mean, rotated)
        of_samples[index] = bands.cross(masked[index % len(masked)], rotated)

    shells = RadialShells(run.grid)
    radii, profile = (shells.edges[:-1] + shells.edges[1:]) / 2, shells.in_shells(uniform)
    response = radii, profile / profile.max()
    particles = run.settings["lattice"], run.settings["particle_factor"]
    template = bands.binned(templates.own_template(convergence, bands.lmax, *particles))
    papers = bands.binned(templates.paper_template(convergence, bands.lmax, response))
    data, enough = spectra.mean(axis=0), len(spectra) >= len(template) + SPARE_DRAWS
    each = np.mean([bands.cross(alm, alm) for alm in masked], axis=0)
    shared = statistics.shared_power(bands.cross(mean, mean) / each, len(masked))
    amplitude, weights = statistics.fit_amplitude(data, template * shared, of_mean, bands.modes)
    return CrossCorrelation(
        samples=len(spectra),
        rotations=rotations,
        sky_fraction=bands.sky_fraction,
        edges=edges,
        spectrum=data.tolist(),
        scatter=spectra.std(axis=0).tolist(),
        null_scatter=of_mean.std(axis=0).tolist(),
        template=template.tolist(),
        shared=shared.tolist(),
        paper_template=papers.tolist(),
        signal_to_noise=statistics.cumulative_signal_to_noise(spectra, of_samples).tolist(),
        amplitude=amplitude,
        p_value=float(np.append(of_mean @ weights >= amplitude.value, True).mean()),
        paper_amplitude=statistics.fit_amplitude(data, papers, spectra)[0] if enough else None,
    )


def _edges(lmin: int, lmax: int, highest: int, width: int) -> list[int]:
    require_count("lmin", lmin, LOWEST_MULTIPOLE)
    require_count("The bins' width", width)
    require(lmax <= highest, f"With this run and this CMB map, lmax can be at most {highest}.")
    edges = list(range(lmin, lmax + 2, width))
    require(len(edges) > 1, f"No bin of {width} multipoles fits from {lmin} to {lmax}.")
    return edges
