"""How well a velocity field predicts the redshifts of tracers (Stiskalek et al. 2025)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax

from manticore.arrays import Array
from manticore.compiled import core
from manticore.cosmology import Cosmology
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.devices import get_device
from manticore.errors import require, require_choice
from manticore.grid import Grid
from manticore.machine import require_memory
from manticore.posterior import Parameter
from manticore.randomness import stream
from manticore.sampling.importance import integrate_evidence
from manticore.survey.sky import rotation_to
from manticore.tables.quantities import as_numbers
from manticore.terms.parameter import NormalScores
from manticore.velocities.tracers import Tracers, describe_left_out

MARGIN = 15.0
"""A field must reach this far [Mpc/h] beyond the tracers' redshift limit."""

_FLOW = [Parameter(f"external_{axis}", 0, 300, -np.inf, np.inf) for axis in "xyz"]
_SIGMA = Parameter("log_dispersion", np.log(250), 0.7, np.log(80), np.log(2000))
_SCATTER = Parameter("log_scatter", np.log(0.15), 1, np.log(0.04), np.log(1.5))
_ALPHA, _BETA = Parameter("alpha", 1, 1, 0, 4), Parameter("beta", 0.7, 0.5, 0, 3)

# The nodes resolve the least dispersion and the least scatter that the priors allow.
_NEAREST, _WIDEST_STEP, _RELATIVE_STEP, _BEYOND = 0.3, 0.7, 0.022, 40.0
_LEAST_DENSITY = 0.02
_FEWEST_TRACERS = 10
_FRAMES = ("icrs", "galactic", "supergalactic")


@dataclass(frozen=True)
class GriddedField:
    """A model to test: a density contrast (n, n, n), and a velocity [km/s] (3, n, n, n), on `grid`.

    frame: that of the axes: "icrs", "galactic" or "supergalactic".
    observer: the observer's place, as one index for all axes or one for each. By default, the
        grid's.
    """

    grid: Grid
    density: Array
    velocity: Array
    frame: str = "icrs"
    observer: ArrayLike | None = None


@dataclass(frozen=True)
class Prediction:
    """A model along each tracer's line of sight, at the distances of one `VelocityTest`.

    The radial `velocity` [km/s] and `log_density`, ln(1 + δ), have shape (tracers, distances).
    """

    velocity: Array
    log_density: Array

    @cached_property
    def fastest(self) -> float:
        """The greatest radial speed [km/s], which bounds the distances that can give a redshift."""
        return float(max(self.velocity.max(), -self.velocity.min()))


@dataclass(frozen=True)
class Fit:
    """The ln of one model's evidence, with its Monte Carlo `error`.

    The evidence is a probability density, for moduli in mag or for redshifts in km/s.

    parameters: each one's posterior mean and deviation. The external flow is in km/s, along ICRS
        axes.
    """

    log_evidence: float
    error: float
    parameters: dict[str, tuple[float, float]]


