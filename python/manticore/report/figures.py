"""Gathers the report's figures, section by section, and the facts that its text quotes.

A figure's key is the name by which `page.html.jinja` asks for it.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from manticore.analysis import ensemble
from manticore.analysis.statistics import homogeneity
from manticore.ares import spectrum as band_powers
from manticore.ares.spectrum import is_ares
from manticore.arrays import Array
from manticore.errors import InputError
from manticore.forward import LPT, ForwardModel, Linear
from manticore.report import effort, local, plots, resimulation_plots, validation_plots
from manticore.report.maps import FieldMaps
from manticore.report.twin import Twin
from manticore.resimulation import Resimulations, against_controls
from manticore.resimulation.statistics import MASSIVE, resolved_mass
from manticore.runs import Run
from manticore.sampling.diagnostics import MIN_DRAWS

_SAMPLES, _FEW = 32, 12
_SHELL_PERCENTILES = (10, 50, 90)  # of the galaxies' distances
_REDSHIFTS = (9.0, 3.0, 1.0, 0.0)
_SMALLEST_GRID = 10  # that holds the bispectrum's triangles


def of_chains(run: Run) -> dict[str, Figure]:
    """The figures of the chains' traces, spectra and mixing: those that the iterations so far
    allow."""
    trace = run.iterations()
    if not trace:
        return {}
    figures, spectra = {"traces": plots.traces(run, trace)}, band_powers.spectrum_trace(run)
    if np.isfinite(spectra.power).any():
        figures["burn_in"] = plots.burn_in(spectra)

    draws: dict[str, Any] = {name: x[:, spectra.warmup :] for name, x in trace.items()}
    if not draws["noise_power"].size:
        return figures
    if band_powers.has_luminosity_bias(run):
        found = band_powers.luminosity_bias(run)
        figures["luminosity_bias"] = plots.bias_against_luminosity(found)
    if len(run.parameters) > 1 and "distances" in run.subcatalogues[0]:
        figures["bias_by_redshift"] = validation_plots.bias_by_redshift(run, draws)
    if is_ares(run):
        return figures | {"spectrum": plots.spectrum(spectra)}

    figures["noise_power"] = plots.noise_power(run, draws)
    if draws["noise_power"].shape[1] >= MIN_DRAWS:
        figures["mixing"] = validation_plots.mixing(run, draws)
    if np.isfinite(draws.get("moment_scores", np.nan)).all():
        figures["moments"] = plots.moment_scores(draws)
    return figures


def of_samples(run: Run) -> dict[str, Figure]:
    """The maps of the fields, and the plots of the counts and the bias. They need one sample."""
    maps = FieldMaps(run)
    figures = {
        "density": maps.density(),
        "initial": maps.initial_density_and_velocity(),
        "shell": maps.sky_shell(),
        "counts_on_sky": maps.counts_on_sky(),
        "counts": plots.counts(run),
    }
    if not is_ares(run):
        figures["bias"] = plots.bias_curves(run)
    if run.has_truth:
        figures["truth"] = maps.truth()
    return figures


def of_volume(run: Run, boxes: int | None) -> tuple[dict[str, Figure], dict[str, Any]]:
    """The figures of the local volume and of the whole box, and the facts for their text.

    They need two samples. `boxes` is how many random boxes to compare with, or None for `effort`'s
    choice.
    """
    volume = ensemble.local_volume(run, _SAMPLES)
    figures = {"radial": local.radial_density(volume), "bulk_flow": local.bulk_flow(volume)}
    facts: dict[str, Any] = {"volume": volume, "samples": len(volume.bulk_flow)}
    if is_ares(run):
        return figures, facts
    noise = ensemble.noise_statistics(run, _SAMPLES)
    figures["white_noise"] = local.white_noise(noise, run.grid.size)
    facts["moments"] = local.moment_rows(noise, run.grid.size)
    try:
        model = run.model(memory=0)
        facts["boxes"] = boxes = effort.random_boxes(model) if boxes is None else boxes
        simulated = {"history": _history(run, model, exact=boxes > 0)}
        if run.grid.n >= _SMALLEST_GRID:
            simulated |= _against_random_boxes(run, model, boxes)
    except InputError as error:  # this machine or this version cannot run the model
        return figures, facts | {"no_simulations": str(error)}
    return figures | simulated, facts | {"no_simulations": None}


def _history(run: Run, model: ForwardModel, exact: bool) -> Figure:
    """The figure of one sample's growth. If it need not be exact, the earlier times are
    from 2LPT."""
    last = run.saved()[-1:]
    ends_today = model.scale_factor == 1 and not model.on_light_cone
    today = list(run.samples("density", last)) if ends_today else []
    earlier = _REDSHIFTS[: len(_REDSHIFTS) - len(today)]
    model = model if exact else model.replace(gravity=LPT(2), particle_factor=1)
    history = ensemble.formation_history(model, next(run.samples("noise", last)), earlier)
    return FieldMaps(run).history([*history, *today], _REDSHIFTS)


def _against_random_boxes(run: Run, model: ForwardModel, boxes: int) -> dict[str, Figure]:
    """The figures of spectra. Each box is simulated once. With none, they show the
    posterior alone."""
    grid, assignment = run.grid, model.map_assignment or model.assignment
    window = "none" if isinstance(model.gravity, Linear) else assignment
    distances = np.linalg.norm(run.read("survey/positions"), axis=1)
    radii = np.percentile(distances, _SHELL_PERCENTILES).tolist()
    densities: list[Array] = []

    def random_fields() -> Iterator[dict[str, Array]]:
        for fields in ensemble.random_fields(model, min(boxes, _FEW)):
            densities.append(fields["density"])
            yield fields

    uniformity = homogeneity.homogeneity(ensemble.sampled_fields(run, _FEW), grid, radii, window)
    clustering = ensemble.clustering(run.samples("density", run.saved(_SAMPLES)), grid, window)
    random_uniformity, random_clustering = None, None
    if boxes:
        random_uniformity = homogeneity.homogeneity(random_fields(), grid, radii, window)
        rest = ensemble.random_boxes(model, boxes, first=len(densities))
        random_clustering = ensemble.clustering(chain(densities, rest), grid, window)
    linear, redshifts = run.cosmology.linear_power(clustering.k), run.cosmology.redshift(radii)
    return {
        "clustering": local.clustering(clustering, random_clustering, linear),
        "octants": validation_plots.octants(uniformity, random_uniformity),
        "velocity_spectra": validation_plots.velocities(
            uniformity, random_uniformity, redshifts.tolist()
        ),
    }


def of_resimulations(
    suite: Resimulations, twin: Twin | None
) -> tuple[dict[str, Figure], dict[str, Any]]:
    """The figures of the resimulations and their clusters, and the facts for their text.

    Where boxes or clusters are lacking, the fact "lacking" says why.
    """
    figures: dict[str, Figure] = {}
    facts: dict[str, Any] = {"suite": suite, "twin": None, "lacking": None, "massive": None}
    try:
        facts |= _against_controls(suite, figures)
        facts["twin"] = twin = twin or Twin.of(suite)
    except InputError as error:
        return figures, facts | {"lacking": str(error)}
    return figures | _clusters(twin), facts | {"most_shown": resimulation_plots.MOST_SHOWN}


def _against_controls(suite: Resimulations, figures: dict[str, Figure]) -> dict[str, Any]:
    result, cosmology = against_controls(suite), suite.run.cosmology
    figures["mass_function"] = resimulation_plots.mass_function(result, suite.run.grid.box)
    if result.clustering:
        linear = cosmology.linear_power(result.clustering[0].k)
        figures["resimulated_clustering"] = local.clustering(*result.clustering, linear)
    facts: dict[str, Any] = {"resolved_mass": resolved_mass(suite)}
    if result.massive:
        figures["local_mass_function"] = resimulation_plots.local_mass_function(result, cosmology.h)
        figures["massive"] = resimulation_plots.massive_clusters(result.massive)
        facts |= {"massive": result.massive, "radius": max(result.in_spheres) / cosmology.h}
        facts["massive_in_controls"] = sum(
            int((box.haloes.m200c >= MASSIVE).sum()) for box in suite.controls
        )
    return facts


def _clusters(twin: Twin) -> dict[str, Figure]:
    figures = {
        "detections": resimulation_plots.detections(twin),
        "hubble_diagram": resimulation_plots.hubble_diagram(twin),
        "masses": resimulation_plots.masses(twin),
    }
    if twin.suite.posterior[0].resolution:
        stacks, singles = resimulation_plots.images(twin)
        figures |= {"stacks": stacks, "singles": singles} if singles else {}
    if (coma := twin.coma_index()) is not None:
        figures["coma"] = resimulation_plots.coma_distance(twin, coma)
    if twin.others:
        figures["runs"] = resimulation_plots.radial_density_of_runs(twin)
    return figures
