"""HEALPix maps, and reading them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from manticore.arrays import Array
from manticore.errors import (
    InputError,
    require,
    require_choice,
    require_count,
    require_file,
    unknown,
)
from manticore.survey.datasets import locate
from manticore.survey.map_files import read_map, require_whole_map
from manticore.survey.sky import rotation_to

COORDSYS = {"icrs": "C", "galactic": "G"}
FRAMES = tuple(COORDSYS)
_FRAME_KEYS = ("COORDSYS", "SKYCOORD", "COORDTYP", "COORD", "FRAME", "RADESYS")
_FRAME_WORDS = {
    "icrs": "C Q CEL CELESTIAL EQ EQU EQUATORIAL ICRS FK5 J2000",
    "galactic": "G GAL GALACTIC",
    "ecliptic": "E ECL ECLIPTIC",
}
_FINEST_ROTATED = 1024  # nside
MAX_NSIDE = 2048
"""The finest map that is made from a field."""


@dataclass(frozen=True, eq=False)
class SkyMap:
    """A HEALPix map, whose `values` are in RING order in the `frame` "icrs" or "galactic".

    They are held as float32. UNSEEN and masked pixels become NaN.
    """

    values: Array
    frame: str = "icrs"

    @classmethod
    def read(
        cls,
        location: str | Path,
        *,
        frame: str | None = None,
        column: str | int | None = None,
        ordering: str | None = None,
        nside: int | None = None,
        unstated: str | None = "icrs",
        preferred: re.Pattern[str] | None = None,
    ) -> SkyMap:
        """Reads a HEALPix FITS file, a table of pixels, a MOC, or a .npy file in RING order.

        frame: by default the header's, or else `unstated`, if that is given. An "ecliptic" map is
            resampled in ICRS.
        column: a name, or a number from 0 that does not count the column of pixel numbers. By
            default it is the one whose name is `preferred`, or else the first of a whole map.
        ordering, nside: "ring" or "nested", and the resolution, in place of the header's.
        """
        path = locate_file(location)
        try:
            values, header = read_map(path, column, ordering, nside, preferred)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except Exception as error:  # healpy and astropy raise many kinds
            raise InputError(f"{path} cannot be read as a HEALPix map: {error}") from error
        frame = frame or header_frame(header, path, unstated)
        if frame != "ecliptic":
            return cls(values, frame)
        unrotated = cls(values)
        own = unrotated.pixelisation[0]
        directions = pixel_directions(max(own, min(4 * own, _FINEST_ROTATED)))
        return cls(unrotated(directions @ rotation_to("barycentricmeanecliptic").T))

    def __post_init__(self) -> None:
        import healpy

        require_choice("frame", self.frame, FRAMES)
        values = np.ma.filled(np.ma.array(self.values, np.float32, copy=True), np.nan)
        require_whole_map(values)
        values[healpy.mask_bad(values)] = np.nan
        object.__setattr__(self, "values", values)

    @property
    def pixelisation(self) -> tuple[int, str]:
        """The nside and frame. Maps that agree in these share `pixels`."""
        return round((len(self.values) / 12) ** 0.5), self.frame

    def pixels(self, vectors: Array) -> Array:
        """The pixels along ICRS vectors of any length, with shape (3, ...)."""
        import healpy

        if self.frame != "icrs":
            vectors = np.einsum("ij,j...->i...", rotation_to(self.frame), vectors)
        return np.asarray(healpy.vec2pix(self.pixelisation[0], *vectors))

    def __call__(self, positions: Array) -> Array:
        """The values towards ICRS positions, with shape (..., 3)."""
        return np.asarray(self.values[self.pixels(np.moveaxis(positions, -1, 0))])


def locate_file(location: str | Path) -> Path:
    """The file for a path or for a reference to a data set. It is an error if there is none."""
    path = locate(str(location))
    require_file(path)
    return path


def header_frame(header: Mapping[str, object], path: Path, unstated: str | None) -> str:
    """The frame that a FITS header states: "icrs", "galactic" or "ecliptic".

    If it states none, the result is `unstated`. If that is None too, it is an error.
    """
    frames = {word: frame for frame, words in _FRAME_WORDS.items() for word in words.split()}
    for key in _FRAME_KEYS:
        stated = str(header.get(key, "")).strip().upper()
        if stated in frames:
            return frames[stated]
        if key == "COORDSYS" and stated not in ("", "UNKNOWN"):
            raise unknown(f"COORDSYS in {path}:", stated, frames)
    if unstated:
        return unstated
    raise InputError(f"{path} does not state its frame. Give it: {' or '.join(FRAMES)}.")


def pixel_directions(nside: int, frame: str = "icrs") -> Array:
    """The ICRS unit vectors of a map's pixels, shape (pixels, 3)."""
    import healpy

    vectors = np.transpose(healpy.pix2vec(nside, np.arange(12 * nside**2)))
    return np.asarray(vectors if frame == "icrs" else vectors @ rotation_to(frame))


def require_nside(nside: int) -> None:
    """Refuses an `nside` for a new map, unless it is a power of 2 up to `MAX_NSIDE`."""
    require_count("nside", nside)
    require(
        nside <= MAX_NSIDE and int(nside).bit_count() == 1,
        f"nside must be a power of 2, up to {MAX_NSIDE}.",
    )