class VelocityTest:
    """The likelihood of distance `tracers` given a velocity field, and the evidence from it.

    It keeps the tracers whose redshift distance is within `max_distance` [Mpc/h].

    given: "redshift" predicts each distance indicator from its redshift. That tests the velocity,
        and ignores any selection on the indicator. "indicator" predicts each redshift, and allows
        for that cut. It counts the redshifts twice if they also made the field, and then rewards
        a sharp density: its result is an evidence only for a field made without the tracers.

    Only evidences from one test can be compared.
    """

    def __init__(
        self, tracers: Tracers, cosmology: Cosmology, max_distance: float, given: str = "redshift"
    ) -> None:
        require_choice("value of `given`", given, ("redshift", "indicator"))
        self._given_redshift = given == "redshift"
        max_distance = float(as_numbers(max_distance, "Mpc/h", "max_distance", h=cosmology.h))
        require(0 < max_distance < np.inf, f"max_distance must be positive, not {max_distance}.")
        knee = _WIDEST_STEP / _RELATIVE_STEP
        ends = np.array([_NEAREST, max_distance + _BEYOND]) / knee
        first, last = ends + np.log(-np.expm1(-ends))
        count = 8 * int(np.ceil((last - first) / _RELATIVE_STEP / 8))
        require(count <= core.MAX_RADIAL_NODES, "max_distance cannot be more than 2,500 Mpc/h.")
        self._distances = knee * np.logaddexp(0, np.linspace(first, last, count))
        z = cosmology.redshift(self._distances)
        volumes = self._distances**2 * -np.expm1(-self._distances / knee)
        self._nodes = np.array(
            [cosmology.distance_modulus(z), SPEED_OF_LIGHT * z, np.log(volumes)], np.float32
        )

        self.max_distance, self._limit = max_distance, float(cosmology.redshift(max_distance))
        self.tracers = tracers.without(tracers.z >= self._limit, "beyond the greatest distance")
        require(
            len(self.tracers) >= _FEWEST_TRACERS,
            f"Only {len(self.tracers)} usable tracers lie within {max_distance:.0f} Mpc/h; "
            f"{_FEWEST_TRACERS} are needed. {describe_left_out(self.tracers.left_out)}".strip(),
        )
        self._calibration = self._hubble_calibration(cosmology)

    def along_sightlines(self, field: GriddedField) -> Prediction:
        """Interpolates the radial velocity and the density of `field` along each line of sight.

        The field must reach `MARGIN` beyond `max_distance`. Densities are raised to at least 2% of
        the mean.
        """
        grid, cpu = field.grid, get_device("cpu")
        observer = grid.observer if field.observer is None else np.broadcast_to(field.observer, 3)
        reach = min(observer.min() + 1, grid.n - observer.max()) * grid.spacing
        require(
            reach >= self.max_distance + MARGIN - 1e-6,
            f"The field reaches {reach:.0f} Mpc/h, so max_distance must be ≤ {reach - MARGIN:.0f}.",
        )
        channels = np.empty((*grid.shape, 4), np.float32)
        velocity = cpu.as_field("The velocity", field.velocity, (3, *grid.shape), np.float32)
        channels[..., :3] = np.moveaxis(velocity, 0, -1)
        channels[..., 3] = 1 + cpu.as_field("The density", field.density, grid.shape, np.float32)
        require(
            abs(np.mean(field.density)) < 0.5, "The density must be a contrast, with a mean near 0."
        )
        require_choice("frame", field.frame, _FRAMES)
        directions = self.tracers.directions @ rotation_to(field.frame).T
        cells = np.minimum(self._distances, reach - grid.spacing) / grid.spacing
        velocity, density = core.sample_sightlines(channels, observer.tolist(), directions, cells)
        return Prediction(
            velocity, np.log(np.maximum(density, _LEAST_DENSITY, out=density), out=density)
        )

    def at_tracers(self, velocity: ArrayLike) -> Prediction:
        """The prediction of a model that has one radial velocity [km/s] for each of `tracers`.

        That velocity holds at every distance, and the density is uniform.
        """
        name = "The velocity"
        values = get_device("cpu").as_field(
            name, as_numbers(velocity, "km/s", name), (len(self.tracers),), np.float32
        )
        rows = np.repeat(values[:, None], len(self._distances), axis=1)
        return Prediction(rows, np.zeros_like(rows))

    def log_likelihoods(self, prediction: Prediction, values: dict[str, float]) -> Array:
        """Each tracer's log-likelihood, integrated over its distance, shape (tracers,).

        `values` has a value for each name in `parameters`. "alpha" and "beta" are 1 by default.
        """
        return np.asarray(self._log_likelihoods([prediction], values)[0])

    def parameters(self, predictions: Sequence[Prediction], fit_beta: bool) -> list[Parameter]:
        """The nuisance parameters that `fit` integrates over, with their priors.

        They are the indicator's calibration, an external flow [km/s], and the logarithms of the
        velocity dispersion [km/s] and of the moduli's scatter [mag]. A prediction with a density
        adds α, for tracers that follow (1 + δ)^α. `fit_beta` adds β, which scales the velocity.
        """
        has_density = any(prediction.log_density.any() for prediction in predictions)
        always = [*self.tracers.indicator.parameters, *_FLOW, _SIGMA, _SCATTER]
        return always + [_ALPHA] * has_density + [_BETA] * fit_beta

    def fit(self, *predictions: Prediction, fit_beta: bool = False, seed: int = 0) -> Fit:
        """The evidence for a prediction, integrated over `parameters` by importance sampling.

        Several predictions count as draws of one field, and give `marginal_over_fields`.

        fit_beta: whether the velocity has a free amplitude, as in linear theory.
        """
        return marginal_over_fields([self._integrate([p], fit_beta, seed) for p in predictions])

    def score_by_tracer(self, predictions: Sequence[Prediction]) -> float:
        """ln Π_i mean_s L_is, integrated over the parameters. It lets each tracer choose its own
        draw of the field, so it is not the evidence of any field."""
        return self._integrate(predictions, fit_beta=False, seed=0).log_evidence

    def _integrate(self, predictions: Sequence[Prediction], fit_beta: bool, seed: int) -> Fit:
        parameters = self.parameters(predictions, fit_beta)
        names, scores = [p.name for p in parameters], NormalScores(parameters)

        def log_likelihoods(z: Array) -> Array:
            values = dict(zip(names, scores.values(z[:, None]).theta[:, 0].tolist(), strict=True))
            each = self._log_likelihoods(predictions, values)
            if len(each) == 1:
                return each[0]
            peak = np.max(each, axis=0)
            return np.asarray(peak + np.log(np.exp(each - peak).mean(axis=0)))

        start = np.array([p.centre for p in parameters])
        start[: len(self._calibration)] = self._calibration
        draws = 256 if len(self.tracers) > 300 else 512
        integral = integrate_evidence(
            log_likelihoods, scores.of(start[:, None])[:, 0], draws, stream(seed, "evidence")
        )
        fitted = {}
        for name, row in zip(names, scores.values(integral.draws.T).theta, strict=True):
            values = np.exp(row) if name.startswith("log_") else row
            mean = float(integral.weights @ values)
            deviation = float(np.sqrt(integral.weights @ (values - mean) ** 2))
            fitted[name.removeprefix("log_")] = mean, deviation
        return Fit(integral.log_evidence, integral.error, fitted)

    def require_memory(self, predictions: int) -> None:
        """Raises an `InputError` unless so many predictions fit in memory at once."""
        size = 8 * predictions * len(self.tracers) * len(self._distances)
        require_memory(
            size, f"Testing {predictions} fields", advice="Use fewer samples or tracers."
        )

    def _log_likelihoods(
        self, predictions: Sequence[Prediction], values: dict[str, float]
    ) -> list[Array]:
        calibration = np.array([values[p.name] for p in self.tracers.indicator.parameters])
        modulus, variance = self.tracers.moduli(calibration)
        error = np.sqrt(variance + math.exp(2 * values[_SCATTER.name]))
        flow, beta = [values[p.name] for p in _FLOW], values.get(_BETA.name, 1.0)
        cz, external = SPEED_OF_LIGHT * self.tracers.z, self.tracers.directions @ flow
        rows = np.array([cz, modulus, error, external], np.float32)
        return [
            core.redshift_log_likelihoods(
                self._nodes,
                rows,
                prediction.velocity,
                prediction.log_density,
                alpha=values.get(_ALPHA.name, 1.0),
                beta=beta,
                sigma=math.exp(values[_SIGMA.name]),
                limit=SPEED_OF_LIGHT * self._limit,
                fastest=beta * prediction.fastest + math.hypot(*flow),
                given_redshift=self._given_redshift,
            )
            for prediction in predictions
        ]

    def _hubble_calibration(self, cosmology: Cosmology) -> Array:
        """A first calibration, from the farther half of the tracers and with no peculiar
        velocities."""
        far = self.tracers[self.tracers.z >= np.median(self.tracers.z)]
        calibration = far.calibration_for(cosmology.distance_modulus(np.maximum(far.z, 1e-4)))
        for parameter, value in zip(far.indicator.parameters, calibration, strict=True):
            require(
                abs(value - parameter.centre) < 3.5 * parameter.width,
                f"The Hubble flow needs {parameter.name} = {value:.3g}, far from the expected "
                f"{parameter.centre:g}. Check the kind of catalogue, and its columns: "
                f"{', '.join(far.indicator.columns)}.",
            )
        return calibration


def marginal_over_fields(fits: Sequence[Fit]) -> Fit:
    """The evidence mean_s Π_i L_is, from each draw's own fit.

    The best draw dominates it, so with few draws it is more often too low than too high. Its error
    holds their scatter, and cannot tell of better draws that were not made.
    """
    logs = np.array([fit.log_evidence for fit in fits])
    weights = softmax(logs)
    variance = np.sum((weights * [fit.error for fit in fits]) ** 2 + (weights - 1 / len(fits)) ** 2)
    parameters = {}
    for name in fits[0].parameters:
        means, deviations = np.transpose([fit.parameters[name] for fit in fits])
        mean = float(weights @ means)
        parameters[name] = mean, float(np.sqrt(weights @ (deviations**2 + (means - mean) ** 2)))
    return Fit(float(logsumexp(logs) - np.log(len(fits))), float(np.sqrt(variance)), parameters)
