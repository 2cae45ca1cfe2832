"""The periodic cubic grid, with the observer at its centre."""

from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array
from manticore.errors import require, require_count


@dataclass(frozen=True)
class Grid:
    """`n`³ voxels in a box of side `box` [Mpc/h], indexed [x, y, z] along the ICRS axes.

    Node i lies at (i − n/2)·box/n from the observer, and a voxel is centred on its node.
    """

    n: int
    box: float

    def __post_init__(self) -> None:
        require_count("The grid's n", self.n, minimum=2)
        require(0 < self.box < np.inf, f"The grid's box must be a positive length, not {self.box}.")
        object.__setattr__(self, "n", int(self.n))
        object.__setattr__(self, "box", float(self.box))

    @property
    def shape(self) -> tuple[int, int, int]:
        return (self.n, self.n, self.n)

    @property
    def size(self) -> int:
        return self.n**3

    @property
    def spacing(self) -> float:
        return self.box / self.n

    @property
    def fundamental(self) -> float:
        """The smallest wavenumber [h/Mpc]."""
        return 2 * np.pi / self.box

    @property
    def axis(self) -> Array:
        """The nodes' coordinates along one axis [Mpc/h]."""
        return (np.arange(self.n) - self.n / 2) * self.spacing

    def radii(self, planes: slice = slice(None)) -> Array:
        """Each node's distance from the observer [Mpc/h], shape (x planes, n, n)."""
        squared = self.axis**2
        return np.asarray(np.sqrt(squared[planes, None, None] + squared[:, None] + squared))

    def positions(self, voxels: Array) -> Array:
        """The centres [Mpc/h], shape (..., 3), of voxels given by flat index."""
        return self.axis[np.stack(np.unravel_index(voxels, self.shape), axis=-1)]

    def in_cells(self, positions: Array) -> Array:
        """Positions [Mpc/h] as fractional node indices."""
        return positions / self.spacing + self.n / 2

    def voxels(self, positions: Array) -> Array:
        """The flat index of the voxel around each position (..., 3), or −1 outside the box."""
        cells = np.floor(self.in_cells(positions) + 0.5)
        inside = np.asarray(((cells >= 0) & (cells < self.n)).all(axis=-1))
        x, y, z = np.moveaxis(np.where(inside[..., None], cells, 0).astype(np.int64), -1, 0)
        return np.where(inside, (x * self.n + y) * self.n + z, -1)
