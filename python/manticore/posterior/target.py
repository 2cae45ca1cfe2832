"""What a run needs of the posterior that it samples."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from manticore.arrays import Array, Field
from manticore.forward import ForwardModel
from manticore.parallel import Teams
from manticore.posterior.terms import PriorTerm
from manticore.shells import Shells
from manticore.survey import Survey
from manticore.terms.histogram import Histogram
from manticore.terms.parameter import Parameter
from manticore.terms.primordial import Primordial
from manticore.terms.term import Progress


@dataclass(frozen=True)
class Draw:
    """Where an iteration ends. `density` is the contrast as the survey sees it, and `checks` are
    further arrays for the trace, among them f_NL and σ₈ if those are sampled."""

    log_density: float
    log_likelihood: float
    noise: Field
    density: Field
    theta: Array
    checks: dict[str, Array]
    histogram: Histogram | None = None
    """That of `density`, if it is known."""


class Target(ABC):
    """`theta` has a row for each of `parameters`, of which the first is ln N̄, and a column for each
    of the survey's active sub-catalogues."""

    model: ForwardModel
    survey: Survey
    parameters: Sequence[Parameter]
    priors: Sequence[PriorTerm] = ()
    primordial = Primordial()

    @cached_property
    def shells(self) -> Shells:
        """Those in which a run records power."""
        return Shells(self.model)

    @cached_property
    def fiducial_power(self) -> Array:
        """The cosmology's mean P in each shell [(Mpc/h)³]."""
        return self.shells.mean(self.model.amplitude**2) * self.model.grid.spacing**3

    def initial_theta(self) -> Array:
        """The priors' centres, and the N̄ of a uniform universe."""
        survey, centres = self.survey, [p.centre for p in self.parameters]
        theta = np.repeat(np.array(centres)[:, None], len(survey.active), axis=1)
        theta[0] = np.log(survey.totals[survey.active] / survey.volumes[survey.active])
        return theta

    def fields(self, draw: Draw) -> dict[str, Field]:
        """`initial_density`, and today's real-space `density` and `velocity`."""
        initial = self.model.initial_density(draw.noise)
        return {"initial_density": initial, **self.model.fields(draw.noise)}

    def prepare(self, progress: Progress, teams: Teams) -> None:
        """Does the priors' long preparations now, where they can be watched and shared."""
        for prior in self.priors:
            if hasattr(prior, "prepare"):
                prior.prepare(progress, teams)

    @abstractmethod
    def release(self) -> None:
        """Frees its copies of the survey on the device. They come back when next needed."""

    @abstractmethod
    def expected_counts(self, draw: Draw) -> Iterator[tuple[Array, Array]]:
        """For each active sub-catalogue, the voxels that it sees and its mean count in them."""

    @abstractmethod
    def bias_curves(self, draw: Draw, densities: Array) -> Array:
        """For each active sub-catalogue, its density over N̄ at the given values of ρ."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """All that defines it."""
