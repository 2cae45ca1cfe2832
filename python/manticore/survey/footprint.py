"""Completeness over the sky."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require
from manticore.survey.sky import angles, rotation_to, unit_vectors
from manticore.survey.sky_map import SkyMap, pixel_directions

_COARSEST_FOR_DISCS, _COARSEST_FOR_BANDS, _FINEST_FOR_RANDOMS = 64, 256, 1024  # nside
_RANDOMS_PER_PIXEL = 100


@dataclass(frozen=True)
class Footprint:
    """A HEALPix map, in RING order, of the share of targets that have a redshift.

    UNSEEN and NaN pixels count as zero. `excluded` marks those that `without` has set to zero.
    """

    completeness: Array
    frame: str = "icrs"
    excluded: Array | None = None

    @classmethod
    def full_sky(cls) -> Footprint:
        return cls(np.ones(12))

    @classmethod
    def read(cls, location: str | Path, *, frame: str | None = None) -> Footprint:
        """As `SkyMap.read`."""
        found = SkyMap.read(location, frame=frame)
        try:
            return cls(found.values, found.frame)
        except InputError as error:
            raise InputError(f"{location}: {error}") from None

    @classmethod
    def of_randoms(cls, ra: Array, dec: Array) -> Footprint:
        """From ICRS points that follow the completeness, on the finest pixels with 100 each."""
        import healpy

        known = np.isfinite(ra + dec)
        require(known.sum() >= _RANDOMS_PER_PIXEL, "A random catalogue needs at least 100 points.")
        nside = _FINEST_FOR_RANDOMS
        pixels = healpy.vec2pix(nside, *unit_vectors(ra[known], dec[known]).T, nest=True)
        counts = np.bincount(pixels, minlength=12 * nside**2)
        while len(counts) > 12 and counts[counts > 0].mean() < _RANDOMS_PER_PIXEL:
            counts = counts.reshape(-1, 4).sum(axis=1)
        return cls(healpy.reorder(counts / np.median(counts[counts > 0]), n2r=True))

    def __post_init__(self) -> None:
        values = SkyMap(self.completeness, self.frame).values
        values[np.isnan(values)] = 0
        require(np.isfinite(values).all() and values.min() >= 0, "completeness cannot be negative.")
        require(values.any(), "the completeness is zero everywhere.")
        object.__setattr__(self, "completeness", values)

    def without(
        self,
        up_to: float = 0.0,
        discs: Sequence[tuple[float, float, float]] = (),
        bands: Sequence[tuple[str, float, float]] = (),
    ) -> Footprint:
        """Leaves out the pixels with a completeness `up_to` that, and those centred in `discs`: an
        ICRS right ascension, declination and radius, in degrees. It also leaves out those that
        touch any of `bands`: a frame, and the lowest and highest latitude in it."""
        import healpy

        if not (up_to or discs or bands):
            return self
        require(
            0 <= up_to < self.completeness.max(),
            f"min_completeness must be from 0 to below the peak, {self.completeness.max():.3g}.",
        )
        least = _COARSEST_FOR_BANDS if bands else _COARSEST_FOR_DISCS if discs else 1
        nside = max(self.map.pixelisation[0], least)
        values = healpy.ud_grade(self.completeness, nside)
        excluded = (values > 0) & (values <= up_to)
        if self.excluded is not None:
            excluded |= healpy.ud_grade(self.excluded.astype(float), nside) > 0
        for ra, dec, radius in discs:
            require(
                abs(dec) <= 90 and 0 < radius < 180,
                "An excluded disc needs |dec| ≤ 90° and a radius from 0° to 180°.",
            )
            centre = rotation_to(self.frame) @ unit_vectors(np.array(ra), np.array(dec))
            excluded[healpy.query_disc(nside, centre, np.radians(radius))] = True
        for frame, lowest, highest in bands:
            latitude = angles(pixel_directions(nside, self.frame) @ rotation_to(frame).T)[1]
            reach = healpy.max_pixrad(nside, degrees=True)
            excluded |= (latitude > lowest - reach) & (latitude < highest + reach)
        return replace(self, completeness=np.where(excluded, 0, values), excluded=excluded)

    def excludes(self, positions: Array) -> Array:
        """Whether `without` has left out the directions of ICRS positions."""
        if self.excluded is None:
            return np.zeros(positions.shape[:-1], bool)
        return np.asarray(self.excluded[self.map.pixels(np.moveaxis(positions, -1, 0))])

    @cached_property
    def map(self) -> SkyMap:
        return SkyMap(self.completeness, self.frame)

    def __call__(self, positions: Array) -> Array:
        """The completeness towards ICRS positions, with shape (..., 3)."""
        return self.map(positions)
