"""The CMB's convergence from the matter in a shell: equations 6 to 8 of BORG on Quaia."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from manticore.analysis.statistics.spectra import deconvolved
from manticore.arrays import Array
from manticore.compiled import core
from manticore.cosmology import Cosmology
from manticore.cosmology.spectra import CMB_TEMPERATURE, SPEED_OF_LIGHT
from manticore.errors import require, require_choice
from manticore.forward.light_cone import scale_factors
from manticore.grid import Grid
from manticore.runs import Run
from manticore.survey.sky_map import FRAMES, MAX_NSIDE, pixel_directions, require_nside

SOURCE_REDSHIFT = 1089.8
_STEPS_PER_VOXEL = 2


def source_distance(cosmology: Cosmology) -> float:
    """The comoving distance to the last scattering [Mpc/h]. That is so early that
    radiation counts."""
    from astropy.cosmology import FlatwCDM

    universe = FlatwCDM(
        H0=100 * cosmology.h, Om0=cosmology.omega_m, w0=cosmology.w0, Tcmb0=CMB_TEMPERATURE
    )
    return float(universe.comoving_distance(SOURCE_REDSHIFT).to_value("Mpc") * cosmology.h)


def lensing_kernel(distance: Array, cosmology: Cosmology) -> Array:
    """W(χ) [h/Mpc] in κ = ∫ W δ dχ, at each comoving `distance` χ [Mpc/h].

    W = (3/2) Ω_m (H₀/c)² χ (1 − χ/χ*)/a, where χ* is `source_distance`.
    """
    strength = 1.5 * cosmology.omega_m * (100 / SPEED_OF_LIGHT) ** 2
    geometry = distance * (1 - distance / source_distance(cosmology))
    return np.asarray(strength * geometry / scale_factors(distance, cosmology))


@dataclass(frozen=True, kw_only=True)
class Convergence:
    """Projects density contrasts from `near` to `far` [Mpc/h] onto RING maps.

    assignment: the painting whose window to divide out, or "none".
    epoch: the scale factor of the fields, which linear growth then takes to the light cone; or None
        if they are already on it.
    """

    grid: Grid
    cosmology: Cosmology
    near: float
    far: float
    nside: int
    frame: str = "icrs"
    assignment: str = "none"
    epoch: float | None = None

    @classmethod
    def of(cls, run: Run, *, frame: str = "icrs", nside: int | None = None) -> Convergence:
        """The projection that suits a run: over the distances of its galaxies, up to half the box.

        `nside` is by default the first power of 2 that is at least twice the grid's n.
        """
        distances, settings = np.linalg.norm(run.read("survey/positions"), axis=1), run.settings
        return cls(
            grid=run.grid,
            cosmology=run.cosmology,
            near=float(distances.min()),
            far=min(float(distances.max()), run.grid.box / 2),
            nside=min(2 ** (2 * run.grid.n - 1).bit_length(), MAX_NSIDE)
            if nside is None
            else nside,
            frame=frame,
            assignment="none"
            if settings["gravity"]["kind"] == "Linear"
            else settings.get("map_assignment") or settings["assignment"],
            epoch=None if settings["gravity"].get("light_cone") else settings["scale_factor"],
        )

    def __post_init__(self) -> None:
        require_choice("frame", self.frame, FRAMES)
        require_nside(self.nside)
        self.grid.require_centred("Lensing")
        half = self.grid.box / 2
        require(0 <= self.near < self.far <= half, f"The shell must lie within {half:g} Mpc/h.")

    def __call__(self, density: ArrayLike) -> Array:
        """The RING map of κ for one density contrast, whose shape is (n, n, n)."""
        return next(self.maps([density]))

    def maps(self, densities: Iterable[ArrayLike]) -> Iterator[Array]:
        """Yields a RING map of κ for each density contrast, whose shape is (n, n, n).

        Several at a time cost little more than one.
        """
        weights = lensing_kernel(self.distances, self.cosmology) * (self.far - self.near)
        if self.epoch is not None:
            growth = self.cosmology.growth.factors
            weights *= (
                growth(scale_factors(self.distances, self.cosmology))[0] / growth(self.epoch)[0]
            )
        sharp = (deconvolved(density, self.grid, self.assignment) for density in densities)
        return self._integrals(sharp, weights / len(weights))

    def footprint(self, observed: Array) -> Array:
        """A RING mask of the lines of sight that cross at least half as many `observed` voxels as
        the best one does."""
        crossed = next(self._integrals(iter([observed]), np.ones_like(self.distances)))
        return np.asarray(crossed >= crossed.max() / 2)

    @cached_property
    def distances(self) -> Array:
        """The comoving distances [Mpc/h] at which each line of sight samples the field: the middles
        of equal steps of at most half a voxel."""
        steps = int(np.ceil(_STEPS_PER_VOXEL * (self.far - self.near) / self.grid.spacing))
        return np.asarray(self.near + (np.arange(steps) + 0.5) * (self.far - self.near) / steps)

    @cached_property
    def _directions(self) -> Array:
        return pixel_directions(self.nside, self.frame).astype(np.float32)

    def _integrals(self, fields: Iterator[Array], weights: Array) -> Iterator[Array]:
        lanes = np.zeros((*self.grid.shape, core.FLOAT_LANES), np.float32)
        while batch := list(islice(fields, core.FLOAT_LANES)):
            np.stack(batch, axis=-1, out=lanes[..., : len(batch)])
            cells = self.distances / self.grid.spacing
            sums = core.integrate_sightlines(lanes, self._directions, cells, weights)
            yield from sums.T[: len(batch)].astype(np.float64, order="C")
