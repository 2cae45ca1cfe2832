"""Cross-spectra with one CMB map on a masked sky, by NaMaster, and their null rotations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import extra, require

_APODISATION = 0.15  # degrees
_COARSEST = 256  # the nside below which it grows with the pixels, as NaMaster needs
_OVERLAP_LMAX = 32
_LEAST_SKY, _LEAST_OVERLAP = 0.02, 0.3


class MaskedSpectra:
    """Estimates binned angular spectra on a masked sky, with the mask's mixing of modes undone.

    cmb, kept: RING maps of the CMB's convergence, and of the pixels to use.
    edges: the multipoles between the bins. A bin holds its lower edge.

    `sky_fraction` is the effective share of the sky, and `modes` the number of modes in each bin.
    """

    def __init__(self, cmb: Array, kept: Array, edges: Sequence[int]) -> None:
        import healpy

        self._nmt = nmt = extra("pymaster", "lensing")
        require(
            kept.mean() > _LEAST_SKY,
            f"The survey and the CMB share under {_LEAST_SKY:.0%} of the sky.",
        )
        # Extra bins on both sides take up what the mask mixes in from there.
        nside = healpy.npix2nside(len(cmb))
        top = min(2 * edges[-1] - edges[-2], 3 * nside)
        every = np.unique([0, *edges, top])
        self.lmax, self._wanted = top - 1, slice(1, len(edges))
        width = _APODISATION * max(_COARSEST / nside, 1)
        self._mask = np.maximum(nmt.mask_apodization(kept.astype(float), width, "Smooth"), 0)
        field = self._field(cmb)
        self._cmb = field.get_alms()[0]
        self._workspace = nmt.NmtWorkspace.from_fields(
            field, field, nmt.NmtBin.from_edges(every[:-1], every[1:])
        )
        self._squared_mask = healpy.map2alm(self._mask**2, min(_OVERLAP_LMAX, self.lmax), iter=0)

        self.sky_fraction = float(np.mean(self._mask**2) ** 2 / np.mean(self._mask**4))
        self.modes = self.sky_fraction * np.diff(np.square(edges))

    def masked(self, convergence: Array) -> Array:
        """The alm of a RING map, after its mean is taken off and it is multiplied by the mask."""
        return np.asarray(self._field(convergence).get_alms()[0])

    def cross(self, masked: Array, other: Array | None = None) -> Array:
        """The C_ℓ in each bin between `masked` alm and the CMB, or between them and `other` alm."""
        import healpy

        coupled = healpy.alm2cl(masked, self._cmb if other is None else other)
        return np.asarray(self._workspace.decouple_cell([coupled])[0, self._wanted])

    def rotated_cmb(self, rng: np.random.Generator) -> Array:
        """The alm of the masked CMB at a random orientation, for a null test.

        They are scaled up for the overlap with the mask that the rotation loses.
        """
        import healpy
        from scipy.spatial.transform import Rotation

        def overlap(other: Array) -> float:
            spectrum = healpy.alm2cl(self._squared_mask, other)
            return float(spectrum @ (2 * np.arange(len(spectrum)) + 1))

        share = 0.0
        while share < _LEAST_OVERLAP * self.sky_fraction:
            matrix, mask = Rotation.random(1, rng).as_matrix()[0], self._squared_mask.copy()
            healpy.rotate_alm(mask, matrix=matrix)
            share = overlap(mask) / overlap(self._squared_mask)
        cmb = self._cmb / share**0.5
        healpy.rotate_alm(cmb, matrix=matrix)
        return np.asarray(cmb)

    def binned(self, spectrum: Array) -> Array:
        """What `cross` would give on average, for a true C_ℓ that runs from ℓ = 0 to `lmax`."""
        coupled = self._workspace.couple_cell([spectrum])
        return np.asarray(self._workspace.decouple_cell(coupled)[0, self._wanted])

    def _field(self, values: Array) -> Any:
        centred = values - np.average(values, weights=self._mask)
        return self._nmt.NmtField(self._mask, [centred], n_iter=0, n_iter_mask=0, lmax=self.lmax)
