"""What a run records about its posterior, about each iteration, and about each sample."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np

from manticore.arrays import Array, take
from manticore.errors import require
from manticore.fourier import largest_modes, wavenumbers
from manticore.galaxies.counts import CURVE_DENSITIES
from manticore.posterior.target import Draw, Target
from manticore.randomness import stream
from manticore.runs.sphere_means import SphereMeans
from manticore.sampling import Transition

_PROBES = 256


class Observables:
    """The quantities to record for a run whose final posterior is `posterior`.

    The trace follows the density in a few probe voxels, chosen at random among those that the
    survey sees, or among all if there is no survey.
    """

    def __init__(self, posterior: Target) -> None:
        model = posterior.model
        self._posterior, self._shells = posterior, posterior.shells
        self._sphere_means = cache(SphereMeans)
        self._device, self._slabs = model.device, model.slabs
        seen = posterior.survey.observed if posterior.counts else np.ones(model.shape, bool)
        observed = np.flatnonzero(seen)
        self._own_probes = observed[self._slabs.pick(len(observed), _probes)]
        self._probes = self._slabs.whole(self._own_probes + model.planes.start * model.grid.n**2)

    def of_run(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The datasets and the attributes of the run's header."""
        posterior, model = self._posterior, self._posterior.model
        grid, shells = model.grid, self._shells
        k = wavenumbers(grid.n)[1:] * grid.fundamental
        tree: dict[str, Any] = {
            "grid": {"n": grid.n, "box": grid.box, "centre": grid.centre},
            "spectrum": vars(model.cosmology.tabulated_power(k)),
            "shells": {"k": shells.k, "modes": shells.modes, "power": posterior.fiducial_power},
            "survey": {"probe_voxels": self._probes},
        }
        described: dict[str, Any] = {
            "parameters": [vars(p) for p in posterior.parameters],
            "blocks": {name: [*map(vars, b.free)] for name, b in posterior.blocks.items()},
            "pinned": posterior.pinned,
        }
        if posterior.counts:
            survey, nbar = posterior.survey, posterior.counts.uniform_densities()
            tree["bias_curve_densities"], described["survey"] = CURVE_DENSITIES, survey.summary()
            tree["survey"] |= {
                "positions": survey.positions.astype(np.float32),
                "counts": survey.counts.sum(axis=1).astype(np.float32).reshape(model.shape),
                "uniform_counts": (survey.active_response @ nbar.astype(np.float32)).reshape(
                    model.shape
                ),
            }
        attributes = {name: json.dumps(value) for name, value in described.items()}
        return tree, attributes | {"has_initial_conditions": posterior.has_initial_conditions}

    def of_iteration(self, stage: Target, draw: Draw, transition: Transition) -> dict[str, Array]:
        """One row of the trace. A stage on a coarser grid has NaN for the power and the voxels."""
        noise, model = draw.state.noise, stage.model
        power, voxels = np.full_like(self._shells.k, np.nan), np.full(len(self._probes), np.nan)
        if model.grid == self._posterior.model.grid:
            power = self._shells.power(noise)
            own = take(draw.state.density, self._device.upload(self._own_probes))
            voxels = self._slabs.whole(self._device.to_host(own))
        row = {
            "log_posterior": draw.log_density,
            "log_likelihood": draw.log_likelihood,
            "largest_modes": largest_modes(model.isotropic, noise),
            "noise_power": power,
            "voxel_density": voxels,
            **self._sphere_means(stage)(draw),
            **asdict(transition),
        }
        for name, block in self._posterior.blocks.items():
            _add(row, {p.name: x for p, x in zip(block.free, draw.values[name], strict=True)})
        _add(row, draw.checks)
        return {name: np.asarray(value, np.float64) for name, value in row.items()}

    def of_sample(
        self, draw: Draw, rng: np.random.Generator
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """The arrays to save in a sample's file, and the fields to average."""
        posterior = self._posterior
        fields, records = posterior.sample(draw, rng)
        averaged = {name: self._device.to_host(x) for name, x in fields.items()}
        saved = averaged | records
        if posterior.is_periodic:  # it then follows from the noise
            del saved["initial_density"]
        saved["box"] = np.array(posterior.model.grid.box)
        for term in posterior.terms:
            for name, array in term.records(
                draw.state, posterior.values_of(term, draw.values)
            ).items():
                _add(averaged if name in term.averaged else saved, {name: array})
        return saved, averaged


def _add(record: dict[str, Any], more: Mapping[str, Any]) -> None:
    for name, value in more.items():
        require(name not in record, f"A run already records '{name}'. Give yours another name.")
        record[name] = value


def _probes(total: int) -> Array:
    return np.sort(stream(0, "probes").choice(total, min(total, _PROBES), False))
