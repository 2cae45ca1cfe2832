"""A completeness map from random points that follow it.

Pixels that hold enough points to measure the completeness are too coarse for a survey's edge. So
the edge is traced first, on fine pixels, by the discs that hold no point.
"""

import numpy as np
from scipy.spatial import KDTree

from manticore.arrays import Array

PER_CELL = 100
"""The points from which each value of the completeness is measured."""

_FINEST = 1024  # nside
_NEIGHBOURS = 24  # a disc that should hold so many points and has none is outside
_SMALLEST_DISC = 6  # pixels in radius
_OVERHANG = 0.35  # how far the edge lies beyond the outermost points, over their spacing


def count_in_pixels(directions: Array, weights: Array | None) -> Array:
    """A NESTED map of the summed `weights` of points along unit vectors, shape (points, 3).

    It has the finest pixels for which those that are occupied hold `PER_CELL` points on average.
    """
    import healpy

    pixels, nside = healpy.vec2pix(_FINEST, *directions.T, nest=True), _FINEST
    occupied = np.unique(pixels)
    while nside > 1 and len(pixels) < PER_CELL * len(occupied):
        pixels, occupied, nside = pixels // 4, np.unique(occupied // 4), nside // 2
    return np.bincount(pixels, weights, 12 * nside**2)


def trace_footprint(directions: Array, weights: Array | None) -> tuple[Array, Array]:
    """Two NESTED maps, from points along unit vectors with shape (points, 3).

    The first is the mean of the summed `weights` in a pixel, which is zero beyond the traced edge.
    The second marks the rim, where the first is zero but the survey may reach.
    """
    import healpy

    tree = KDTree(directions, balanced_tree=False)
    sample = directions[:: 1 + len(directions) // 2000]
    spacing = np.median(_reach(tree, sample)) * np.sqrt(np.pi / _NEIGHBOURS)
    occupied = count_in_pixels(directions, None) > 0
    nside = max(healpy.npix2nside(len(occupied)), 32)
    while nside < _FINEST and healpy.nside2resol(nside) > spacing / 2:
        nside *= 2
    pixels = healpy.vec2pix(nside, *directions.T, nest=True)
    near = np.repeat(occupied, 12 * nside**2 // len(occupied))
    inside = near & ~_in_empty_discs(tree, pixels, nside)
    inside = inside if inside[pixels].sum() >= PER_CELL / 2 else near
    kept = inside[pixels]
    return _density(
        pixels[kept], None if weights is None else weights[kept], inside
    ), near & ~inside


def _reach(tree: KDTree, points: Array) -> Array:
    """The radius around each point that holds `_NEIGHBOURS` others."""
    return np.asarray(tree.query(points, [_NEIGHBOURS + 1])[0][:, 0])


def _in_empty_discs(tree: KDTree, pixels: Array, nside: int) -> Array:
    import healpy

    side, size = healpy.nside2resol(nside), 12 * nside**2
    # A disc's centre is in an empty block of 4 × 4 pixels, in or beside a tile that has points.
    tiles = np.unique(pixels // 32**2)
    tiles = np.union1d(tiles, healpy.get_all_neighbours(nside // 32, tiles, nest=True))
    blocks = (tiles[tiles >= 0, None] * 8**2 + np.arange(8**2)).ravel()
    blocks = blocks[np.bincount(pixels // 4**2, minlength=size // 4**2)[blocks] == 0]
    outside = np.repeat(~np.isin(np.arange(size // 32**2), tiles), 32**2)

    def empty_discs(cells: Array, nside: int) -> tuple[Array, Array, Array, Array]:
        """Their centres and radii, the radii that count, and the points' spacing there."""
        centres = np.transpose(healpy.pix2vec(nside, cells, nest=True))
        radii, nearest = tree.query(centres)
        points, which = np.unique(nearest, return_inverse=True)
        reach = _reach(tree, tree.data[points])[which]
        spacing = reach * np.sqrt(np.pi / 2 / _NEIGHBOURS)  # at an edge, half of the disc is bare
        return centres, radii, np.maximum(reach, _SMALLEST_DISC * side), spacing

    _, radii, least, _ = empty_discs(blocks, nside // 4)
    outside.reshape(-1, 4**2)[blocks[radii > least]] = True
    candidates = (blocks[abs(radii - least) < 4 * side, None] * 4**2 + np.arange(4**2)).ravel()
    centres, radii, least, spacing = empty_discs(candidates, nside)
    outermost = (radii > least) & (radii < least + 2 * side)
    # Where the pixels are coarser than the points, only those wholly inside are kept.
    radii = 2 * np.arcsin(radii / 2) - _OVERHANG * spacing + np.maximum(side - spacing, 0) / 2
    outside[candidates[radii > least]] = True
    for centre, radius in zip(centres[outermost], radii[outermost], strict=True):
        outside[healpy.query_disc(nside, centre, radius, nest=True)] = True
    return outside


def _density(pixels: Array, weights: Array | None, inside: Array) -> Array:
    """The mean weight in each pixel that is `inside`. A cell has its own mean if it should hold
    `PER_CELL` points, and otherwise its parent's."""
    areas = [inside]
    while len(areas[-1]) > 12:
        areas.append(areas[-1].reshape(-1, 4).sum(axis=1))
    total = len(pixels) if weights is None else weights.sum()
    number, weight = (np.array([x / inside.sum()]) for x in (len(pixels), total))
    for area in reversed(areas):
        if number.max() * area.max() < PER_CELL:
            break
        number, weight = (np.repeat(x, len(area) // len(x)) for x in (number, weight))
        own, cells = number * area >= PER_CELL, pixels // (len(inside) // len(area))
        for mean, values in ((number, None), (weight, weights)):
            mean[own] = np.bincount(cells, values, len(area))[own] / area[own]
    return np.asarray(np.repeat(weight.astype(np.float32), len(inside) // len(weight)) * inside)
