"""The choice of the long modes that a survey leaves free."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import eigh

from manticore.arrays import Array
from manticore.devices import get_device
from manticore.forward.long_waves import SOFTENING, Flow, FlowOnNodes, WideBox, along_sightlines
from manticore.galaxies.pooled.sample import FluxLimitedSample
from manticore.machine import on_one_thread
from manticore.randomness import stream
from manticore.separable import along_axes
from manticore.survey import Selection, Survey

_REACH = 6  # fundamentals
_CELLS = 20  # along each side of the box, for the sums over the survey
_BIAS = 1.2
_SCATTER_VOLUME = 150.0  # (Mpc/h)³: however many galaxies there are, their noise has this power
_MOST_MODES = 128
_SHORTEST_RIDGE = 2.0  # prior deviations
_OUTER_PROBES = 48
_SWEEPS = 3
_FAINT = 0.01  # of the prior's precision: it keeps the sources that no galaxy sees from vanishing


@dataclass(frozen=True)
class FreeModes:
    """Two matrices with the same number of orthonormal rows.

    axes: directions among the `LongestModes` of the noise, which the simulation does not get.
    sources: the combinations of those directions' amplitudes and then of the wide box's outer
        noise, to which the counts respond the most.
    """

    axes: Array
    sources: Array


class Surroundings:
    """The matter outside a `survey`, whose pull moves all that is in it. Give one to `Posterior`.

    The flows that the counts leave free are then followed in linear theory and not by the
    simulation, so that they mix quickly. docs/surroundings.md has the method and its limits.

    beyond_box: whether they include those from outside the box, which give it a bulk flow, a tide
        and a mean density. Only a periodic mock has none.

    One object serves any grid of the survey's box, and so every stage of a warm-up.
    """

    def __init__(self, survey: Survey, *, beyond_box: bool = True) -> None:
        self.survey, self.beyond_box = survey, beyond_box
        self.reach = int(np.clip(survey.grid.n // 4, 1, _REACH))
        self.inner_shape = (2 * self.reach + 1,) * 3
        self.wide_box = WideBox(survey.grid, survey.cosmology, self.reach)

    def describe(self) -> dict[str, Any]:
        """Its settings. The modes follow from the survey."""
        return {"beyond_box": self.beyond_box}

    @cached_property
    def modes(self) -> FreeModes:
        """They depend on where the survey looks and how deeply, but not on what it finds there."""
        linear = _LinearSurvey(self.survey, self.wide_box)

        def choose() -> FreeModes:
            with on_one_thread():
                axes = self._free_axes(linear)
                return FreeModes(axes, self._sources(linear, axes))

        return self.survey.slabs.on_root(choose)

    def potentials(self, axes: Array, simulated: Array, sources: Array) -> tuple[Array, Array]:
        """Those of the flows that the simulation lacks: from the free `axes`, and from beyond the
        box. `simulated` has the simulation's `LongestModes`."""
        free, outer = self.parted(axes, sources)
        periodic = self.wide_box.periodic(free)
        if not self.beyond_box:
            return periodic, 0 * periodic
        return periodic, self.wide_box.correction(simulated + free, outer)

    def potentials_adjoint(self, axes: Array, by_sum: Array) -> tuple[Array, Array]:
        """The gradients by `simulated` and by `sources`, given that by the potentials' sum."""
        by_inner, by_outer = self.wide_box.correction_adjoint(self.beyond_box * by_sum)
        by_free = by_inner + self.wide_box.periodic_adjoint(by_sum)
        return by_inner, np.append(np.einsum("am,m", axes, by_free.ravel()), by_outer)

    def parted(self, axes: Array, sources: Array) -> tuple[Array, Array]:
        """The `LongestModes` along the free axes, and the wide box's outer noise."""
        free, outer = np.split(sources, [len(axes)])
        inner = np.einsum("a,am", free, axes).reshape(self.inner_shape)
        return inner, outer.reshape(self.wide_box.outer_shape)

    def _free_axes(self, linear: _LinearSurvey) -> Array:
        """The modes whose displacement of the galaxies is the most uncertain, in linear theory."""
        squares = sum(np.ix_(*[np.arange(-self.reach, self.reach + 1) ** 2] * 3))
        used = np.flatnonzero((squares > 0) & (squares <= (self.reach + 0.5) ** 2))
        units = np.eye(np.size(squares))[used]
        responses = (linear(self.wide_box.periodic(x.reshape(self.inner_shape))) for x in units)
        counts, shifts = map(np.array, zip(*responses, strict=True))
        precision = np.eye(len(used)) + counts @ counts.T
        if self.beyond_box:  # the counts cannot measure what a flow from there could mimic
            outer = self._outer_responses(linear)
            shared = outer @ counts.T
            precision -= shared.T @ np.linalg.solve(np.eye(len(outer)) + outer @ outer.T, shared)
        squared_lengths, vectors = eigh(shifts @ shifts.T, precision)
        lengths, prior_shares = np.sqrt(abs(squared_lengths)), np.square(vectors).sum(axis=0)
        is_free = (lengths > _SHORTEST_RIDGE) & (lengths * prior_shares > 1)
        return np.asarray(np.linalg.qr(vectors[:, is_free][:, -_MOST_MODES:])[0].T @ units)

    def _outer_responses(self, linear: _LinearSurvey) -> Array:
        """Those of the counts to the combinations of outer noise that they see best."""
        box, rng = self.wide_box, stream(0, "outer noise")

        def response(outer: Array) -> Array:
            return linear(box.wide(np.zeros(self.inner_shape), outer.reshape(box.outer_shape)))[0]

        probes = map(response, rng.standard_normal((_OUTER_PROBES, *box.outer_shape)))
        seen = [box.correction_adjoint(linear.counts_adjoint(x))[1].ravel() for x in probes]
        return np.array([response(x) for x in np.linalg.qr(np.transpose(seen))[0].T])

    def _sources(self, linear: _LinearSurvey, axes: Array) -> Array:
        sources = np.eye(len(axes), len(axes) + np.prod(self.wide_box.outer_shape))
        for _ in range(_SWEEPS if self.beyond_box and len(axes) else 0):
            for row in sources:
                counts = linear(np.add(*self.potentials(axes, np.zeros(self.inner_shape), row)))[0]
                row *= _FAINT
                row += self.potentials_adjoint(axes, linear.counts_adjoint(counts))[1]
            # This way of making them orthonormal does not depend on the basis that `axes` has.
            values, vectors = eigh(sources @ sources.T)
            sources = (vectors / np.sqrt(values)) @ vectors.T @ sources
        return sources


