"""A catalogue on the grid: the data that the likelihood sees."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.errors import require
from manticore.grid import Grid
from manticore.survey.catalogue import Catalogue
from manticore.survey.response import voxel_responses
from manticore.survey.selection import Selection, within
from manticore.survey.sky import unit_vectors

_FEW_GALAXIES = 10


class Survey:
    """Counts and responses, as sparse matrices of voxels (C order) by sub-catalogues.

    It is an error if more than `max_masked_fraction` of a flux bin's galaxies lie where its
    completeness is zero, because the map is then likely to be in another frame.

    positions: the galaxies that are used, in redshift space [Mpc/h], shape (galaxies, 3).
    dropped: how many of the others were left out, for each reason.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        selection: Selection,
        grid: Grid,
        cosmology: Cosmology,
        *,
        max_masked_fraction: float = 0.05,
    ) -> None:
        self.selection, self.grid, self.cosmology = selection, grid, cosmology
        self.galaxies_read = len(catalogue)
        cuts = _Cuts(len(catalogue))
        positions, column = _select(catalogue, selection, cosmology, cuts)
        voxel = grid.voxels(positions)
        cuts.keep("outside the box", voxel >= 0)
        _apply_footprints(catalogue, selection, positions, cuts, max_masked_fraction)
        cuts.require_some()

        self.dropped = cuts.dropped
        self._keep(
            voxel_responses(selection, grid, cosmology),
            positions[cuts.kept],
            np.array([voxel[cuts.kept], column[cuts.kept]]),
            "in a voxel with no response",
        )

    def above(self, response: float) -> Survey:
        """The same, but each sub-catalogue ignores the voxels where its response is no higher."""
        require(0 <= response < 1, f"min_response must lie from 0 to below 1, not {response}.")
        if not response:
            return self
        survey = object.__new__(Survey)
        for name in ("selection", "grid", "cosmology", "galaxies_read", "dropped"):
            setattr(survey, name, getattr(self, name))
        kept = self.response.multiply(self.response > response).tocsr()
        survey._keep(kept, self.positions, self._cells, f"where the response is below {response:g}")
        return survey

    def _keep(
        self, response: sparse.csr_array, positions: Array, cells: Array, reason: str
    ) -> None:
        """`cells` has each galaxy's voxel and sub-catalogue. Those with no response are dropped."""
        cuts = _Cuts(len(positions), self.dropped)
        cuts.keep(reason, response[cells[0], cells[1]] > 0)
        cuts.require_some()
        self.response, self.dropped = response, cuts.dropped
        self.positions, self._cells = positions[cuts.kept], cells[:, cuts.kept]
        ones = np.ones(len(self.positions), np.int64)
        self.counts: sparse.csc_array = sparse.csc_array((ones, self._cells), response.shape)

    @cached_property
    def totals(self) -> Array:
        """The number of galaxies in each sub-catalogue."""
        return np.asarray(self.counts.sum(axis=0))

    @cached_property
    def volumes(self) -> Array:
        """Σ response for each sub-catalogue, in voxels."""
        return np.bincount(self.response.indices, self.response.data, self.response.shape[1])

    @cached_property
    def active(self) -> Array:
        """The indices of the sub-catalogues that hold galaxies. Only these enter the posterior."""
        return np.flatnonzero(self.totals)

    @cached_property
    def active_response(self) -> sparse.csr_array:
        return self.response[:, self.active]

    @cached_property
    def observed(self) -> Array:
        """Whether any active sub-catalogue sees each voxel, shape (n, n, n)."""
        return np.asarray(np.diff(self.active_response.indptr) > 0).reshape(self.grid.shape)

    def summary(self) -> dict[str, Any]:
        """What was read, cut and kept, ready for JSON."""
        rows = zip(self.selection.subcatalogues, self.totals, self.volumes, strict=True)
        return {
            "galaxies_read": self.galaxies_read,
            "galaxies_used": len(self.positions),
            "galaxies_dropped": self.dropped,
            "observed_voxels": int(self.observed.sum()),
            "subcatalogues": [
                {
                    "name": subcatalogue.name,
                    "absolute_magnitudes": list(subcatalogue.absolute),
                    "apparent_magnitudes": [subcatalogue.flux.bright, subcatalogue.flux.faint],
                    "count": int(count),
                    "effective_voxels": float(volume),
                    "status": "used" if count else "empty" if volume else "no volume",
                }
                for subcatalogue, count, volume in rows
            ],
        }

    def describe(self) -> dict[str, Any]:
        counts = self.counts.tocoo()
        return {
            "selection": self.selection,
            "galaxies": np.array([*counts.coords, counts.data], np.int64),
        }


class _Cuts:
    """Counts each dropped galaxy under the first cut that it fails."""

    def __init__(self, galaxies: int, dropped: dict[str, int] | None = None) -> None:
        self.kept = np.ones(galaxies, bool)
        self.dropped = dict(dropped or {})

    def keep(self, reason: str, passes: Array) -> None:
        if failed := int((self.kept & ~passes).sum()):
            self.dropped[reason] = self.dropped.get(reason, 0) + failed
        self.kept &= passes

    def require_some(self) -> None:
        reasons = "; ".join(f"{count} {reason}" for reason, count in self.dropped.items())
        require(self.kept.any(), f"No galaxy passes the cuts: {reasons or 'there are none'}.")


def _select(
    catalogue: Catalogue, selection: Selection, cosmology: Cosmology, cuts: _Cuts
) -> tuple[Array, Array]:
    """Each galaxy's position and sub-catalogue. Both are arbitrary for galaxies that are cut."""
    cuts.keep("with a missing value", np.isfinite(sum(vars(catalogue).values())))
    in_range = (catalogue.z > 0) & within(catalogue.z, selection.redshift_edges)
    cuts.keep("outside the redshift range", in_range)
    z, ra, dec = (np.where(cuts.kept, x, 1.0) for x in (catalogue.z, catalogue.ra, catalogue.dec))
    distance = cosmology.comoving_distance(z)
    cuts.keep("beyond max_distance", distance < (selection.max_distance or np.inf))

    in_flux = [within(catalogue.magnitude, (f.bright, f.faint)) for f in selection.flux_bins]
    cuts.keep("outside the apparent-magnitude range", np.any(in_flux, axis=0))
    absolute = catalogue.magnitude - cosmology.distance_modulus(z)
    cuts.keep(
        "outside the absolute-magnitude range", within(absolute, selection.absolute_magnitude_edges)
    )

    column = np.zeros(len(catalogue), np.int64)
    for index, s in enumerate(selection.subcatalogues):
        in_bin = within(catalogue.magnitude, (s.flux.bright, s.flux.faint))
        column[in_bin & within(absolute, s.absolute) & within(z, s.redshift)] = index
    return unit_vectors(ra, dec) * distance[:, None], column


def _apply_footprints(
    catalogue: Catalogue, selection: Selection, positions: Array, cuts: _Cuts, tolerance: float
) -> None:
    for flux in selection.flux_bins:
        members = cuts.kept & within(catalogue.magnitude, (flux.bright, flux.faint))
        masked = members & (flux.footprint(positions) == 0)
        require(
            masked.sum() <= max(tolerance * members.sum(), _FEW_GALAXIES),
            f"{masked.sum()} of the {members.sum()} galaxies with {flux.bright:g} ≤ m < "
            f"{flux.faint:g} lie where the completeness is zero. The map was read in the "
            f"'{flux.footprint.frame}' frame: is that right, and is its ordering? If the map is "
            "meant to cut them, raise max_masked_fraction.",
        )
        cuts.keep("where the completeness is zero", ~masked)
