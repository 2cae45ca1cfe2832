"""The galaxy counts as a term of the posterior."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array
from manticore.devices import on_host
from manticore.errors import require, require_choice
from manticore.forward import ForwardModel
from manticore.galaxies.foregrounds import voxel_templates
from manticore.galaxies.histogram_sums import HistogramSums
from manticore.galaxies.model import GALAXIES, GalaxyModel
from manticore.galaxies.modulation import Modulation
from manticore.galaxies.scatter import VoxelLikelihood
from manticore.galaxies.voxel_sums import VoxelSums
from manticore.survey import Survey
from manticore.terms import Block, Conditional, Contribution, FieldState, Parameter, Term, Values
from manticore.terms.histogram import Histogram, Histogrammer
from manticore.terms.primordial import Primordial
from manticore.terms.term import CALL_WORK

CURVE_DENSITIES = np.geomspace(0.05, 100, 40)
"""The values of ρ at which each sample's bias curves are saved."""

_WORK_PER_VOXEL = 60


class SurveyTerm(Term):
    """Any likelihood of a survey's counts. Its one block, "galaxies", has ln N̄ in the first row,
    and by default a column for each of the survey's active sub-catalogues.

    Chains start from the N̄ of a uniform universe. The `options` are those of `Block`.
    """

    averaged = frozenset({"expected_counts"})

    def __init__(
        self,
        model: ForwardModel,
        survey: Survey,
        parameters: Sequence[Parameter],
        start: Mapping[str, ArrayLike] | None = None,
        columns: int | None = None,
        **options: Any,
    ) -> None:
        require(model.grid == survey.grid, "The model and the survey must share one grid.")
        require(model.slabs is survey.slabs, "The model and the survey must have the same slabs.")
        for name in options.get("held", ()):
            require_choice("parameter to hold", name, [p.name for p in parameters[1:]])
        self.model, self.survey = model, survey
        uniform = {parameters[0].name: np.log(self.uniform_densities())}
        self.block = Block(
            parameters,
            (columns or len(survey.active),),
            start={**uniform, **(start or {})},
            longest_step=1,
            **options,
        )
        self.blocks = {GALAXIES: self.block}

    def uniform_densities(self) -> Array:
        """Each active sub-catalogue's N̄ in a uniform universe."""
        survey = self.survey
        return np.asarray(survey.totals[survey.active] / survey.volumes[survey.active])

    @cached_property
    def histogrammer(self) -> Histogrammer:
        """Makes the histogram of a density within each sub-catalogue's window."""
        return Histogrammer(self.survey.active_response, self.model)

    def release(self) -> None:
        """Frees the device's copies of the survey."""
        vars(self).pop("histogrammer", None)

    @abstractmethod
    def expected_counts(self, state: FieldState, theta: Array) -> Iterator[tuple[Array, Array]]:
        """For each active sub-catalogue, the voxels that it sees and its mean count λ in them."""

    @abstractmethod
    def bias_curves(self, state: FieldState, theta: Array, densities: Array) -> Array:
        """The galaxy density over N̄ at each value of ρ, with shape (sub-catalogues, densities)."""

    def records(self, state: FieldState, values: Values) -> Mapping[str, Array]:
        """The parameters, the bias curves, and λ summed over voxels and over sub-catalogues."""
        theta, expected, totals = values[GALAXIES], np.zeros(self.model.shape), []
        for voxels, mean in self.expected_counts(state, theta):
            expected.ravel()[voxels] += mean
            totals.append(mean.sum())
        return {
            "theta": self.block.free_rows(theta),
            "expected_totals": self.survey.slabs.sum(totals),
            "bias_curves": self.bias_curves(state, theta, CURVE_DENSITIES),
            "expected_counts": expected,
        }

    def on_finer_grid(self, values: Values, coarse_n: int) -> Values:
        """N̄ counts the galaxies in a voxel, so it shrinks with the voxel's volume."""
        theta = values[GALAXIES].copy()
        theta[0] += 3 * np.log(coarse_n / self.model.grid.n)
        return {GALAXIES: theta}


class GalaxyCounts(SurveyTerm):
    """ln L = Σ ln p(N | λ, ρ) over voxels and sub-catalogues: equation 26 of McAlpine et al.
    (2025).

    `galaxies` gives λ and p. Any parameter but ln N̄ can be `held`.
    """

    def __init__(
        self,
        model: ForwardModel,
        survey: Survey,
        galaxies: GalaxyModel,
        held: Mapping[str, ArrayLike],
        primordial: Primordial,
    ) -> None:
        joint_axes = 3 + len(galaxies.foregrounds)
        super().__init__(model, survey, galaxies.parameters, held=held, joint_axes=joint_axes)
        self.galaxies, self._p = galaxies, primordial.p
        has_own_form = isinstance(galaxies.likelihood, VoxelLikelihood)
        self.is_direct = bool(has_own_form or galaxies.foregrounds or primordial.f_nl)
        """Whether every observed voxel has a term of its own, and not only the occupied ones."""

    def __call__(self, state: FieldState, values: Values) -> Contribution:
        """The log-likelihood, and its gradients."""
        return self._sums(state, values[GALAXIES])

    def given(self, state: FieldState, values: Values, block: str) -> Conditional:
        """Each sub-catalogue's log-likelihood, as a function of its own parameters."""
        return self._sums.given(state)

    def expected_counts(self, state: FieldState, theta: Array) -> Iterator[tuple[Array, Array]]:
        """For each active sub-catalogue, the voxels that it sees and its mean count λ in them."""
        response, density = self.survey.active_response, on_host(state.density)
        expected = self.galaxies.expected_counts(response, density, self._histogram(state), theta)
        if not self.is_direct:
            return expected
        potential = None if state.potential is None else on_host(state.potential)
        return self._modulation.applied(expected, theta, potential)

    def bias_curves(self, state: FieldState, theta: Array, densities: Array) -> Array:
        """B/⟨B⟩ at each value of ρ, with shape (sub-catalogues, densities)."""
        return self.galaxies.bias_curves(self._histogram(state), theta, densities)

    def release(self) -> None:
        """Frees the device's copies of the survey."""
        super().release()
        for name in ("_sums", "_modulation"):
            vars(self).pop(name, None)

    def work(self, steering: bool = False) -> float:
        """It grows with the voxels that have a term of their own."""
        if self.is_direct:
            return float(CALL_WORK + _WORK_PER_VOXEL * self.survey.active_response.nnz)
        return CALL_WORK + (0 if steering else _WORK_PER_VOXEL * self.survey.counts.nnz / 4)

    def describe(self) -> dict[str, Any]:
        """The survey, the laws and the held values."""
        laws = {part.name: getattr(self.galaxies, part.name) for part in fields(self.galaxies)}
        return {"survey": self.survey, **laws, "held": self.block.held_values()}

    @cached_property
    def _sums(self) -> HistogramSums | VoxelSums:
        if self.is_direct:
            return VoxelSums(self.survey, self._modulation, self.model)
        return HistogramSums(self.survey, self.galaxies, self.model)

    @cached_property
    def _modulation(self) -> Modulation:
        survey = self.survey
        where = survey.selection, survey.grid, survey.cosmology, survey.active_response.tocsc()
        templates = voxel_templates(self.galaxies.foregrounds, *where, survey.active, survey.slabs)
        return Modulation(self.galaxies, templates, self._p)

    def _histogram(self, state: FieldState) -> Histogram:
        return state.histogram or self.histogrammer(state.density)
