"""The likelihood of all the galaxy counts, as a sum over every observed voxel. It serves where a
histogram of the density cannot: with a `Modulation`, or a `VoxelLikelihood`."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from operator import add
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike

from manticore.arrays import Array, Field, namespace
from manticore.compiled import core
from manticore.devices import Device, get_device
from manticore.forward import ForwardModel
from manticore.galaxies.histogram_sums import log_factorials
from manticore.galaxies.laws import bias_terms, empty_terms, occupied_terms, suits_any_device
from manticore.galaxies.model import GALAXIES
from manticore.galaxies.modulation import Modulation
from manticore.galaxies.scatter import Likelihood, VoxelLikelihood, VoxelTerms
from manticore.parallel import Ranks
from manticore.survey import Survey
from manticore.terms.histogram import Histogram, log_density, log_density_slope
from manticore.terms.term import Conditional, Contribution, FieldState
from manticore.terms.voxels import VoxelList

_CHUNK = 2**16  # voxels, whose arrays then stay in cache
_pool = cache(ThreadPoolExecutor)


@dataclass(frozen=True)
class _Chunk:
    """Voxels of one sub-catalogue that all hold galaxies, or that are all empty."""

    column: int
    span: slice
    is_occupied: bool
    counts: Field
    log_response: Field
    templates: Field


class _Sums(NamedTuple):
    """For each sub-catalogue. `by_theta` leaves out what acts through ⟨B⟩ and b_φ."""

    values: Array
    by_log_mean: Array
    by_response: Array
    by_theta: Array


class VoxelSums:
    """The counts' log-likelihood, with a term for every observed voxel. It works on the model's
    device if both laws can, and otherwise on the host."""

    def __init__(self, survey: Survey, modulation: Modulation, model: ForwardModel) -> None:
        self._modulation, self._voxels, dtype = modulation, survey.grid.size, model.dtype
        laws, host = (modulation.galaxies.bias, modulation.galaxies.likelihood), get_device("cpu")
        self._device = device = model.device if all(map(suits_any_device, laws)) else host
        size = _CHUNK if device is host else survey.grid.size
        response, counts = survey.active_response.tocsc(), survey.counts[:, survey.active]
        self._chunks, voxels, start = [], [np.zeros(0, np.intp)], 0
        for column, ends in enumerate(pairwise(response.indptr)):
            own, seen = response.indices[slice(*ends)], response.data[slice(*ends)]
            found = counts[:, [column]].toarray()[own, 0]
            arrays = found, np.log(seen, dtype=float), modulation.templates[column]
            for is_occupied in True, False:
                kind = np.flatnonzero((found > 0) == is_occupied)
                for rows in (kind[i : i + size] for i in range(0, len(kind), size)):
                    parts = (device.upload(x[..., rows].astype(dtype)) for x in arrays)
                    span = slice(start, start + len(rows))
                    self._chunks.append(_Chunk(column, span, is_occupied, *parts))
                    voxels.append(own[rows])
                    start += len(rows)
        self._entries = VoxelList(
            np.concatenate(voxels), counts.shape[0], model.device, device is host
        )
        self._slabs, self._dtype = survey.slabs, dtype
        is_count = not isinstance(modulation.galaxies.likelihood, VoxelLikelihood)
        self._log_factorials = log_factorials(survey) if is_count else 0.0

    def __call__(self, state: FieldState, theta: Array) -> Contribution:
        """The log-likelihood and its gradients. `theta` has every galaxy parameter."""
        assert state.histogram
        given, entries = self._conditional(state), self._entries
        by_log_rho, by_potential = map(namespace(given.contrast).empty_like, [given.contrast] * 2)
        values, by_theta, by_box = given.evaluate(theta, None, (by_log_rho, by_potential))
        by_weights = np.zeros_like(state.histogram.weights)
        by_weights[-1] = by_box / self._voxels
        by_contrast = by_log_rho * log_density_slope(given.contrast)
        return Contribution(
            float(values.sum()) - self._log_factorials,
            by_density=entries.adjoint(by_contrast, state.density),
            by_weights=by_weights,
            by_blocks={GALAXIES: by_theta},
            by_potential=None
            if state.potential is None
            else entries.adjoint(by_potential, state.potential),
        )

    def given(self, state: FieldState) -> Conditional:
        """Each sub-catalogue's log-likelihood for this field, as a function of its parameters."""
        return self._conditional(state)

    def _conditional(self, state: FieldState) -> _VoxelConditional:
        assert state.histogram
        potential = None if state.potential is None else self._entries.of(state.potential)
        contrast = self._entries.of(state.density)
        fixed = self._modulation, self._slabs, self._chunks, self._device, self._dtype
        return _VoxelConditional(*fixed, state.histogram, contrast, potential)


