"""Turns counts in voxels into a catalogue: the inverse of gridding."""

from collections.abc import Sequence

import numpy as np

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.grid import Grid
from manticore.survey.catalogue import Catalogue
from manticore.survey.selection_function import AnySelection, Bin
from manticore.survey.sky import angles

_CANDIDATES = (16, 256, 16_384)


def place_galaxies(
    rng: np.random.Generator,
    voxels: Sequence[Array],
    selection: AnySelection,
    grid: Grid,
    cosmology: Cosmology,
) -> Catalogue:
    """A mock catalogue with a position, a redshift and a magnitude drawn for each galaxy.

    `voxels` lists, for each sub-catalogue, the flat index of the voxel of each of its galaxies.
    Within its voxel, a galaxy follows the selection function.
    """
    columns = []
    for subcatalogue, homes in zip(selection.subcatalogues, voxels, strict=True):
        positions = _positions(rng, homes, subcatalogue, selection, grid, cosmology)
        z = cosmology.redshift(np.linalg.norm(positions, axis=-1))
        magnitude = selection.draw_magnitudes(rng, subcatalogue, z, cosmology)
        columns.append([*angles(positions), z, magnitude])
    return Catalogue(*np.hstack(columns))


def _positions(
    rng: np.random.Generator,
    voxels: Array,
    subcatalogue: Bin,
    selection: AnySelection,
    grid: Grid,
    cosmology: Cosmology,
) -> Array:
    """Picks among random points; a voxel that the survey barely touches needs many of them."""
    placed = []
    for count in _CANDIDATES:
        offsets = rng.uniform(-0.5, 0.5, (len(voxels), count, 3)) * grid.spacing
        points = grid.positions(voxels)[:, None] + offsets
        radial = selection.radial(subcatalogue, np.linalg.norm(points, axis=-1), cosmology)
        cumulative = np.cumsum(radial * subcatalogue.footprint(points), axis=1)
        found = cumulative[:, -1] > 0
        chosen = (cumulative > rng.random((len(voxels), 1)) * cumulative[:, -1:]).argmax(axis=1)
        placed.append(points[found, chosen[found]])
        voxels = voxels[~found]
    return np.concatenate(placed)
