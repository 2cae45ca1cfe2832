"""Counts with linear bias and Gaussian noise: equations 2 and 3 of Lavaux & Jasche (2016).

Sub-catalogue c has N = N̄ R (1 + b D δ) + ε in a voxel, and ε has the variance N̄ R. As a function of
δ, the log-likelihood is Σ (j δ − q δ²/2), where q = Σ_c N̄ b² R D² and j = Σ_c b (N − N̄ R) D. A free
factor ν on that variance divides both.
"""

import numpy as np
from scipy import sparse

from manticore.arrays import Array
from manticore.forward.light_cone import when_seen
from manticore.survey import Survey
from manticore.survey.response import values_at


class LinearCounts:
    """`theta` has the rows ln N̄, b and optionally ln ν, and a column for each active sub-catalogue.

    terms: R D², R D and N D, as matrices of voxels by sub-catalogues with the same entries.
    projections: for each sub-catalogue, Σ R D² δ², Σ R D δ and Σ N D δ; shape (sub-catalogues, 3).
    """

    def __init__(self, survey: Survey, growth: bool) -> None:
        response, slabs, grid = survey.active_response, survey.slabs, survey.grid
        voxels, columns = response.tocoo().coords
        counts = values_at(survey.counts.tocsr()[:, survey.active], voxels, columns).astype(float)
        distance = grid.radii(slabs.planes(grid.n)).ravel()[voxels]
        factors = survey.cosmology.growth.factors
        factor = when_seen(lambda a: factors(a)[0], distance, survey.cosmology) if growth else 1.0
        seen = response.data.astype(np.float64)
        self.terms = [
            sparse.csr_array((values, response.indices, response.indptr), response.shape)
            for values in (seen * factor**2, seen * factor, counts * factor)
        ]
        summed = counts**2 / seen, counts, seen, None, np.log(2 * np.pi * seen)
        self._squares, self._galaxies, self._volumes, self._voxels, self._log_response = slabs.sum(
            [np.bincount(columns, values, response.shape[1]) for values in summed]
        )

        # q is bounded one thin shell at a time, because sub-catalogues peak at other distances.
        shell = (2 * distance / grid.spacing).astype(np.intp)
        peaks = np.zeros((int(2 * grid.farthest / grid.spacing) + 1, response.shape[1]))
        np.maximum.at(peaks, (shell, columns), self.terms[0].data)
        self._peaks = np.max(slabs.gather(peaks), axis=0)

    def weights(self, theta: Array) -> Array:
        """The factors on `terms` that give q and the two parts of j; shape (sub-catalogues, 3)."""
        nbar, bias, excess = np.exp(theta[0]), theta[1], np.exp(_log_excess(theta))
        return np.transpose(np.array([nbar * bias**2, -nbar * bias, bias]) / excess)

    def precision_and_source(self, theta: Array) -> tuple[Array, Array]:
        """q and j, for every voxel."""
        q, *parts = (term @ w for term, w in zip(self.terms, self.weights(theta).T, strict=True))
        return q, parts[0] + parts[1]

    def precision_bound(self, theta: Array) -> float:
        """No voxel's q is larger."""
        return float((self._peaks * self.weights(theta)[:, 0]).sum(axis=1).max())

    def log_likelihood(
        self, theta: Array, projections: Array, columns: Array | slice = slice(None)
    ) -> Array:
        """For each of `columns`, which are those of `theta`."""
        log_nbar, bias, log_excess = theta[0], theta[1], _log_excess(theta)
        quadratic, by_response, by_counts = projections[columns].T
        expected_squares = self._volumes[columns] + bias * (2 * by_response + bias * quadratic)
        chi_squared = (
            self._squares[columns] * np.exp(-log_nbar)
            - 2 * (self._galaxies[columns] + bias * by_counts)
            + expected_squares * np.exp(log_nbar)
        )
        log_variances = (
            self._voxels[columns] * (log_nbar + log_excess) + self._log_response[columns]
        )
        return np.asarray(-0.5 * (chi_squared / np.exp(log_excess) + log_variances))


def _log_excess(theta: Array) -> Array:
    return np.asarray(theta[2:].sum(axis=0))
