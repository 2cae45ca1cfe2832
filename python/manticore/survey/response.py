"""The survey response: completeness times radial selection, averaged over each voxel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy import ndimage, sparse

from manticore.arrays import Array
from manticore.compiled import core
from manticore.cosmology import Cosmology
from manticore.errors import require, require_count
from manticore.grid import Grid
from manticore.machine import require_memory
from manticore.parallel import ALONE, Ranks
from manticore.survey.selection_function import AnySelection
from manticore.survey.sky_map import SkyMap

_SHELLS_PER_VOXEL = 32
_HALF_DIAGONAL = 3**0.5 / 2
_POINT_BUDGET = 2**25
_FEWEST_POINTS, _MOST_POINTS = 64, 512
_NEAR_VOXELS, _NEAR_POINTS = 3, 8192
_POINTS_PER_TASK = 2**17


def voxel_responses(
    selection: AnySelection,
    grid: Grid,
    cosmology: Cosmology,
    min_completeness: float = 0.0,
    trim: int = 0,
    weights: Sequence[SkyMap] = (),
    slabs: Ranks = ALONE,
) -> sparse.csr_array:
    """The response R of each sub-catalogue in each voxel: the mean over the voxel of its
    completeness on the sky times its radial selection.

    It is a sparse float32 matrix, with a row for each voxel of this rank's slab, and a column for
    each sub-catalogue.

    Each voxel is averaged over the same quasi-random points, with more of them near the observer,
    where it covers much of the sky.

    min_completeness: a voxel whose mean completeness on the sky is no higher has no response.
    trim: nor have so many layers at the edge of the observed voxels.
    weights: maps by which to multiply the completeness. Each in turn then has all the columns.
    """
    require(0 <= min_completeness < np.inf, "min_voxel_completeness must not be negative.")
    require_count("trim", trim, minimum=0)
    averager = _VoxelAverager(selection, grid, cosmology, min_completeness, weights)
    require_memory(averager.bytes / slabs.size, "Building the survey's response")
    planes, shape = slabs.planes(grid.n), slabs.shape(grid.n)
    voxels, near = _by_distance(grid, planes, averager.reach)

    in_box, count = voxels + planes.start * grid.n**2, slabs.span(len(voxels))[1]
    points = np.clip(_POINT_BUDGET // max(count, 1), _FEWEST_POINTS, _MOST_POINTS)
    tasks = [*_tasks(in_box[:near], _NEAR_POINTS), *_tasks(in_box[near:], points)]
    with ThreadPoolExecutor(core.thread_count()) as pool:
        blocks = list(pool.map(lambda task: averager.average(*task), tasks))

    unseen = sparse.csr_array((1, averager.columns), dtype=np.float32)
    row_of_voxel = np.full(np.prod(shape), len(voxels))
    row_of_voxel[voxels] = np.arange(len(voxels))
    rows = sparse.vstack([*blocks, unseen], format="csr")
    if trim:
        observed = (np.diff(rows.indptr) > 0)[row_of_voxel].reshape(shape)
        inner = slabs.periodic(partial(ndimage.binary_erosion, iterations=trim), observed, trim)
        x = np.arange(grid.n)[planes]
        inner[(x < trim) | (x >= grid.n - trim)] = False  # the survey does not wrap around
        row_of_voxel[~inner.ravel()] = len(voxels)
    return rows[row_of_voxel]


def values_at(matrix: sparse.csr_array, rows: Array, columns: Array) -> Array:
    """The entries of a sparse matrix at pairs of `rows` and `columns`, as a dense array.

    SciPy's own indexing would give a sparse result where there are no indices.
    """
    return np.asarray(matrix[rows, columns] if len(rows) else [], matrix.dtype)


def _by_distance(grid: Grid, planes: slice, reach: float) -> tuple[Array, int]:
    """A slab's voxels within `reach`, and how many at the start are near the observer.

    They go shell by shell, so that a task's radial histogram is short, and within a shell in the
    grid's order, so that its pixels lie together.
    """
    radii = grid.radii(planes).ravel()
    voxels = np.flatnonzero(radii < reach)
    radii = radii[voxels]
    is_near = radii < _NEAR_VOXELS * grid.spacing
    shells = np.where(is_near, 0, radii / grid.spacing).astype(np.int32)
    return voxels[np.argsort(shells, kind="stable")], int(is_near.sum())


def _tasks(voxels: Array, points: int) -> Iterator[tuple[Array, Array]]:
    from scipy.stats import qmc

    count = 2 ** int(np.log2(points))
    offsets = (qmc.Sobol(3, scramble=False).random(count) + 0.5 / count - 0.5).T
    for start in range(0, len(voxels), _POINTS_PER_TASK // count):
        yield voxels[start : start + _POINTS_PER_TASK // count], offsets


class _VoxelAverager:
    def __init__(
        self,
        selection: AnySelection,
        grid: Grid,
        cosmology: Cosmology,
        min_completeness: float,
        weights: Sequence[SkyMap],
    ) -> None:
        self._weights, copies = weights, max(len(weights), 1)
        self.columns = copies * len(selection.subcatalogues)
        self._grid, self._min_completeness = grid, min_completeness
        self._footprints = selection.by_footprint()
        self._shell_width = grid.spacing / _SHELLS_PER_VOXEL
        shells = np.arange(int((grid.farthest / grid.spacing + 1) * _SHELLS_PER_VOXEL))
        distances = (shells[:, None] + (np.arange(8) + 0.5) / 8) * self._shell_width
        self._radial = np.array(
            [
                selection.radial(s, distances, cosmology).mean(axis=1)
                for s in selection.subcatalogues
            ]
        )
        last_shell = np.flatnonzero(self._radial.any(axis=0)).max(initial=0)
        self.reach = (last_shell + 1) * self._shell_width + _HALF_DIAGONAL * grid.spacing

        shell_voxels = 4 * np.pi * (shells + 1.0) ** 2 / _SHELLS_PER_VOXEL**3
        entries = (shell_voxels * np.count_nonzero(self._radial, axis=0)).sum()
        self.bytes = 40 * grid.size + 24 * copies * min(entries, grid.size * len(self._radial))

    def average(self, voxels: Array, offsets: Array) -> sparse.csr_array:
        centres = self._grid.positions(voxels).T
        points = centres[:, :, None] + (offsets * self._grid.spacing)[:, None, :]
        distances = np.sqrt(np.einsum("i...,i...", points, points))
        shell = (distances / self._shell_width).astype(np.intp)
        first, last = shell.min(), shell.max()
        shape = (len(voxels), last - first + 1)
        slot = (shell + (np.arange(len(voxels)) * shape[1] - first)[:, None]).ravel()

        pixels: dict[tuple[int, str], Array] = {}

        def at_points(sky: SkyMap) -> Array:
            if sky.pixelisation not in pixels:
                pixels[sky.pixelisation] = sky.pixels(points).ravel()
            return np.asarray(sky.values.take(pixels[sky.pixelisation]))

        radial, weights = self._radial[:, first : last + 1], [at_points(w) for w in self._weights]
        response = np.zeros((len(voxels), max(len(weights), 1), len(radial)), np.float32)
        in_reach = np.asarray(radial.any(axis=1))
        for footprint, own in self._footprints:
            columns = [i for i in own if in_reach[i]]
            if not columns:
                continue
            seen = at_points(footprint.map)
            for index, values in enumerate([seen * weight for weight in weights] or [seen]):
                by_shell = np.bincount(slot, values, shape[0] * shape[1]).reshape(shape)
                if self._min_completeness:
                    by_shell[by_shell.sum(axis=1) <= self._min_completeness * offsets.shape[1]] = 0
                response[:, index, columns] = np.einsum("vs,cs->vc", by_shell, radial[columns])
        return sparse.csr_array(response.reshape(len(voxels), -1) / np.float32(offsets.shape[1]))
