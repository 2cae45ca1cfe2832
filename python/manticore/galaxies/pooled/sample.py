"""What a flux-limited survey would find in each voxel of a uniform universe: how many galaxies, how
luminous they are, and how their number responds to their motion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.integrate import cumulative_trapezoid

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.grid import Grid
from manticore.survey import Selection, Survey
from manticore.survey.selection import Subcatalogue

_PSEUDO_COUNT = 10.0  # galaxies by which each bin's factor is drawn towards 1
_SWEEPS = 300
_NODES = 2001
_NARROWEST = 0.25  # magnitudes: the range that stands for a flux bin at the edge of its reach
_MAGNITUDES_PER_LOG = 5 / np.log(10)


@dataclass(frozen=True)
class FluxLimitedSample:
    """Each array but `densities` has a value for each of this rank's voxels, in C order.

    densities: each sub-catalogue's galaxies where its response is 1, as a share of the Schechter
        function's in the selection's whole range of absolute magnitudes.
    uniform: the sum of those densities times the responses.
    luminosity: the mean L/L* of the galaxies that are seen there.
    magnitude, magnitude_variance: the mean and the variance of their absolute magnitudes.
    rocket: the slope of the logarithm of their number against ln(s/r), where a redshift gives the
        distance s to a galaxy that is truly at r. If r < s, the survey sees fainter galaxies.
    """

    densities: Array
    uniform: Array
    luminosity: Array
    magnitude: Array
    magnitude_variance: Array
    rocket: Array

    @classmethod
    def of_selection(
        cls, selection: Selection, grid: Grid, cosmology: Cosmology, response: sparse.csr_array
    ) -> FluxLimitedSample:
        """That of the Schechter function itself. `response` has every sub-catalogue."""
        every = np.arange(response.shape[1])
        factors = np.ones((2, len(every)))
        return cls._of(selection, every, factors, response, grid.radii().ravel(), cosmology)

    @classmethod
    def of_survey(cls, survey: Survey) -> FluxLimitedSample:
        """That of the active sub-catalogues, with the corrections of `fitted_factors`."""
        assert isinstance(survey.selection, Selection)
        radii = survey.grid.radii(survey.slabs.planes(survey.grid.n)).ravel()
        where = survey.active_response, radii, survey.cosmology
        return cls._of(survey.selection, survey.active, fitted_factors(survey), *where)

    @classmethod
    def _of(
        cls,
        selection: Selection,
        columns: Array,
        factors: Array,
        response: sparse.csr_array,
        radii: Array,
        cosmology: Cosmology,
    ) -> FluxLimitedSample:
        parts = [selection.subcatalogues[column] for column in columns]
        densities = _schechter_shares(selection)[columns] * factors.prod(axis=0)
        function = _LuminosityFunction(selection, parts, factors[0])
        uniform, sums = response @ densities, np.zeros((4, len(radii)))
        in_flux_bin = _bins(parts)[1]
        for index in np.unique(in_flux_bin):
            own = response @ (densities * (in_flux_bin == index))
            seen, flux = own > 0, parts[np.argmax(in_flux_bin == index)].flux
            modulus = selection.modulus(cosmology.redshift(np.maximum(radii[seen], 1)), cosmology)
            means = function.means(flux.bright - modulus, flux.faint - modulus)
            sums[:, seen] += own[seen] / uniform[seen] * means
        luminosity, magnitude, square, slope = sums
        rocket = slope * _MAGNITUDES_PER_LOG
        return cls(densities, uniform, luminosity, magnitude, square - magnitude**2, rocket)


def fitted_factors(survey: Survey) -> Array:
    """Corrections to the Schechter function: for each active sub-catalogue, the factor of its bin
    of absolute magnitude and that of its flux bin, with shape (2, sub-catalogues).

    They maximise the likelihood of each galaxy's sub-catalogue given its voxel, so they do not
    depend on the density: this is the stepwise method of Efstathiou, Ellis & Peterson (1988).
    """
    assert isinstance(survey.selection, Selection)
    counts, active = survey.counts.sum(axis=1), survey.active
    response, counts = survey.active_response[counts > 0].astype(float), counts[counts > 0]
    shares, found = _schechter_shares(survey.selection)[active], survey.totals[active]
    bins = _bins([survey.selection.subcatalogues[column] for column in active])
    factors = np.ones(bins.shape)
    for _ in range(_SWEEPS):
        for row, own in zip(factors, bins, strict=True):
            densities = shares * factors.prod(axis=0)
            expected = densities * survey.slabs.sum((counts / (response @ densities)) @ response)
            above, below = (np.bincount(own, x) + _PSEUDO_COUNT for x in (found, expected / row))
            row[:] = (above / below)[own]
    return factors


def _schechter_shares(selection: Selection) -> Array:
    edges = selection.absolute_magnitude_edges
    whole = selection.luminosity_function.integral(edges[0], edges[-1])
    return selection.number_densities(1 / float(whole))


def _bins(parts: Sequence[Subcatalogue]) -> Array:
    """A number for each sub-catalogue's bin of absolute magnitude, and one for its flux bin."""
    limits = [[part.absolute[0] for part in parts], [part.flux.bright for part in parts]]
    return np.array([np.unique(row, return_inverse=True)[1] for row in limits])


class _LuminosityFunction:
    """The Schechter function times the bins' factors, which are linear between their middles."""

    def __init__(self, selection: Selection, parts: Sequence[Subcatalogue], factors: Array) -> None:
        ranges, schechter = (
            np.array([part.absolute for part in parts]),
            selection.luminosity_function,
        )
        middles, firsts = np.unique(ranges.mean(axis=1), return_index=True)
        self._nodes = nodes = np.linspace(ranges.min(), ranges.max(), _NODES)
        logs = schechter.log_density(nodes) + np.interp(nodes, middles, np.log(factors[firsts]))
        self._density = np.exp(np.maximum(logs - logs.max(), -300))
        weights = [nodes**0, 10 ** (0.4 * (schechter.m_star - nodes)), nodes, nodes**2]
        integrals = cumulative_trapezoid(weights * self._density, nodes, initial=0)
        self._tables = np.vstack([integrals, self._density])

    def means(self, bright: Array, faint: Array) -> Array:
        """Between each pair of absolute magnitudes: the means of L/L*, M and M², and the change in
        the logarithm of the number when both limits become fainter, per magnitude."""
        first, last = self._nodes[[0, -1]]
        least = min(_NARROWEST, last - first)
        bright = np.clip(bright, first, last - least)
        faint = np.clip(faint, bright + least, last)
        number, *sums = (
            np.interp(faint, self._nodes, table) - np.interp(bright, self._nodes, table)
            for table in self._tables
        )
        return np.asarray(sums / number)
