"""The ARES posterior: a Gaussian field with a free spectrum (Lavaux & Jasche 2016, section 3.1)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from manticore.ares.band_powers import BandPowers
from manticore.ares.counts import LinearCounts
from manticore.ares.large_scales import LargeScales
from manticore.ares.messenger import MessengerField
from manticore.ares.wiener import wiener_mean
from manticore.arrays import Array, Field
from manticore.errors import require, require_count
from manticore.forward import ForwardModel, Linear
from manticore.galaxies.model import LOG_NBAR
from manticore.posterior.target import Draw, Target
from manticore.shells import Shells
from manticore.survey import Survey
from manticore.terms.parameter import Parameter, Priors

LINEAR_BIAS = Parameter("bias", centre=1.0, width=2.0, low=0.0, high=10.0)
LOG_EXCESS_NOISE = Parameter("log_excess_noise", centre=0.0, width=1.0, low=-3.0, high=6.0)
_FEWEST_MODES = 6


class Ares(Target):
    """p(δ, P(k), b, N̄ | counts), for today's linear density δ. Pass it to `sample`.

    The spectrum is the cosmology's, times a free ratio in each shell.

    reference: the sub-catalogue whose bias is held at `reference_bias`, counted from 1 among all of
        the selection's. By default, the one with the most galaxies.
    min_response: a sub-catalogue ignores voxels up to this response. There the Gaussian noise model
        fails: a galaxy has the weight 1/R in N̄.
    shell_width: in ln k. No shell is thinner than the fundamental.
    prior_modes: each ratio has an inverse-gamma prior, as if so many modes had a ratio of 1.
    growth: whether δ grows along the line of sight.
    free_noise: whether each sub-catalogue's noise has a sampled factor. Without one, as in the
        paper, any excess of scatter raises N̄, and so lowers the spectrum.
    parameters: the priors of ln N̄, of the bias, and of that factor's logarithm.
    """

    def __init__(
        self,
        survey: Survey,
        *,
        reference: int | None = None,
        reference_bias: float = 1.0,
        min_response: float = 0.05,
        shell_width: float = 0.05,
        prior_modes: float = 0.2,
        growth: bool = True,
        free_noise: bool = True,
        parameters: Sequence[Parameter] = (LOG_NBAR, LINEAR_BIAS, LOG_EXCESS_NOISE),
        device: str = "cpu",
        dtype: DTypeLike = "float32",
    ) -> None:
        require(0 <= shell_width <= 1, f"shell_width must lie from 0 to 1, not {shell_width}.")
        require(0 < prior_modes < np.inf, f"prior_modes must be positive, not {prior_modes}.")
        require(reference_bias > 0, f"reference_bias must be positive, not {reference_bias}.")
        parameters[1].checked(reference_bias, 1)
        self.survey, self.parameters = (
            survey.above(min_response),
            parameters[: 3 if free_noise else 2],
        )
        self._priors = Priors(self.parameters)
        self.model = ForwardModel(
            survey.grid, survey.cosmology, Linear(), device=device, dtype=dtype, slabs=survey.slabs
        )
        self.reference = _column(self.survey, reference)
        """Its column in `theta`."""
        self._settings = {
            "reference": self.reference,
            "reference_bias": reference_bias,
            "min_response": min_response,
            "shell_width": shell_width,
            "prior_modes": prior_modes,
            "growth": growth,
        }
        self.reference_bias, self._growth = reference_bias, growth
        self.shells = Shells(self.model, _FEWEST_MODES, shell_width, with_mean=False)
        self.bands = BandPowers(
            self.shells.of_entry, self.shells.modes, self.model.amplitude**2, prior_modes
        )

    @cached_property
    def likelihood(self) -> LinearCounts:
        return LinearCounts(self.survey, self._growth)

    @cached_property
    def field(self) -> MessengerField:
        model = self.model
        return MessengerField(
            model.grid.n, self.likelihood.terms, model.dtype, model.device, model.slabs
        )

    @cached_property
    def large_scales(self) -> LargeScales:
        return LargeScales(self.model.isotropic, self.likelihood.terms[0], self.bands)

    @cached_property
    def mean_template(self) -> Field:
        """The field that best explains a doubling of every galaxy count."""
        theta = self.initial_theta()
        source = self.likelihood.terms[1] @ -self.likelihood.weights(theta)[:, 1]
        precision = self.likelihood.precision_and_source(theta)[0]
        return self._solve(self.bands.fiducial, precision, source, tolerance=0.01)

    def release(self) -> None:
        for name in ("field", "mean_template"):
            vars(self).pop(name, None)

    def log_prior(self, theta: Array) -> Array:
        """For each column."""
        return self._priors.log_prior(theta)

    def initial_theta(self) -> Array:
        theta = super().initial_theta()
        theta[1] = self.reference_bias
        return theta

    def wiener_mean(self, theta: ArrayLike | None = None, ratios: ArrayLike = 1.0) -> Field:
        """The mean of δ, given the galaxy parameters, and the spectrum's ratio to the cosmology's.

        By default N̄ is that of a uniform universe, and every bias is the reference's.
        """
        self.survey.require_sound()
        first = self.initial_theta()
        theta = first if theta is None else np.asarray(theta, float)
        require(theta.shape == first.shape, f"theta must have shape {first.shape}.")
        ratios, count = np.asarray(ratios, float), len(self.bands.modes)
        is_power = ratios.size in (1, count) and (np.isfinite(ratios) & (ratios > 0)).all()
        require(is_power, f"ratios must be 1 or {count} positive numbers.")
        variance = self.bands.variance(np.broadcast_to(ratios, count))
        return self._solve(variance, *self.likelihood.precision_and_source(theta), tolerance=1e-3)

    def _solve(self, variance: Array, precision: Array, source: Array, tolerance: float) -> Field:
        model, shape = self.model, self.model.shape
        q, j = (
            model.device.as_field("theta", x.reshape(shape), shape, model.dtype)
            for x in (precision, source)
        )
        return wiener_mean(model.isotropic, variance, q, j, tolerance)

    def fields(self, draw: Draw) -> dict[str, Field]:
        amplitudes = np.sqrt(draw.checks["power"] / self.fiducial_power)
        return super().fields(replace(draw, noise=self.shells.scaled(draw.noise, amplitudes)))

    def expected_counts(self, draw: Draw) -> Iterator[tuple[Array, Array]]:
        density = self.model.device.to_host(draw.density).ravel()
        response, grown = self.survey.active_response.tocsc(), self.likelihood.terms[1].tocsc()
        for (log_nbar, bias), ends in zip(draw.theta[:2].T, pairwise(response.indptr), strict=True):
            own = slice(*ends)
            voxels = response.indices[own]
            contrast = bias * grown.data[own] * density[voxels]
            yield voxels, np.exp(log_nbar) * (response.data[own] + contrast)

    def bias_curves(self, draw: Draw, densities: Array) -> Array:
        return np.asarray(1 + np.outer(draw.theta[1], densities - 1))

    def describe(self) -> dict[str, Any]:
        settings = self._settings | {"parameters": self.parameters}
        return {**self.model.describe(), "survey": self.survey, "ares": settings, "priors": ()}


def _column(survey: Survey, reference: int | None) -> int:
    if reference is None:
        return int(survey.totals[survey.active].argmax())
    require_count("The reference sub-catalogue", reference)
    numbers = (survey.active + 1).tolist()
    require(
        reference in numbers,
        f"The reference must be a sub-catalogue with galaxies: {', '.join(map(str, numbers))}.",
    )
    return int(numbers.index(reference))