class _VoxelConditional:
    """The likelihood for one field, whose values are given in the chunks' voxels."""

    def __init__(
        self,
        modulation: Modulation,
        slabs: Ranks,
        chunks: Sequence[_Chunk],
        device: Device,
        dtype: DTypeLike,
        histogram: Histogram,
        contrast: Field,
        potential: Field | None,
    ) -> None:
        self._modulation, self._galaxies, self._chunks = modulation, modulation.galaxies, chunks
        self._histogram, self.contrast, self._potential = histogram, contrast, potential
        self._slabs, self._log_rho = slabs, log_density(contrast, contrast.dtype)
        self._device, self._dtype, likelihood = device, dtype, self._galaxies.likelihood
        self._own_form = likelihood if isinstance(likelihood, VoxelLikelihood) else None

    def __call__(self, theta: Array, columns: Array) -> Array:
        return self.evaluate(theta, columns)[0]

    def gradient(self, theta: Array) -> Array:
        return self.evaluate(theta)[1]

    def approximation(self) -> Conditional:
        return self

    def evaluate(
        self,
        theta: Array,
        subcatalogues: Array | None = None,
        by_fields: tuple[Field, Field] | None = None,
    ) -> tuple[Array, Array, Array]:
        """The log-likelihoods, and the gradients by theta and by the box's histogram over its size.

        by_fields: arrays that get the gradients by each entry's ln ρ and potential.
        """
        galaxies, histogram, device = self._galaxies, self._histogram, self._device
        columns = range(theta.shape[1]) if subcatalogues is None else subcatalogues
        place = {int(column): i for i, column in enumerate(columns)}
        nodes = galaxies.bias_at_nodes(histogram, theta, slopes=True)
        response, response_slopes = self._modulation.response(theta)
        settings = device.upload(
            np.vstack([nodes.log_box_mean, response, theta]).astype(self._dtype)
        )

        def of_chunk(chunk: _Chunk) -> Field:
            with np.errstate(all="ignore"):
                return self._chunk_sums(chunk, settings[:, place[chunk.column]], by_fields)

        chunks = [chunk for chunk in self._chunks if chunk.column in place]
        is_threaded = device.name == "cpu" and self.contrast.size > _CHUNK
        each = _pool(core.thread_count()).map if is_threaded else map
        rows = np.zeros((3 + len(theta), len(place)))
        for chunk, found in zip(chunks, list(each(of_chunk, chunks)), strict=True):
            rows[:, place[chunk.column]] += device.to_host(found)
        rows = self._slabs.sum(rows)
        sums = _Sums(rows[0], rows[1], rows[2], rows[3:])
        by_bias = galaxies.split(sums.by_theta)[1]
        by_bias -= sums.by_log_mean * nodes.box_mean_slopes
        by_bias += sums.by_response * response_slopes
        return sums.values, sums.by_theta, -np.einsum("c,cn->n", sums.by_log_mean, nodes.bias)

    def _chunk_sums(
        self, chunk: _Chunk, settings: Field, by_fields: tuple[Field, Field] | None
    ) -> Field:
        """One column of `_Sums`."""
        galaxies, log_rho = self._galaxies, self._log_rho[chunk.span]
        xp, matvec = namespace(log_rho), self._device.matvec
        (log_box_mean, response), theta = settings[:2], settings[2:]
        log_nbar, of_bias, of_likelihood = galaxies.split(theta)
        potential = None if self._potential is None else self._potential[chunk.span]

        log_uniform = chunk.log_response + log_nbar
        if galaxies.foregrounds:
            log_uniform += matvec(chunk.templates.T, galaxies.amplitudes(theta))
        log_bias, by_log_rho, *by_bias = bias_terms(galaxies.bias, log_rho, of_bias)
        log_mean = log_uniform + (log_bias - log_box_mean)
        if potential is not None:
            log_mean += response * potential
        if self._own_form:
            arguments = chunk.counts, log_mean, log_uniform, log_rho, of_likelihood
            terms = self._own_form.voxel_terms(*arguments)
        else:
            likelihood = cast(Likelihood, galaxies.likelihood)
            terms = _count_terms(likelihood, chunk, log_mean, log_rho, of_likelihood)

        by_log_mean, by_log_uniform = terms.by_log_mean, terms.by_log_mean + terms.by_log_uniform
        if by_fields:
            by_fields[0][chunk.span] = by_log_mean * by_log_rho + terms.by_log_rho
            by_fields[1][chunk.span] = by_log_mean * response
        sums = [
            xp.sum(xp.astype(terms.values, xp.float64)),
            xp.sum(by_log_mean),
            xp.zeros_like(response) if potential is None else xp.sum(by_log_mean * potential),
            xp.sum(by_log_uniform),
            *(xp.sum(by_log_mean * slope) for slope in by_bias),
            *map(xp.sum, terms.by_theta),
            *(matvec(chunk.templates, by_log_uniform) if galaxies.foregrounds else ()),
        ]
        return xp.stack(sums)


def _count_terms(
    likelihood: Likelihood, chunk: _Chunk, log_mean: Field, log_rho: Field, theta: Field
) -> VoxelTerms:
    """Without ln N!."""
    minus_mean = -namespace(log_mean).exp(log_mean)
    values, *slopes = (minus_mean * term for term in empty_terms(likelihood, log_rho, theta))
    slopes = [values, *slopes]
    if chunk.is_occupied:
        more = occupied_terms(likelihood, chunk.counts, log_mean, log_rho, theta)
        values, *slopes = map(add, [values, *slopes], more)
    return VoxelTerms(values, slopes[0], 0.0, slopes[1], slopes[2:])
