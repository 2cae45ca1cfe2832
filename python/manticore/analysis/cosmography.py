"""Gridded fields seen in planes, on the sky, and by distance. Lengths are in Mpc/h."""

import numpy as np
from scipy.ndimage import map_coordinates

from manticore.arrays import Array
from manticore.grid import Grid
from manticore.survey.sky import rotation_to


def interpolate(field: Array, grid: Grid, positions: Array) -> Array:
    """Trilinear and periodic, at ICRS positions with shape (..., 3)."""
    cells = np.moveaxis(grid.in_cells(positions), -1, 0)
    return np.asarray(map_coordinates(field, cells, order=1, mode="grid-wrap"))


def plane(field: Array, grid: Grid, frame: str, half_width: float, pixels: int = 400) -> Array:
    """The plane Z = 0 of an astropy frame, indexed [X, Y], out to ±`half_width`."""
    axis = ((np.arange(pixels) + 0.5) / pixels * 2 - 1) * half_width
    x, y, _ = rotation_to(frame)
    return interpolate(field, grid, axis[:, None, None] * x + axis[:, None] * y)


def shell(field: Array, grid: Grid, directions: Array, inner: float, outer: float) -> Array:
    """The mean between two distances, weighted by volume, along ICRS unit vectors (..., 3).

    For a vector field, shape (3, n, n, n), it is that of the outward component.
    """
    if field.ndim == 4:
        parts = [shell(component, grid, directions, inner, outer) for component in field]
        return np.asarray((np.stack(parts, axis=-1) * directions).sum(axis=-1))
    edges = np.linspace(inner, outer, 2 + int(2 * (outer - inner) / grid.spacing))
    radii = (edges[:-1] + edges[1:]) / 2
    layers = [interpolate(field, grid, radius * directions) for radius in radii]
    return np.asarray(np.average(layers, axis=0, weights=radii**2))


def radial_sums(field: Array, grid: Grid, edges: Array) -> Array:
    """The sum over the voxels whose centres lie in each range of distance."""
    return np.histogram(grid.radii(), edges, weights=field.astype(np.float64))[0]


def sky_sums(field: Array, grid: Grid, frame: str, nside: int) -> Array:
    """The sum over the voxels whose centres lie in each HEALPix pixel (RING) of a frame."""
    import healpy

    voxels = np.flatnonzero(field)
    directions = grid.positions(voxels) @ rotation_to(frame).T + 1e-9  # one voxel is at the origin
    return np.bincount(healpy.vec2pix(nside, *directions.T), field.ravel()[voxels], 12 * nside**2)
