"""The voxels that hold galaxies, as a table in which each row has one sub-catalogue's."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array
from manticore.parallel import ALONE, Ranks

_WIDTH, _MERGED_WIDTH = 64, 16
_CELL_LOG_RHO, _CELL_LOG_RESPONSE = 0.3, 1.0
_LEAST_VARIANCE = 1e-10
# Three points with a mean of zero and a unit covariance.
_TRIANGLE = np.array([[0, 1.5**0.5, -(1.5**0.5)], [2**0.5, -(0.5**0.5), -(0.5**0.5)]])


@dataclass(frozen=True)
class Occupied:
    """A rank's occupied voxels, with the count N, ln R and ln ρ of each.

    `sizes` are the numbers of rows of the sub-catalogues, and `weights` are
    how many voxels each entry stands for: none, where it only fills a row."""

    slabs: Ranks
    sizes: Array
    weights: Array
    counts: Array
    log_response: Array
    log_rho: Array

    @staticmethod
    def layout(lengths: Array, width: int = _WIDTH) -> tuple[Array, Array, Array]:
        """For lists of those lengths, one after another: the `sizes`, which item each entry of the
        table takes, and whether that is the item's own place."""
        sizes, ends = -(-lengths // width), np.cumsum(lengths)
        first = (ends - lengths - width * (np.cumsum(sizes) - sizes)).repeat(sizes)
        items = first[:, None] + np.arange(width * sizes.sum()).reshape(-1, width)
        last = ends.repeat(sizes)[:, None] - 1
        return sizes, np.minimum(items, last), items <= last

    def only(self, subcatalogues: Array) -> Occupied:
        """The table of some `subcatalogues` alone, which are in increasing order."""
        if len(subcatalogues) == len(self.sizes):
            return self
        rows = self.spread(np.isin(np.arange(len(self.sizes)), subcatalogues))
        return Occupied(self.slabs, self.sizes[subcatalogues], *(x[rows] for x in self._tables))

    def spread(self, per_subcatalogue: Array) -> Array:
        """Repeats each sub-catalogue's value for each of its rows, along the last axis."""
        return per_subcatalogue.repeat(self.sizes, axis=-1)

    def merged(self) -> Occupied:
        """A far smaller table of every rank's voxels, with nearly the same sums.

        A cell holds a sub-catalogue's voxels with one count, and similar densities and responses.
        Three points stand for it, which have its mean and covariance in ln ρ and ln R.
        """
        x, y = self.log_rho.astype(float), self.log_response.astype(float)
        owners = self.spread(np.arange(len(self.sizes)))[:, None]
        cells = (owners << 32) + self.counts.astype(np.int64)
        # Where ln p(0) ∝ λ, p(1)/p(0) ∝ λ too, so a lone galaxy's term is linear in ln R.
        for place in (x / _CELL_LOG_RHO, np.where(self.counts > 1, y / _CELL_LOG_RESPONSE, 0)):
            cells = (cells << 8) + (np.clip(place, -128, 127) + 128).astype(np.int64)
        terms = 1, self.counts, x, y, x * x, x * y, y * y
        cells, sums = _summed(cells, (self.weights * term for term in terms))
        if self.slabs.size > 1:
            cells, sums = _summed(self.slabs.whole(cells), self.slabs.whole(sums.T).T)

        points = np.where(sums[0] > 1, 3, 1)
        lengths = np.bincount(cells >> 48, points, len(self.sizes)).astype(np.intp)
        sizes, items, is_own = self.layout(lengths, _MERGED_WIDTH)
        cell = np.arange(len(cells)).repeat(points)[items]
        counts, *moments = (sums[1:] / sums[0])[:, cell]
        log_rho, log_response = _spread_out(_TRIANGLE[:, items % 3], *moments)
        tables = (sums[0] / points)[cell] * is_own, counts, log_response, log_rho
        return Occupied(ALONE, sizes, *(np.ascontiguousarray(x, self.counts.dtype) for x in tables))

    @property
    def _tables(self) -> tuple[Array, ...]:
        return self.weights, self.counts, self.log_response, self.log_rho


def _summed(keys: Array, values: Iterable[Array]) -> tuple[Array, Array]:
    """The distinct keys in order, and a row of sums over each for each of `values`."""
    distinct, place = np.unique(keys.ravel(), return_inverse=True)
    return distinct, np.array([np.bincount(place, row.ravel()) for row in values], np.float64)


def _spread_out(
    unit: Array, x: Array, y: Array, xx: Array, xy: Array, yy: Array
) -> tuple[Array, Array]:
    """Points with a unit covariance, moved so that they have those mean values and products."""
    deviation = np.sqrt(np.maximum(xx - x * x, _LEAST_VARIANCE))
    shared = (xy - x * y) / deviation
    own = np.sqrt(np.maximum(yy - y * y - shared**2, 0))
    return x + deviation * unit[0], y + shared * unit[0] + own * unit[1]
