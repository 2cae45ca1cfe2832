"""The prior on the final density's moments: equations 7 to 12 of McAlpine et al. (2025)."""

import time
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require, require_count
from manticore.forward import ForwardModel
from manticore.machine import cache_directory
from manticore.parallel import Teams
from manticore.randomness import stream
from manticore.storage import atomically, digest
from manticore.survey import Survey
from manticore.terms.histogram import DENSITY_FLOOR, Histogram, Histogrammer
from manticore.terms.term import Contribution, FieldState, Progress

NAMES = ("mean", "variance", "skewness", "kurtosis")
MIN_SIMULATIONS = 10
MIN_VOXELS = 8
"""A window with fewer effective voxels, (ΣR)²/ΣR², has no meaningful moments and no prior."""

_MIN_VARIANCE = 1e-12
_SAVE_INTERVAL = 30.0  # seconds


class Moments:
    """The moments of the density contrast, weighted by each sub-catalogue's response: equations 7
    to 10. `values` has a row for each of `NAMES`, and a column for each sub-catalogue."""

    def __init__(self, histogram: Histogram) -> None:
        weights = histogram.weights[:-1]
        self._volume = weights.sum(axis=1)
        contrast = np.exp(histogram.log_rho) - DENSITY_FLOOR - 1

        def average(values: Array) -> Array:
            return np.asarray((weights * values).sum(axis=1) / self._volume)

        mean = average(contrast)
        self._excess = contrast - mean[:, None]
        squared = self._excess**2
        variance = np.maximum(average(squared), _MIN_VARIANCE)
        skewness = average(squared * self._excess) / variance**1.5
        self.values = np.array([mean, variance, skewness, average(squared**2) / variance**2 - 3])

    def adjoint(self, cotangent: Array) -> Array:
        """From the cotangent of the first three rows to that of the histogram's weights.

        A window's total weight does not depend on the density, so constants are left out.
        """
        by_mean, by_variance, by_skewness = cotangent[..., None]
        _, variance, skewness, _ = self.values[..., None]
        excess = self._excess
        of_skewness = (
            excess**2 - 3 * variance
        ) / variance**1.5 - 1.5 * skewness * excess / variance
        by_weights = excess * (by_mean + by_variance * excess + by_skewness * of_skewness)
        return np.vstack([by_weights / self._volume[:, None], np.zeros(excess.shape[1])])


class MomentPrior:
    """Holds each sub-catalogue's mean, variance and skewness within `gamma` deviations of ΛCDM's.

    It is calibrated on random `simulations` through the same model and responses. They are cached,
    and do not depend on a run's seed. The trace gets all four moments, kurtosis too, in deviations.
    """

    def __init__(
        self, model: ForwardModel, survey: Survey, *, gamma: float = 0.5, simulations: int = 1000
    ) -> None:
        require(0 < gamma < np.inf, f"The moment prior's gamma must be positive, not {gamma}.")
        require_count("The number of simulations", simulations, MIN_SIMULATIONS)
        self.gamma, self.simulations = gamma, simulations
        self._model, self._survey = model, survey
        self._calibration: tuple[Array, Array] | None = None

    def prepare(
        self, progress: Progress = lambda done, total: None, teams: Teams | None = None
    ) -> tuple[Array, Array]:
        """The ensemble's mean and deviation of `Moments.values`. The teams share the work."""
        if self._calibration is None:
            teams = teams or Teams(self._model.slabs)
            ensemble = _ensemble(self._model, self._survey, self.simulations, progress, teams)
            self._calibration = (
                ensemble.mean(axis=0),
                np.maximum(ensemble.std(axis=0, ddof=1), 1e-12),
            )
        return self._calibration

    def __call__(self, state: FieldState) -> Contribution:
        """ln p = −Σ ((moment − ΛCDM's mean) / (γ · ΛCDM's deviation))² / 2: equations 11 and 12."""
        if state.histogram is None:
            raise InputError("The moment prior needs a posterior that has its survey.")
        mean, deviation = self.prepare()
        moments = Moments(state.histogram)
        scores = (moments.values - mean) / deviation * self._constrained
        value = -0.5 * float(np.square(scores[:3] / self.gamma).sum())
        by_weights = moments.adjoint(-scores[:3] / (self.gamma**2 * deviation[:3]))
        return Contribution(value, by_weights=by_weights, checks={"moment_scores": scores})

    def describe(self) -> dict[str, Any]:
        """The settings that a resumed run must share."""
        return {"moment_gamma": self.gamma, "moment_simulations": self.simulations}

    @cached_property
    def _constrained(self) -> Array:
        squares = _squared_responses(self._survey)
        return np.asarray(self._survey.volumes[self._survey.active] ** 2 / squares >= MIN_VOXELS)


def _squared_responses(survey: Survey) -> Array:
    response = survey.active_response
    squares = np.square(response.data, dtype=np.float64)
    return survey.slabs.sum(np.bincount(response.indices, squares, response.shape[1]))


def _ensemble(
    model: ForwardModel, survey: Survey, size: int, progress: Progress, teams: Teams
) -> Array:
    """The moments of `size` simulations. An interrupted or smaller ensemble is carried on."""
    everyone, sums = teams.everyone, [survey.volumes[survey.active], _squared_responses(survey)]
    windows = [survey.selection, survey.active, np.array(sums, np.float32)]
    key = digest([version("manticore-cosmo"), model, model.amplitude, windows])
    path = cache_directory() / "moments" / f"{key[:32]}.npy"
    histogram = Histogrammer(survey.active_response, model)

    def simulate(index: int) -> Array:
        noise = model.white_noise(stream(0, "calibration", index))
        return Moments(histogram(model(noise))).values

    moments = everyone.on_root(lambda: list(np.load(path)) if path.exists() else [])
    # The key cannot see a change in the code of a user's own gravity; the first simulation can.
    if moments and everyone.any(not np.allclose(moments[0][:2], simulate(0)[:2], 1e-3, 1e-4)):
        moments = []
    saved, saved_at = len(moments), time.monotonic()

    def save() -> None:
        nonlocal saved, saved_at
        if everyone.is_root and len(moments) > saved:
            with atomically(path) as partial, partial.open("wb") as file:
                np.save(file, moments)
        saved, saved_at = len(moments), time.monotonic()

    try:
        while len(moments) < size:
            progress(len(moments), size)
            own = [simulate(index) for index in teams.share(range(len(moments), size))[:1]]
            moments += [values for found in teams.gather(own) for values in found]
            if time.monotonic() - saved_at > _SAVE_INTERVAL:
                save()
    finally:
        save()
    return np.array(moments[:size])
