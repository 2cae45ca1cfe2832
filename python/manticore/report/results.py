"""Gathers what the report says about the local volume and the whole box."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from manticore.analysis import ensemble
from manticore.analysis.statistics import homogeneity
from manticore.arrays import Array
from manticore.errors import InputError
from manticore.forward import LPT, ForwardModel, Linear
from manticore.report import effort, local, validation_plots
from manticore.report.maps import Maps
from manticore.runs import Run

_SAMPLES, _FEW = 32, 12
_SHELL_PERCENTILES = (10, 50, 90)  # of the galaxies' distances
_REDSHIFTS = (9.0, 3.0, 1.0, 0.0)
_SMALLEST_GRID = 10  # that holds the bispectrum's triangles


def results(run: Run, boxes: int | None) -> tuple[dict[str, Figure], dict[str, Any]]:
    """The figures, and the facts for the text. It needs two samples."""
    volume = ensemble.local_volume(run, _SAMPLES)
    figures = {"radial": local.radial_density(volume), "bulk_flow": local.bulk_flow(volume)}
    facts: dict[str, Any] = {"volume": volume, "samples": len(volume.bulk_flow)}
    if run.is_ares:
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
    """If it need not be exact, the earlier times are from 2LPT."""
    last = run.saved()[-1:]
    ends_today = model.scale_factor == 1 and not model.on_light_cone
    today = list(run.samples("density", last)) if ends_today else []
    earlier = _REDSHIFTS[: len(_REDSHIFTS) - len(today)]
    model = model if exact else model.replace(gravity=LPT(2), particle_factor=1)
    history = ensemble.formation_history(model, next(run.samples("noise", last)), earlier)
    return Maps(run).history([*history, *today], _REDSHIFTS)


def _against_random_boxes(run: Run, model: ForwardModel, boxes: int) -> dict[str, Figure]:
    """Each box is simulated once. With none, the figures show the posterior alone."""
    grid, window = run.grid, "none" if isinstance(model.gravity, Linear) else model.assignment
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
