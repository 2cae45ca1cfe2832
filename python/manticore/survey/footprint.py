"""Completeness over the sky."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array
from manticore.errors import InputError, require
from manticore.survey import randoms
from manticore.survey.sky import angles, rotation_to, unit_vectors
from manticore.survey.sky_map import SkyMap, pixel_directions
from manticore.tables.quantities import as_numbers

_COARSEST_FOR_DISCS, _COARSEST_FOR_BANDS = 64, 256  # nside
_COMPLETENESS = re.compile(r"frac_?(area|det|good|cov|obs)\w*|comp(l|leteness)?|coverage|selection")


@dataclass(frozen=True)
class Footprint:
    """A HEALPix map, in RING order, of the share of targets that have a redshift.

    UNSEEN and NaN pixels count as zero. `excluded` marks those that were set to zero on
    purpose, as by `without`.
    """

    completeness: Array
    frame: str = "icrs"
    excluded: Array | None = None

    @classmethod
    def full_sky(cls) -> Footprint:
        """A completeness of 1 in every direction."""
        return cls(np.ones(12))

    @classmethod
    def read(
        cls,
        location: str | Path,
        *,
        frame: str | None = None,
        column: str | int | None = None,
        ordering: str | None = None,
        nside: int | None = None,
    ) -> Footprint:
        """Reads a completeness map, with the arguments of `SkyMap.read`.

        The default column is one that is named as a completeness, such as FRACAREA.
        """
        found = SkyMap.read(
            location,
            frame=frame,
            column=column,
            ordering=ordering,
            nside=nside,
            preferred=_COMPLETENESS,
        )
        try:
            return cls(found.values, found.frame)
        except InputError as error:
            raise InputError(f"{location}: {error}") from None

    @classmethod
    def of_randoms(
        cls,
        ra: ArrayLike,
        dec: ArrayLike,
        weight: ArrayLike | None = None,
        *,
        trace_edges: bool = True,
    ) -> Footprint:
        """The footprint of random ICRS points [degrees] whose density, times any `weight`, follows
        the completeness. It is scaled to a median of 1 where it is not zero.

        trace_edges: if false, the map is the plain count on pixels that hold 100 points each, which
            is right only if the survey's edges follow those pixels.
        """
        import healpy

        columns = [as_numbers(ra, "deg", "ra"), as_numbers(dec, "deg", "dec")]
        columns += [] if weight is None else [as_numbers(weight, "", "weight")]
        require(len({x.shape for x in columns}) == 1, "The randoms' columns must be equally long.")
        require(not (abs(columns[1]) > 90.001).any(), "The randoms' declinations pass 90°.")
        require(not any((x < 0).any() for x in columns[2:]), "Weights cannot be negative.")
        known = np.isfinite(sum(columns)) & (weight is None or columns[2] > 0)
        require(known.sum() >= randoms.PER_CELL, "A random catalogue needs at least 100 points.")
        directions = unit_vectors(columns[0][known], columns[1][known])
        weights = None if weight is None else columns[2][known]
        excluded = None
        if trace_edges:
            values, rim = randoms.trace_footprint(directions, weights)
            excluded = healpy.reorder(rim.view(np.uint8), n2r=True) > 0
        else:
            values = randoms.count_in_pixels(directions, weights)
        values = healpy.reorder(values / np.median(values[values > 0]), n2r=True)
        return cls(values, excluded=excluded)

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
        """The same footprint with some pixels excluded, so that their completeness is zero.

        up_to: excludes the pixels whose completeness is no higher.
        discs: excludes those centred in any. Each is an ICRS ra, dec and radius, in degrees.
        bands: excludes those that touch any. Each is a frame, and the lowest and highest latitude
            in that frame, in degrees.
        """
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
        """The completeness as a `SkyMap`, which finds the pixel in any direction."""
        return SkyMap(self.completeness, self.frame)

    def __call__(self, positions: Array) -> Array:
        """The completeness towards ICRS positions, with shape (..., 3)."""
        return self.map(positions)
