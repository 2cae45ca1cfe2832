"""Completeness over the sky."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require
from manticore.survey.sky import rotation_to, unit_vectors
from manticore.survey.sky_map import SkyMap

_COARSEST_FOR_DISCS = 64  # nside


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

    def __post_init__(self) -> None:
        values = SkyMap(self.completeness, self.frame).values
        values[np.isnan(values)] = 0
        require(np.isfinite(values).all() and values.min() >= 0, "completeness cannot be negative.")
        require(values.any(), "the completeness is zero everywhere.")
        object.__setattr__(self, "completeness", values)

    def without(
        self, up_to: float = 0.0, discs: Sequence[tuple[float, float, float]] = ()
    ) -> Footprint:
        """Leaves out the pixels with a completeness `up_to` that, and those centred in `discs`: an
        ICRS right ascension, declination and radius, in degrees."""
        import healpy

        if not up_to and not discs:
            return self
        require(
            0 <= up_to < self.completeness.max(),
            f"min_completeness must be from 0 to below the peak, {self.completeness.max():.3g}.",
        )
        nside = max(self.map.pixelisation[0], _COARSEST_FOR_DISCS if discs else 1)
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