def information(survey: Survey) -> Array:
    """The inverse variance of the galaxies' contrast in each of this rank's voxels."""
    active, grid = survey.active, survey.grid
    counts = survey.active_response @ (survey.totals[active] / survey.volumes[active])
    weights = counts / (1 + counts * _SCATTER_VOLUME / grid.spacing**3)
    return np.asarray(weights.reshape(survey.slabs.shape(grid.n)))


class _LinearSurvey:
    """The survey on a coarse grid, in linear theory, with its mean density of galaxies unknown."""

    def __init__(self, survey: Survey, wide_box: WideBox) -> None:
        grid, cells = survey.grid, min(survey.grid.n, _CELLS)
        binning = (np.arange(grid.n) * cells // grid.n == np.arange(cells)[:, None]).astype(float)
        own = binning[:, survey.slabs.planes(grid.n)]
        weights = information(survey)
        rocket: Array = np.zeros(1)
        if isinstance(survey.selection, Selection):
            rocket = FluxLimitedSample.of_survey(survey).rocket.reshape(weights.shape)
        self._weights, slopes = (
            survey.slabs.sum(along_axes([own, binning, binning], x))
            for x in (weights, weights * rocket)
        )
        self._seen = self._weights > 0
        self._root = np.sqrt(self._weights[self._seen])
        axis = binning @ grid.axis / binning.sum(axis=1)
        where = [axis] * 3, np.array(grid.centre), get_device("cpu"), np.float64
        self._nodes = FlowOnNodes(wide_box.k, *where)
        self._rate = float(survey.cosmology.growth.rates(1.0)[0])
        self._spacing, places = grid.spacing, self._nodes.positions
        slopes /= np.where(self._seen, self._weights, 1)
        per_outflow = self._rate * slopes / (sum(x * x for x in places) + SOFTENING**2)
        self._rocket = np.array([per_outflow * x for x in places])

    def __call__(self, potential: Array) -> tuple[Array, Array]:
        """The change in the counts over their noise, and the weighted shift of the galaxies in
        voxels. The length of the latter is about that of the ridge that the noise has to follow."""
        flow = self._nodes(potential)
        radial = along_sightlines(flow.displacement, self._nodes.positions)
        shifts = (np.array(flow.displacement) + self._rate * np.array(radial))[:, self._seen]
        rocket = (self._rocket * flow.displacement).sum(axis=0)
        contrast = (_BIAS * flow.density + self._rate * flow.crowding + rocket)[self._seen]
        return self._centred(self._root * contrast), (self._root * shifts).ravel() / self._spacing

    def counts_adjoint(self, by_counts: Array) -> Array:
        by_contrast = np.zeros_like(self._weights)
        by_contrast[self._seen] = self._root * self._centred(by_counts)
        by_flow = Flow(_BIAS * by_contrast, [*self._rocket * by_contrast], self._rate * by_contrast)
        return self._nodes.adjoint(by_flow)

    def _centred(self, values: Array) -> Array:
        return np.asarray(values - self._root * (self._root @ values) / self._weights.sum())
