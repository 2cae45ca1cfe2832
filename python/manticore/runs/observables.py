"""What a run records about its survey, about each iteration, and about each sample."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from manticore.arrays import Array, take
from manticore.forward import ForwardModel
from manticore.fourier import largest_modes, wavenumbers
from manticore.posterior.target import Draw, Target
from manticore.randomness import stream
from manticore.sampling import Transition

_PROBES = 256
_CURVE_DENSITIES = np.geomspace(0.05, 100, 40)


class Observables:
    def __init__(self, posterior: Target) -> None:
        self._posterior, self._shells = posterior, posterior.shells
        self._device, self._slabs = posterior.model.device, posterior.model.slabs
        observed = np.flatnonzero(posterior.survey.observed)
        self._own_probes = observed[self._slabs.pick(len(observed), _probes)]
        self._probes = self._slabs.whole(self._own_probes + posterior.survey.first_voxel)

    def of_run(self) -> dict[str, Any]:
        posterior, survey, grid = (
            self._posterior,
            self._posterior.survey,
            self._posterior.model.grid,
        )
        k = wavenumbers(grid.n)[1:] * grid.fundamental
        uniform = survey.active_response @ np.exp(posterior.initial_theta()[0]).astype(np.float32)
        return {
            "grid": {"n": grid.n, "box": grid.box, "centre": grid.centre},
            "spectrum": vars(posterior.model.cosmology.tabulated_power(k)),
            "shells": {
                "k": self._shells.k,
                "modes": self._shells.modes,
                "power": posterior.fiducial_power,
            },
            "survey": {
                "positions": survey.positions.astype(np.float32),
                "counts": survey.counts.sum(axis=1)
                .astype(np.float32)
                .reshape(posterior.model.shape),
                "uniform_counts": uniform.reshape(posterior.model.shape),
                "probe_voxels": self._probes,
            },
            "bias_curve_densities": _CURVE_DENSITIES,
        }

    def of_iteration(
        self, model: ForwardModel, point: Draw, transition: Transition
    ) -> dict[str, Array]:
        """A warm-up stage on a coarser grid has no power or voxels to record."""
        names = [parameter.name for parameter in self._posterior.parameters]
        row = {
            "log_posterior": point.log_density,
            "log_likelihood": point.log_likelihood,
            **dict(zip(names, point.theta, strict=True)),
            "largest_modes": largest_modes(model.isotropic, point.noise),
            **point.checks,
            **asdict(transition),
        }
        power, voxels = np.full_like(self._shells.k, np.nan), np.full(len(self._probes), np.nan)
        if model.grid == self._posterior.model.grid:
            power = self._shells.power(point.noise)
            own = take(point.density, self._device.upload(self._own_probes))
            voxels = self._slabs.whole(self._device.to_host(own))
        row |= {"noise_power": power, "voxel_density": voxels}
        return {name: np.asarray(value, np.float64) for name, value in row.items()}

    def of_sample(self, draw: Draw) -> tuple[dict[str, Array], dict[str, Array]]:
        """The arrays to save, and the fields to average."""
        posterior = self._posterior
        expected, totals = np.zeros(posterior.model.shape), []
        for voxels, mean in posterior.expected_counts(draw):
            expected.ravel()[voxels] += mean
            totals.append(mean.sum())
        on_device = {"noise": draw.noise, **posterior.fields(draw)}
        fields = {name: self._device.to_host(field) for name, field in on_device.items()}
        saved = {name: field for name, field in fields.items() if name != "initial_density"} | {
            "theta": draw.theta,
            "expected_totals": self._slabs.sum(totals),
            "bias_curves": posterior.bias_curves(draw, _CURVE_DENSITIES),
        }
        return saved, fields | {"expected_counts": expected}


def _probes(total: int) -> Array:
    return np.sort(stream(0, "probes").choice(total, min(total, _PROBES), False))
