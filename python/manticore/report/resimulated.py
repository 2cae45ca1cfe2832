"""Gathers what the report says about a run's resimulations."""

from __future__ import annotations

from typing import Any

from matplotlib.figure import Figure

from manticore.errors import InputError
from manticore.report import cluster_plots, control_plots, local
from manticore.report.twin import Twin
from manticore.resimulation import Resimulations, against_controls
from manticore.resimulation.statistics import MASSIVE, resolved_mass


def resimulated(
    suite: Resimulations, twin: Twin | None
) -> tuple[dict[str, Figure], dict[str, Any]]:
    """The figures, and the facts for the text. Where boxes or clusters are lacking, it says why."""
    figures: dict[str, Figure] = {}
    facts: dict[str, Any] = {"suite": suite, "twin": None, "lacking": None, "massive": None}
    try:
        facts |= _against_controls(suite, figures)
        facts["twin"] = twin = twin or Twin.of(suite)
    except InputError as error:
        return figures, facts | {"lacking": str(error)}
    return figures | _clusters(twin), facts | {"most_shown": cluster_plots.MOST_SHOWN}


def _against_controls(suite: Resimulations, figures: dict[str, Figure]) -> dict[str, Any]:
    result, cosmology = against_controls(suite), suite.run.cosmology
    figures["mass_function"] = control_plots.mass_function(result, suite.run.grid.box)
    if result.clustering:
        linear = cosmology.linear_power(result.clustering[0].k)
        figures["resimulated_clustering"] = local.clustering(*result.clustering, linear)
    facts: dict[str, Any] = {"resolved_mass": resolved_mass(suite)}
    if result.massive:
        figures["local_mass_function"] = control_plots.local_mass_function(result, cosmology.h)
        figures["massive"] = control_plots.massive_clusters(result.massive)
        facts |= {"massive": result.massive, "radius": max(result.in_spheres) / cosmology.h}
        facts["massive_in_controls"] = sum(
            int((box.haloes.m200c >= MASSIVE).sum()) for box in suite.controls
        )
    return facts


def _clusters(twin: Twin) -> dict[str, Figure]:
    figures = {
        "detections": cluster_plots.detections(twin),
        "hubble_diagram": cluster_plots.hubble_diagram(twin),
        "masses": cluster_plots.masses(twin),
    }
    if twin.suite.posterior[0].resolution:
        stacks, singles = cluster_plots.images(twin)
        figures |= {"stacks": stacks, "singles": singles} if singles else {}
    if (coma := twin.coma_index()) is not None:
        figures["coma"] = cluster_plots.coma_distance(twin, coma)
    if twin.others:
        figures["runs"] = cluster_plots.radial_density_of_runs(twin)
    return figures
