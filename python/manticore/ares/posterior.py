"""The ARES posterior: a Gaussian field with a free spectrum (Lavaux & Jasche 2016, section 3.1)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from manticore.ares.counts import PARAMETERS, LinearCounts
from manticore.ares.model import FreeSpectrum
from manticore.ares.sweeps import Messenger
from manticore.arrays import Field
from manticore.errors import require, require_count
from manticore.forward import ForwardModel, Linear
from manticore.survey import Survey
from manticore.terms.parameter import Parameter


class Ares(FreeSpectrum):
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
        parameters: Sequence[Parameter] = PARAMETERS,
        device: str = "cpu",
        dtype: DTypeLike = "float32",
    ) -> None:
        require(0 <= shell_width <= 1, f"shell_width must lie from 0 to 1, not {shell_width}.")
        require(0 < prior_modes < np.inf, f"prior_modes must be positive, not {prior_modes}.")
        require(reference_bias > 0, f"reference_bias must be positive, not {reference_bias}.")
        parameters[1].checked(reference_bias, 1)
        survey = survey.above(min_response)
        model = ForwardModel(
            survey.grid, survey.cosmology, Linear(), device=device, dtype=dtype, slabs=survey.slabs
        )
        start = {parameters[1].name: reference_bias}
        counts = LinearCounts(
            model, survey, parameters[: 3 if free_noise else 2], growth, start=start
        )
        column = _column(survey, reference)
        super().__init__(counts, column, reference_bias, shell_width, prior_modes)
        self._settings = {
            "reference": self.reference,
            "reference_bias": reference_bias,
            "min_response": min_response,
            "shell_width": shell_width,
            "prior_modes": prior_modes,
            "growth": growth,
        }

    def default_sampler(self) -> Messenger:
        """The accelerated messenger method."""
        return Messenger()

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
        return self.solve(variance, *self.likelihood.precision_and_source(theta), tolerance=1e-3)

    def describe(self) -> dict[str, Any]:
        """All the settings that define it, which a resumed run must share."""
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
