"""Gathers what the report says about the local volume and the whole box."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from manticore.analysis import ensemble, homogeneity
from manticore.errors import InputError
from manticore.forward import ForwardModel, Linear
from manticore.report import local, validation_plots
from manticore.report.maps import Maps
from manticore.runs import Run, cost

_SAMPLES, _FEW = 32, 12
_SHELL_PERCENTILES = (10, 50, 90)  # of the galaxies' distances
_REDSHIFTS = (9.0, 3.0, 1.0, 0.0)
_BOXES, _SIMULATION_WORK = (3, 32), 1e9
_SMALLEST_GRID = 10  # that holds the bispectrum's triangles


def results(run: Run, maps: Maps) -> tuple[dict[str, Figure], dict[str, Any]]:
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
        simulated, facts["boxes"] = _simulated(run, maps)
    except InputError as error:  # this machine or this version cannot run the model
        return figures, facts | {"no_simulations": str(error)}
    return figures | simulated, facts | {"no_simulations": None}


def affordable_simulations(model: ForwardModel) -> int:
    return int(min(max(_SIMULATION_WORK / cost.gradient_work(model), _BOXES[0]), _BOXES[1]))


def _simulated(run: Run, maps: Maps) -> tuple[dict[str, Figure], int]:
    model, last = run.model(), run.saved()[-1:]
    today = [] if model.on_light_cone else list(run.samples("density", last))
    earlier = _REDSHIFTS[: len(_REDSHIFTS) - len(today)]
    history = ensemble.formation_history(model, next(run.samples("noise", last)), earlier)
    figures = {"history": maps.history([*history, *today], _REDSHIFTS)}
    boxes = affordable_simulations(model)
    if run.grid.n >= _SMALLEST_GRID:
        window = "none" if isinstance(model.gravity, Linear) else model.assignment
        fields = run.samples("density", run.saved(_SAMPLES)), ensemble.random_boxes(model, boxes)
        posterior, random = (ensemble.clustering(x, run.grid, window) for x in fields)
        figures["clustering"] = local.clustering(
            posterior, random, run.cosmology.linear_power(posterior.k)
        )
        figures |= _homogeneity(run, model, min(boxes, _FEW), window)
    return figures, boxes


def _homogeneity(run: Run, model: ForwardModel, boxes: int, window: str) -> dict[str, Figure]:
    distances = np.linalg.norm(run.read("survey/positions"), axis=1)
    radii = np.percentile(distances, _SHELL_PERCENTILES).tolist()
    fields = homogeneity.sampled_fields(run, _FEW), homogeneity.random_fields(model, boxes)
    both = [homogeneity.homogeneity(each, run.grid, radii, window) for each in fields]
    return {
        "octants": validation_plots.octants(*both),
        "velocity_spectra": validation_plots.velocities(
            both[0], both[1], run.cosmology.redshift(radii).tolist()
        ),
    }
