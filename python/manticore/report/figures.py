"""Gathers the report's figures of the chains, the maps and the galaxies."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from manticore.ares import spectrum as band_powers
from manticore.report import plots, spectrum_plots, validation_plots
from manticore.report.maps import Maps
from manticore.runs import Run
from manticore.sampling.diagnostics import MIN_DRAWS


def of_chains(run: Run) -> dict[str, Figure]:
    """Those that the iterations so far allow."""
    trace = run.iterations()
    if not trace:
        return {}
    figures, spectra = {"traces": plots.traces(run, trace)}, band_powers.spectrum_trace(run)
    if np.isfinite(spectra.power).any():
        figures["burn_in"] = spectrum_plots.burn_in(spectra)

    draws: dict[str, Any] = {name: x[:, spectra.warmup :] for name, x in trace.items()}
    if not draws["noise_power"].size:
        return figures
    if band_powers.has_luminosity_bias(run):
        found = band_powers.luminosity_bias(run)
        figures["luminosity_bias"] = spectrum_plots.bias_against_luminosity(found)
    if len(run.parameters) > 1 and "distances" in run.subcatalogues[0]:
        figures["bias_by_redshift"] = validation_plots.bias_by_redshift(run, draws)
    if run.is_ares:
        return figures | {"spectrum": spectrum_plots.spectrum(spectra)}

    figures["noise_power"] = plots.noise_power(run, draws)
    if draws["noise_power"].shape[1] >= MIN_DRAWS:
        figures["mixing"] = validation_plots.mixing(run, draws)
    if np.isfinite(draws.get("moment_scores", np.nan)).all():
        figures["moments"] = plots.moment_scores(draws)
    return figures


def of_samples(run: Run) -> dict[str, Figure]:
    """It needs one sample."""
    maps = Maps(run)
    figures = {
        "density": maps.density(),
        "initial": maps.initial_density_and_velocity(),
        "shell": maps.sky_shell(),
        "counts_on_sky": maps.counts_on_sky(),
        "counts": plots.counts(run),
    }
    if not run.is_ares:
        figures["bias"] = plots.bias_curves(run)
    if run.has_truth:
        figures["truth"] = maps.truth()
    return figures
