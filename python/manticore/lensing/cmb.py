"""The CMB's own convergence and its mask, from Planck's files or any like them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array
from manticore.errors import InputError, require, require_choice
from manticore.survey.sky_map import FRAMES, SkyMap, header_frame, locate_file, pixel_directions

LOWEST_MULTIPOLE = 8
"""Lower ones are left out, as Planck advises."""


@dataclass(frozen=True, eq=False)
class CmbLensing:
    """The lensing convergence κ that was reconstructed from the CMB, and its `mask`.

    `alm` are the spherical harmonic coefficients of κ, in healpy's order and in `frame`. Those
    below `LOWEST_MULTIPOLE` are set to zero. The mask has a frame of its own.
    """

    alm: Array
    frame: str
    mask: SkyMap | None = None

    @classmethod
    def read(
        cls, path: str | Path, *, mask: str | Path | None = None, frame: str | None = None
    ) -> CmbLensing:
        """Reads a FITS file of alm, or a HEALPix map of κ, which may have a column named "mask".

        frame: that of whichever file does not state its own.
        """
        import healpy
        from astropy.io import fits

        path = locate_file(path)
        try:
            header = {} if path.suffix.lower() == ".npy" else dict(fits.getheader(path, 1))
            names = [str(header[f"TTYPE{i + 1}"]).lower() for i in range(header.get("TFIELDS", 0))]
            alm = healpy.read_alm(path) if names[1:3] == ["real", "imag"] else None
        except Exception as error:  # healpy and astropy raise many kinds
            raise InputError(f"{path} cannot be read as a map or as alm: {error}") from error

        own = header_frame(header, path, frame)
        require(frame in (None, own) or mask, f"{path} says that its frame is {own}, not {frame}.")
        window = SkyMap.read(mask, unstated=frame or own) if mask else None
        if not mask and "mask" in names:
            window = SkyMap.read(path, frame=own, column=names.index("mask"))
        if alm is None:
            return cls.of_map(SkyMap.read(path, frame=own).values, own, window)
        return cls(alm, own, window)

    @classmethod
    def of_map(cls, values: ArrayLike, frame: str, mask: SkyMap | None = None) -> CmbLensing:
        """The convergence of a RING map of κ that has no pixel window. Missing pixels are
        masked."""
        import healpy

        sky = SkyMap(np.asarray(values), frame)
        seen = np.isfinite(sky.values)
        kept = seen & (_kept(mask, *sky.pixelisation) if mask else True)
        require(kept.any(), "The CMB's mask leaves nothing.")
        alm = healpy.map2alm(np.where(seen, sky.values - sky.values[kept].mean(), 0))
        return cls(alm, frame, SkyMap(kept, frame))

    def __post_init__(self) -> None:
        import healpy

        require_choice("frame", self.frame, FRAMES)
        require(self.lmax > LOWEST_MULTIPOLE, "The CMB's alm are incomplete, or too few.")
        used = healpy.Alm.getlm(self.lmax)[0] >= LOWEST_MULTIPOLE
        object.__setattr__(self, "alm", np.where(used, self.alm, 0).astype(complex))
        require(np.isfinite(self.alm).all(), "The CMB's alm hold NaN or infinite values.")
        require(self.alm.any(), "The CMB's convergence is zero everywhere.")

    @property
    def lmax(self) -> int:
        """The highest multipole in `alm`."""
        import healpy

        return int(healpy.Alm.getlmax(len(self.alm)))

    def on_pixels(self, nside: int) -> tuple[Array, Array]:
        """A RING map of κ in `frame`, up to ℓ = 3·nside − 1; and whether each pixel is unmasked."""
        import healpy

        lmax = min(self.lmax, 3 * nside - 1)
        values = healpy.alm2map(
            healpy.resize_alm(self.alm, self.lmax, self.lmax, lmax, lmax), nside
        )
        return values, _kept(self.mask, nside, self.frame) if self.mask else np.ones(
            len(values), bool
        )


def _kept(mask: SkyMap, nside: int, frame: str) -> Array:
    """The pixels that are mostly unmasked."""
    import healpy

    values = np.nan_to_num(mask.values)
    require(values.min() >= 0 and values.max() < 1.01, "The CMB's mask must run from 0 to 1.")
    averaged = SkyMap(healpy.ud_grade(values, min(nside, mask.pixelisation[0])), mask.frame)
    return np.asarray(averaged(pixel_directions(nside, frame)) > 0.5)
