"""HEALPix maps, and reading them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require, require_choice, require_file, unknown
from manticore.survey.datasets import locate
from manticore.survey.sky import rotation_to

COORDSYS = {"icrs": "C", "galactic": "G"}
FRAMES = tuple(COORDSYS)
_HEADER_FRAMES = dict.fromkeys(["C", "Q", "CELESTIAL", "EQUATORIAL", "ICRS"], "icrs")
_HEADER_FRAMES |= dict.fromkeys(["G", "GALACTIC"], "galactic")


@dataclass(frozen=True, eq=False)
class SkyMap:
    """`values` are in RING order. UNSEEN and masked pixels become NaN."""

    values: Array
    frame: str = "icrs"

    @classmethod
    def read(
        cls,
        location: str | Path,
        *,
        frame: str | None = None,
        column: int = 0,
        unstated: str | None = "icrs",
    ) -> SkyMap:
        """From a HEALPix FITS file, or from a .npy file in RING order.

        The frame defaults to the header's, or else to `unstated`, if that is given.
        """
        import healpy

        path = existing(location)
        try:
            if path.suffix.lower() == ".npy":
                values, header = np.load(path).astype(np.float32), []
            else:
                values, header = healpy.read_map(path, column, h=True, dtype=np.float32)
        except Exception as error:  # healpy and astropy raise many kinds
            raise InputError(f"{path} cannot be read as a HEALPix map: {error}") from error
        frame = frame or header_frame(dict(header), path, unstated)
        try:
            return cls(values, frame)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def __post_init__(self) -> None:
        import healpy

        require_choice("frame", self.frame, FRAMES)
        values = np.ma.filled(np.ma.array(self.values, np.float32, copy=True), np.nan)
        is_map = values.ndim == 1 and len(values) and healpy.isnpixok(len(values))
        require(is_map, "this is not a HEALPix map.")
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


def existing(location: str | Path) -> Path:
    path = locate(str(location))
    require_file(path)
    return path


def header_frame(header: dict[str, object], path: Path, unstated: str | None) -> str:
    stated = str(header.get("COORDSYS", "")).strip().upper()
    if stated and stated not in _HEADER_FRAMES:
        raise unknown(f"COORDSYS in {path}:", stated, _HEADER_FRAMES)
    if frame := _HEADER_FRAMES.get(stated, unstated):
        return frame
    raise InputError(f"{path} does not state its frame. Give it: {' or '.join(FRAMES)}.")


def pixel_directions(nside: int, frame: str = "icrs") -> Array:
    """The ICRS unit vectors of a map's pixels, shape (pixels, 3)."""
    import healpy

    vectors = np.transpose(healpy.pix2vec(nside, np.arange(12 * nside**2)))
    return np.asarray(vectors if frame == "icrs" else vectors @ rotation_to(frame))
