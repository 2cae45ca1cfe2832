"""Completeness over the sky."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require, require_choice, unknown
from manticore.survey.datasets import locate
from manticore.survey.sky import rotation_to, unit_vectors

FRAMES = ("icrs", "galactic")
_COARSEST_FOR_DISCS = 64  # nside
_HEADER_FRAMES = {
    "C": "icrs",
    "Q": "icrs",
    "CELESTIAL": "icrs",
    "EQUATORIAL": "icrs",
    "ICRS": "icrs",
}
_HEADER_FRAMES |= {"G": "galactic", "GALACTIC": "galactic"}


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
        """From a HEALPix FITS file. The frame defaults to the header's, or else to ICRS."""
        import healpy

        path = locate(str(location))
        require(path.is_file(), f"There is no file {path}.")
        try:
            values, header = healpy.read_map(path, h=True, dtype=np.float32)
        except Exception as error:  # healpy and astropy raise many kinds
            raise InputError(f"{path} cannot be read as a HEALPix map: {error}") from error
        stated = str(dict(header).get("COORDSYS", "")).strip().upper()
        if stated and not frame and stated not in _HEADER_FRAMES:
            raise unknown(f"COORDSYS in {path}:", stated, _HEADER_FRAMES)
        try:
            return cls(values, frame or _HEADER_FRAMES.get(stated, "icrs"))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def __post_init__(self) -> None:
        import healpy

        require_choice("frame", self.frame, FRAMES)
        values = np.array(np.ma.filled(self.completeness, 0), dtype=np.float32)
        require(values.ndim == 1 and healpy.isnpixok(len(values)), "this is not a HEALPix map.")
        values[np.isnan(values) | healpy.mask_bad(values)] = 0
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
        nside = max(self.pixelisation[0], _COARSEST_FOR_DISCS if discs else 1)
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
        return np.asarray(self.excluded[self.pixels(np.moveaxis(positions, -1, 0))])

    @property
    def pixelisation(self) -> tuple[int, str]:
        """The nside and frame. Footprints that agree in these share `pixels`."""
        return round((len(self.completeness) / 12) ** 0.5), self.frame

    def pixels(self, vectors: Array) -> Array:
        """The pixels along ICRS vectors of any length, with shape (3, ...)."""
        import healpy

        if self.frame != "icrs":
            vectors = np.einsum("ij,j...->i...", rotation_to(self.frame), vectors)
        return np.asarray(healpy.vec2pix(self.pixelisation[0], *vectors))

    def __call__(self, positions: Array) -> Array:
        """The completeness towards ICRS positions, with shape (..., 3)."""
        return np.asarray(self.completeness[self.pixels(np.moveaxis(positions, -1, 0))])
