"""The file of one simulated box: its haloes, and where known its fields and particles."""

from __future__ import annotations

from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from manticore.analysis.clusters.haloes import COLUMNS, Haloes, nearest_image
from manticore.analysis.ensemble import Clustering, clustering
from manticore.arrays import Array
from manticore.errors import require, require_choice, require_count
from manticore.forward.gravity.nbody import Painting, Particles
from manticore.grid import Grid
from manticore.runs import files
from manticore.survey.sky import angles, unit_vectors

LEAST_RESOLUTION = 16
FIELDS = ("density", "velocity")
_LEVELS = 2**16  # of a stored coordinate


def lattice_axis(lattice: Grid) -> Array:
    """Where the particles start along one axis, in Mpc/h from the observer."""
    return lattice.axis + lattice.spacing / 2


def positions_of(particles: Particles, lattice: Grid) -> Array:
    """The positions of particles that began on `lattice`, in Mpc/h from the observer.

    They have shape (3, n, n, n), and are not wrapped into the box.
    """
    positions, axis = particles["displacement"].copy(), lattice_axis(lattice).astype(np.float32)
    for component, sites in zip(positions, np.ix_(axis, axis, axis), strict=True):
        component += sites
    return positions


def write_box(
    path: Path, haloes: Haloes, particles: Particles | None, attributes: dict[str, Any]
) -> None:
    """Writes the file that `Box` reads. `attributes` has the box's `role` and `source`.

    With `particles`, it also stores their fields, their spectra, and their positions to 16 bits.
    """
    tree: dict[str, Any] = {"box": haloes.box}
    tree["haloes"] = {name: getattr(haloes, name) for name in COLUMNS}
    if particles is not None:
        lattice = Grid(particles["displacement"].shape[1], haloes.box)
        tree |= _matter(particles, lattice)
        farthest = max(abs(component).max() for component in particles["displacement"])
        attributes = attributes | {"resolution": lattice.n, "farthest_displacement": farthest}
    files.write(path, tree, attributes)


def _matter(particles: Particles, lattice: Grid) -> dict[str, Any]:
    """The fields, spectra and stored positions. A voxel has eight particles, so few are empty."""
    painting = Painting(particles, lattice)
    spectra = clustering([painting.density(lattice.n)], lattice, "tsc")
    fields = painting.fields(lattice.n // 2)
    del painting
    levels = np.empty((3, *lattice.shape), np.uint16)
    for stored, component in zip(levels, positions_of(particles, lattice), strict=True):
        stored[...] = np.rint((component / lattice.box + 0.5) * _LEVELS).astype(np.int32)
    return {**fields, "clustering": vars(spectra), "particles": levels}


class Box:
    """One simulated box, whose file is read as it is needed.

    Lengths are in Mpc/h, along ICRS axes from the observer.

    role: "sample", "control", or a mock's "truth". source: "manticore" or "swift".
    resolution: particles along each side; 0 if there are only haloes.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem
        with files.reading(path) as file:
            self.attributes, self.box = dict(file.attrs), float(file["box"][()])
        self.role, self.source = str(self.attributes["role"]), str(self.attributes["source"])
        self.resolution = int(self.attributes.get("resolution", 0))

    @cached_property
    def haloes(self) -> Haloes:
        """The box's haloes today, heaviest first."""
        with files.reading(self.path) as file:
            return Haloes(self.box, **files.read_tree(file["haloes"]))

    @property
    def lattice(self) -> Grid:
        """The grid with one cell for each particle. A box that has only haloes refuses it."""
        self._require_matter()
        return Grid(self.resolution, self.box)

    @property
    def grid(self) -> Grid:
        """The grid of the fields, which has half as many cells along each side as `lattice`."""
        return Grid(self.lattice.n // 2, self.box)

    def field(self, name: str) -> Array:
        """The `density` contrast or the `velocity` [km/s], as in a run."""
        require_choice("field", name, FIELDS)
        self._require_matter()
        with files.reading(self.path) as file:
            return np.asarray(file[name])

    def clustering(self) -> Clustering:
        """The power spectrum and bispectrum of the matter, as a `Clustering` with one row."""
        self._require_matter()
        with files.reading(self.path) as file:
            stored = files.read_tree(file["clustering"])
        return Clustering(sides=tuple(stored.pop("sides")), **stored)

    def particles_near(self, centre: ArrayLike, radius: float) -> tuple[Array, Array]:
        """The particles within `radius` of `centre` today: their indices in the lattice, and their
        offsets from the centre. Both have shape (particles, 3).

        Only the part of the lattice that can have reached the sphere is read.
        """
        lattice, middle = self.lattice, np.asarray(centre, float)
        require(0 < radius <= self.box / 2, f"The radius can be up to {self.box / 2:.4g} Mpc/h.")
        reach = radius + self.attributes["farthest_displacement"] + lattice.spacing
        near = abs(nearest_image(lattice_axis(lattice) - middle[:, None], self.box)) <= reach
        origin = np.rint((middle / self.box + 0.5) * _LEVELS).astype(np.int64).astype(np.uint16)
        sites, offsets, unit = [], [], np.float32(self.box / _LEVELS)
        with files.reading(self.path) as file:
            for block in product(*map(_runs, near)):
                # Unsigned subtraction wraps, as the box does.
                levels = file["particles"][(slice(None), *block)] - origin[:, None, None, None]
                apart = levels.view(np.int16) * unit
                inside = np.einsum("a...,a...", apart, apart) <= radius**2
                sites.append(np.argwhere(inside) + [part.start for part in block])
                offsets.append(apart[:, inside].T)
        return np.vstack(sites), np.vstack(offsets)

    def lagrangian_region(self, halo: int, radii: float = 3.0) -> Array:
        """Where the particles within so many R200c of a halo began, shape (particles, 3).

        The region is in one piece around the halo, so it may reach beyond the box.
        """
        require(0 <= halo < len(self.haloes), f"{self.name} has no halo {halo}.")
        require(0 < radii < np.inf, f"The number of radii must be positive, not {radii}.")
        require(
            self.attributes.get("farthest_displacement", 0) < 0.45 * self.box,
            f"The particle IDs of {self.name} do not count through the lattice in C order.",
        )
        centre, radius = self.haloes.position[halo], radii * self.haloes.r200c[halo]
        sites = lattice_axis(self.lattice)[self.particles_near(centre, radius)[0]]
        return np.asarray(centre + nearest_image(sites - centre, self.box))

    def image(self, centre: ArrayLike, width: float, depth: float, pixels: int = 64) -> Array:
        """The mean of 1 + δ through a slab around `centre` that faces the observer.

        The slab is `width` across and `depth` along the line of sight. The image has shape (pixels,
        pixels), and is indexed [east, north].
        """
        require_count("pixels", pixels)
        ra, dec = angles(np.asarray(centre, float))
        axes = unit_vectors(np.array([ra + 90, ra, ra]), np.array([0, dec + 90, dec]))
        halves = np.array([width, width, depth]) / 2
        offsets = self.particles_near(centre, float(np.linalg.norm(halves)))[1] @ axes.T
        counts = np.histogramdd(offsets, (pixels, pixels, 1), [(-x, x) for x in halves])[0][..., 0]
        return np.asarray(counts * self.lattice.spacing**3 * pixels**2 / (width**2 * depth))

    def _require_matter(self) -> None:
        require(self.resolution, f"{self.path} has only haloes. Import it with its snapshot.")


def _runs(kept: Array) -> list[slice]:
    changes = np.flatnonzero(np.diff(kept, prepend=False, append=False))
    return [slice(first, end) for first, end in changes.reshape(-1, 2)]
