"""What a run records about its survey, about each iteration, and about each sample."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from manticore.arrays import Array, take
from manticore.forward import ForwardModel
from manticore.fourier import largest_modes, wavenumbers
from manticore.posterior import FieldState, Posterior
from manticore.posterior.posterior import Evaluation
from manticore.posterior.power_prior import Shells
from manticore.randomness import stream
from manticore.sampling import Transition

_PROBES = 256
_CURVE_DENSITIES = np.geomspace(0.05, 100, 40)


class Observables:
    def __init__(self, posterior: Posterior) -> None:
        self._posterior, self._shells = posterior, Shells(posterior.model)
        observed = np.flatnonzero(posterior.survey.observed)
        self._probes = np.sort(stream(0, "probes").permutation(observed)[:_PROBES])
        self._device = posterior.model.device

    def of_run(self) -> dict[str, Any]:
        posterior, survey, grid = (
            self._posterior,
            self._posterior.survey,
            self._posterior.model.grid,
        )
        k = wavenumbers(grid.n)[1:] * grid.fundamental
        uniform = survey.active_response @ np.exp(posterior.initial_theta()[0]).astype(np.float32)
        return {
            "grid": {"n": grid.n, "box": grid.box},
            "spectrum": vars(posterior.model.cosmology.tabulated_power(k)),
            "shells": {"k": self._shells.k, "modes": self._shells.modes},
            "survey": {
                "positions": survey.positions.astype(np.float32),
                "counts": survey.counts.sum(axis=1).astype(np.int32).reshape(grid.shape),
                "uniform_counts": uniform.reshape(grid.shape),
                "probe_voxels": self._probes,
            },
            "bias_curve_densities": _CURVE_DENSITIES,
        }

    def of_iteration(
        self, model: ForwardModel, point: Evaluation, transition: Transition
    ) -> dict[str, Array]:
        """A warm-up stage on a coarser grid has no power or voxels to record."""
        names = [parameter.name for parameter in self._posterior.galaxies.parameters]
        row = {
            "log_posterior": point.log_density,
            "log_likelihood": point.log_likelihood,
            **dict(zip(names, point.theta, strict=True)),
            "largest_modes": largest_modes(model.isotropic, point.position),
            **point.checks,
            **asdict(transition),
        }
        power, voxels = np.full_like(self._shells.k, np.nan), np.full(len(self._probes), np.nan)
        if model.grid == self._posterior.model.grid:
            power = self._shells.power(point.position)
            voxels = self._device.to_host(
                take(point.state.density, self._device.upload(self._probes))
            )
        row |= {"noise_power": power, "voxel_density": voxels}
        return {name: np.asarray(value, np.float64) for name, value in row.items()}

    def of_sample(
        self, state: FieldState, theta: Array
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """The arrays to save, and the fields to average."""
        posterior, model = self._posterior, self._posterior.model
        expected, totals = np.zeros(model.grid.size), []
        for voxels, mean in posterior.expected_counts(state, theta):
            expected[voxels] += mean
            totals.append(mean.sum())
        on_device = {"noise": state.noise, **model.fields(state.noise)}
        fields = {name: self._device.to_host(field) for name, field in on_device.items()}
        summaries = {
            "theta": theta,
            "expected_totals": np.array(totals),
            "bias_curves": posterior.galaxies.bias_curves(state.histogram, theta, _CURVE_DENSITIES),
        }
        derived = {
            "initial_density": self._device.to_host(model.initial_density(state.noise)),
            "expected_counts": expected.reshape(model.grid.shape),
        }
        return fields | summaries, fields | derived
