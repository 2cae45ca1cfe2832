"""Gridded fields seen in planes and on the sky. Lengths are in Mpc/h."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from manticore.arrays import Array
from manticore.errors import require, require_choice
from manticore.grid import Grid
from manticore.survey.sky import rotation_to

FRAMES = {
    "equatorial": ("icrs", ""),
    "galactic": ("galactic", "G"),
    "supergalactic": ("supergalactic", "SG"),
}
"""Astropy's name for each, and the prefix of its axes."""


def interpolate(field: Array, grid: Grid, positions: Array) -> Array:
    """The values of a periodic `field`, shape (n, n, n), at ICRS `positions` [Mpc/h].

    The positions have shape (..., 3), and are measured from the observer. It is trilinear.
    """
    cells = np.moveaxis(grid.in_cells(positions), -1, 0)
    return np.asarray(map_coordinates(field, cells, order=1, mode="grid-wrap"))


@dataclass(frozen=True, kw_only=True)
class Slice:
    """A square slab in a frame of `FRAMES`, out to ±`half_width`. It is perpendicular to the axis
    `normal`, and its middle lies `offset` along that. Its own axes are the other two, in order."""

    half_width: float
    frame: str = "supergalactic"
    normal: str = "z"
    offset: float = 0.0
    thickness: float = 0.0

    def __post_init__(self) -> None:
        require_choice("frame", self.frame, FRAMES)
        require_choice("normal", self.normal, list("xyz"))
        require(0 < self.half_width < np.inf, "A slice's half_width must be positive.")
        require(0 <= self.thickness < np.inf, "A slice's thickness must not be negative.")
        require(np.isfinite(self.offset), "A slice's offset must be a number.")

    @property
    def labels(self) -> list[str]:
        """The names of the slab's two axes and of its normal, such as SGX, SGY and SGZ."""
        return [FRAMES[self.frame][1] + "XYZ"[axis] for axis in self._order]

    def image(self, field: Array, grid: Grid, pixels: int = 400) -> Array:
        """The mean of `field` through the slab's thickness, shape (pixels, pixels).

        It is indexed [first axis, second axis], each from −`half_width` to `half_width`. Only the
        part of the slab that is in the box counts, and a pixel that has none is NaN.
        """
        require(np.shape(field) == grid.shape, f"The field must have shape {grid.shape}.")
        axis = ((np.arange(pixels) + 0.5) / pixels * 2 - 1) * self.half_width
        first, second, normal = self._axes
        middle = axis[:, None, None] * first + axis[:, None] * second
        low, high = np.clip(
            self.offset + np.array([-0.5, 0.5]) * self.thickness, -2 * grid.reach, 2 * grid.reach
        )
        edges = np.linspace(low, high, 2 + int(2 * (high - low) / grid.spacing))
        total, layers = np.zeros((2, pixels, pixels))
        for height in (edges[:-1] + edges[1:]) / 2:
            points = middle + height * normal
            inside = grid.contains(points)
            total[inside] += interpolate(field, grid, points[inside])
            layers += inside
        return np.asarray(total / np.where(layers, layers, np.nan))

    def project(self, positions: Array, least_thickness: float = 0.0) -> tuple[Array, Array]:
        """Which ICRS `positions` [Mpc/h], shape (points, 3), lie in the slab; and the coordinates
        of those along its two axes. The slab counts as at least `least_thickness` [Mpc/h] thick."""
        rotated = positions @ self._axes.T
        inside = abs(rotated[:, 2] - self.offset) <= max(self.thickness, least_thickness) / 2
        inside &= (abs(rotated[:, :2]) <= self.half_width).all(axis=1)
        return inside, rotated[inside, :2]

    @property
    def _order(self) -> list[int]:
        return sorted(range(3), key=lambda axis: "xyz"[axis] == self.normal)

    @property
    def _axes(self) -> Array:
        return np.asarray(rotation_to(FRAMES[self.frame][0])[self._order])


def shell(field: Array, grid: Grid, directions: Array, inner: float, outer: float) -> Array:
    """The mean of `field` from `inner` to `outer` [Mpc/h], along ICRS unit vectors (..., 3).

    The mean is weighted by volume, and the box is periodic.

    For a vector field, shape (3, n, n, n), it is that of the outward component.
    """
    if field.ndim == 4:
        parts = [shell(component, grid, directions, inner, outer) for component in field]
        return np.asarray((np.stack(parts, axis=-1) * directions).sum(axis=-1))
    edges = np.linspace(inner, outer, 2 + int(2 * (outer - inner) / grid.spacing))
    radii = (edges[:-1] + edges[1:]) / 2
    layers = [interpolate(field, grid, radius * directions) for radius in radii]
    return np.asarray(np.average(layers, axis=0, weights=radii**2))


def shell_in_box(field: Array, grid: Grid, directions: Array, inner: float, outer: float) -> Array:
    """As `shell`, but NaN where that would take the box's periodic images."""
    inside = grid.contains(inner * directions) & grid.contains(outer * directions)
    return np.where(inside, shell(field, grid, directions, inner, outer), np.nan)


def sky_sums(field: Array, grid: Grid, frame: str, nside: int) -> Array:
    """The sum over the voxels whose centres lie in each HEALPix pixel (RING) of a frame."""
    import healpy

    voxels = np.flatnonzero(field)
    directions = grid.positions(voxels) @ rotation_to(frame).T + 1e-9  # one voxel is at the origin
    return np.bincount(healpy.vec2pix(nside, *directions.T), field.ravel()[voxels], 12 * nside**2)
