"""The periodic cubic grid, and the observer's place in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array
from manticore.errors import require, require_count

_FARTHEST = 10


@dataclass(frozen=True)
class Grid:
    """`n`³ voxels in a box of side `box` [Mpc/h], indexed [x, y, z] along the ICRS axes.

    Node i lies at (i − n/2)·box/n from the box's `centre`, which is given in Mpc/h from the
    observer. A voxel is centred on its node.
    """

    n: int
    box: float
    centre: Sequence[float] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        require_count("The grid's n", self.n, minimum=2)
        require(0 < self.box < np.inf, f"The grid's box must be a positive length, not {self.box}.")
        object.__setattr__(self, "n", int(self.n))
        object.__setattr__(self, "box", float(self.box))
        require(
            np.shape(self.centre) == (3,) and (np.abs(self.centre) <= _FARTHEST * self.box).all(),
            f"The grid's centre must be three lengths, each within {_FARTHEST} boxes.",
        )
        object.__setattr__(self, "centre", tuple(map(float, self.centre)))

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape (n, n, n) of a scalar field on the whole grid."""
        return (self.n, self.n, self.n)

    @property
    def size(self) -> int:
        """The number of voxels, n³."""
        return self.n**3

    @property
    def spacing(self) -> float:
        """The side of a voxel, box/n [Mpc/h]."""
        return self.box / self.n

    @property
    def fundamental(self) -> float:
        """The smallest wavenumber that the box holds, 2π/box [h/Mpc]."""
        return 2 * np.pi / self.box

    @property
    def axis(self) -> Array:
        """The nodes' coordinates along one axis, from the box's centre [Mpc/h]."""
        return (np.arange(self.n) - self.n / 2) * self.spacing

    @property
    def axes(self) -> Array:
        """The nodes' coordinates from the observer [Mpc/h], shape (3, n)."""
        return np.add.outer(self.centre, self.axis)

    @property
    def observer(self) -> Array:
        """The observer's place as fractional node indices, shape (3,). It is n/2 in a
        centred box."""
        return self.in_cells(np.zeros(3))

    @property
    def reach(self) -> float:
        """The distance from the observer to the farthest face of the box, along an axis [Mpc/h]."""
        return self.box / 2 + max(map(abs, self.centre))

    @property
    def farthest(self) -> float:
        """A distance from the observer that no part of any voxel passes [Mpc/h]."""
        return float(np.linalg.norm(np.abs(self.centre) + (self.box + self.spacing) / 2))

    def contains(self, positions: Array) -> Array:
        """Whether each ICRS position [Mpc/h], shape (..., 3), is within box/2 of the centre along
        every axis."""
        return np.asarray((abs(positions - self.centre) <= self.box / 2 * (1 + 1e-12)).all(axis=-1))

    def require_centred(self, job: str) -> None:
        """Refuses `job`, which the message names, unless the observer is at the box's centre."""
        require(not any(self.centre), f"{job} needs a box that is centred on the observer.")

    def radii(self, planes: slice = slice(None)) -> Array:
        """Each node's distance from the observer [Mpc/h], shape (x planes, n, n)."""
        x, y, z = self.axes**2
        return np.asarray(np.sqrt(x[planes, None, None] + y[:, None] + z))

    def positions(self, voxels: Array) -> Array:
        """The centres [Mpc/h], shape (..., 3), of voxels given by flat index."""
        nodes = np.stack(np.unravel_index(voxels, self.shape), axis=-1)
        return np.asarray(self.axis[nodes] + self.centre)

    def in_cells(self, positions: Array) -> Array:
        """ICRS positions [Mpc/h] from the observer, shape (..., 3), as fractional node indices."""
        return np.asarray((positions - np.array(self.centre)) / self.spacing + self.n / 2)

    def voxels(self, positions: Array) -> Array:
        """The flat index of the voxel around each position (..., 3), or −1 outside the box."""
        cells = np.floor(self.in_cells(positions) + 0.5)
        inside = np.asarray(((cells >= 0) & (cells < self.n)).all(axis=-1))
        x, y, z = np.moveaxis(np.where(inside[..., None], cells, 0).astype(np.int64), -1, 0)
        return np.where(inside, (x * self.n + y) * self.n + z, -1)
