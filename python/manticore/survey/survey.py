"""A catalogue on the grid: the data that the likelihood sees."""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.cosmology import MAX_REDSHIFT
from manticore.errors import require
from manticore.grid import Grid
from manticore.parallel import ALONE, Ranks
from manticore.survey.catalogue import Catalogue
from manticore.survey.coverage import require_filled
from manticore.survey.cuts import Cuts
from manticore.survey.response import values_at, voxel_responses
from manticore.survey.selection_function import AnySelection
from manticore.survey.sky import unit_vectors

_FEW_GALAXIES = 10
_MARGIN = 1.25
_SAME_PLACE, _SAME_REDSHIFT = 2**17, 3e-4  # the nside of pixels of 1.6″, and 90 km/s
_UNAFFECTED_BY_CUTS = (
    "selection grid cosmology slabs galaxies_read repeated fitting_box _edges _unchecked"
)


class Survey:
    """Counts and responses, as sparse matrices of voxels (C order) by sub-catalogues.

    It is an error if more than `max_masked_fraction` of a footprint's galaxies lie where its
    completeness is zero, because the map is then likely to be in another frame. `require_sound`
    limits the fractions of the galaxies that are:

    max_outside_fraction: outside the box.
    max_repeated_fraction: at the place and redshift of another, as when rows are doubled.
    max_empty_fraction: expected in a range of sky, distance or magnitude that is empty.

    `voxel_responses` explains `min_voxel_completeness` and `trim`. With `slabs`, the matrices have
    only this rank's voxels.

    positions: the galaxies that are used, in redshift space [Mpc/h], shape (galaxies, 3).
    fitting_box: a side and a centre that hold the selected galaxies, with a margin [Mpc/h].
    dropped: how many of the others were left out, for each reason.
    repeated: how many of the selected galaxies repeat another.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        selection: AnySelection,
        grid: Grid,
        cosmology: Cosmology,
        *,
        max_masked_fraction: float = 0.05,
        max_outside_fraction: float = 0.5,
        max_repeated_fraction: float = 0.02,
        max_empty_fraction: float = 0.02,
        min_voxel_completeness: float = 0.0,
        trim: int = 0,
        slabs: Ranks = ALONE,
    ) -> None:
        self.selection, self.grid, self.cosmology = selection, grid, cosmology
        self.galaxies_read, self.slabs = len(catalogue) + sum(catalogue.dropped.values()), slabs
        cuts = Cuts(len(catalogue), catalogue.dropped)
        self._edges = {"min_voxel_completeness": min_voxel_completeness, "trim": trim}
        positions, distance = galaxy_positions(catalogue, cosmology, cuts)
        column = selection.assign(catalogue, distance, cosmology, cuts)
        cuts.require_some()
        self.fitting_box = _fitting_box(positions[cuts.kept])
        self.repeated = _repeated(positions[cuts.kept], catalogue.z[cuts.kept])
        voxel, selected = grid.voxels(positions), cuts.kept.sum()
        cuts.keep("outside the box", voxel >= 0)
        outside = selected - cuts.kept.sum()
        _apply_footprints(selection, positions, column, cuts, max_masked_fraction)
        cuts.require_some()
        positions, magnitudes, column, voxel = (
            x[cuts.kept] for x in (positions, catalogue.magnitude, column, voxel)
        )
        galaxies = positions, magnitudes, column
        self._unchecked = [
            partial(_require_distinct, self.repeated, selected, max_repeated_fraction),
            partial(_require_inside, outside, selected, max_outside_fraction, self.fitting_box),
            partial(require_filled, selection, grid, cosmology, *galaxies, max_empty_fraction),
        ]

        self.dropped = cuts.dropped
        self._keep(
            voxel_responses(selection, grid, cosmology, min_voxel_completeness, trim, slabs=slabs),
            positions,
            np.array([voxel, column]),
            None if catalogue.weight is None else catalogue.weight[cuts.kept],
            "in a voxel with no response",
        )

    def require_sound(self) -> None:
        """Refuses a survey with too many galaxies repeated, outside the box, or missing from a part
        of the selection. An inference would mislead, so whatever starts one calls this first."""
        for check in self._unchecked:
            check()
        self._unchecked = []

    def above(self, response: float) -> Survey:
        """The same survey, but each sub-catalogue ignores the voxels where its response is no
        higher than `response`, and drops the galaxies in them."""
        require(0 <= response < 1, f"min_response must lie from 0 to below 1, not {response}.")
        if not response:
            return self
        survey = object.__new__(Survey)
        for name in _UNAFFECTED_BY_CUTS.split():
            setattr(survey, name, getattr(self, name))
        survey.dropped = self.dropped
        kept = self.response.multiply(self.response > response).tocsr()
        survey._keep(
            kept,
            self.positions,
            self._cells,
            self._weights,
            f"where the response is below {response:g}",
        )
        return survey

    def _keep(
        self,
        response: sparse.csr_array,
        positions: Array,
        cells: Array,
        weights: Array | None,
        reason: str,
    ) -> None:
        """`cells` has each galaxy's voxel and sub-catalogue. Those with no response are dropped."""
        cuts = Cuts(len(positions), self.dropped)
        rows, columns = cells[0] - self.first_voxel, cells[1]
        own = (rows >= 0) & (rows < response.shape[0])
        own[own] = values_at(response, rows[own], columns[own]) > 0
        cuts.keep(reason, self.slabs.sum(own) > 0)
        cuts.require_some()
        self.response, self.dropped = response, cuts.dropped
        self.positions, self._cells = positions[cuts.kept], cells[:, cuts.kept]
        self._weights = None if weights is None else weights[cuts.kept]
        entries = self._worth[own[cuts.kept]], (rows[own], columns[own])
        self.counts: sparse.csc_array = sparse.csc_array(entries, response.shape)

    @property
    def _worth(self) -> Array:
        """What each galaxy adds to its count. Weights are scaled so that in each sub-catalogue a
        count's variance is still its mean."""
        weights, columns = self._weights, self._cells[1]
        if weights is None:
            return np.ones(len(columns), np.int64)
        sums, squares = (np.bincount(columns, x)[columns] for x in (weights, weights**2))
        return np.asarray(weights * sums / squares)

    @property
    def first_voxel(self) -> int:
        """The flat index, in the whole grid, of the matrices' first row."""
        return int(self.slabs.planes(self.grid.n).start * self.grid.n**2)

    @cached_property
    def totals(self) -> Array:
        """The sum of each sub-catalogue's counts over the whole box, shape (sub-catalogues,)."""
        return np.bincount(self._cells[1], self._worth, self.response.shape[1])

    @cached_property
    def volumes(self) -> Array:
        """Each sub-catalogue's effective volume in voxels: Σ response over the whole box."""
        response = self.response
        return self.slabs.sum(np.bincount(response.indices, response.data, response.shape[1]))

    @cached_property
    def active(self) -> Array:
        """The indices of the sub-catalogues that hold galaxies. Only these enter the posterior."""
        return np.flatnonzero(self.totals)

    @cached_property
    def active_response(self) -> sparse.csr_array:
        """The columns of `response` that belong to the `active` sub-catalogues."""
        return self.response[:, self.active]

    @cached_property
    def observed(self) -> Array:
        """Whether any active sub-catalogue sees each voxel, in the shape of a field."""
        entries = np.diff(self.active_response.indptr)
        return np.reshape(entries > 0, self.slabs.shape(self.grid.n))

    def summary(self) -> dict[str, Any]:
        """What was read, cut and kept, ready for JSON."""
        galaxies = np.bincount(self._cells[1], minlength=len(self.totals))
        rows = zip(self.selection.subcatalogues, galaxies, self.volumes, strict=True)
        return {
            "galaxies_read": self.galaxies_read,
            "galaxies_used": len(self.positions),
            "galaxies_dropped": self.dropped,
            "galaxies_repeated": self.repeated,
            "observed_voxels": int(self.slabs.sum(self.observed.sum())),
            "subcatalogues": [
                {
                    "name": subcatalogue.name,
                    **subcatalogue.limits,
                    "count": int(count),
                    "effective_voxels": float(volume),
                    "status": "used" if count else "empty" if volume else "no volume",
                }
                for subcatalogue, count, volume in rows
            ],
        }

    def describe(self) -> dict[str, Any]:
        """What a run records in order to know this survey again: the selection, and each galaxy's
        voxel, sub-catalogue and weight. The order of the catalogue's rows does not matter."""
        cells = self._cells[1] * self.grid.size + self._cells[0]
        order = np.argsort(cells) if self._weights is None else np.lexsort((self._weights, cells))
        return {
            "selection": self.selection,
            **self._edges,
            "galaxies": cells[order],
            "weights": None if self._weights is None else self._weights[order],
        }


def galaxy_positions(catalogue: Catalogue, cosmology: Cosmology, cuts: Cuts) -> tuple[Array, Array]:
    """Each galaxy's ICRS position, shape (galaxies, 3), and the distance of its redshift [Mpc/h].

    Galaxies with a missing value, no weight or an impossible redshift are dropped in `cuts`, and
    get arbitrary values.
    """
    cuts.keep("with a missing value", np.isfinite(catalogue.ra + catalogue.dec + catalogue.z))
    if catalogue.weight is not None:
        cuts.keep("with a missing value", np.isfinite(catalogue.weight))
        cuts.keep("with a weight of zero", catalogue.weight > 0)
    cuts.keep("outside the redshift range", (catalogue.z > 0) & (catalogue.z < MAX_REDSHIFT))
    z, ra, dec = (np.where(cuts.kept, x, 1.0) for x in (catalogue.z, catalogue.ra, catalogue.dec))
    distance = cosmology.comoving_distance(z)
    return unit_vectors(ra, dec) * distance[:, None], distance


def _repeated(positions: Array, z: Array) -> int:
    """How many galaxies repeat another. Rows that were rounded or measured again count too, if they
    stay in one small pixel."""
    import healpy

    pixels = healpy.vec2pix(_SAME_PLACE, *positions.T)
    order = np.lexsort((z, pixels))
    return int(((np.diff(pixels[order]) == 0) & (np.diff(z[order]) < _SAME_REDSHIFT)).sum())


def _require_distinct(repeated: int, selected: int, tolerance: float) -> None:
    require(
        repeated <= max(tolerance * selected, _FEW_GALAXIES),
        f"{repeated:,} of the {selected:,} selected rows repeat another's position and redshift, "
        "so those galaxies would count twice. Remove the duplicates. If they are distinct "
        "galaxies, raise max_repeated_fraction.",
    )


def _require_inside(
    outside: int, selected: int, tolerance: float, fit: tuple[float, Array]
) -> None:
    centre = ", ".join(f"{x:z.0f}" for x in fit[1])
    require(
        outside <= max(tolerance * selected, _FEW_GALAXIES),
        f"{outside:,} of the {selected:,} selected galaxies are outside the box. One of "
        f"{fit[0]:.0f} Mpc/h, centred on ({centre}) Mpc/h, holds them all. To use only a part, set "
        "max_distance or raise max_outside_fraction.",
    )


def _fitting_box(positions: Array) -> tuple[float, Array]:
    """The side and centre [Mpc/h] of a box that holds the positions, with a margin. It stays on the
    observer unless moving would shorten its side by over a tenth."""
    low, high = positions.min(axis=0), positions.max(axis=0)
    side, centred = (high - low).max(), 2 * abs(positions).max()
    centre = np.round((low + high) / 2) if side < 0.9 * centred else np.zeros(3)
    return float(np.ceil(_MARGIN * 2 * abs(positions - centre).max())), centre


def _apply_footprints(
    selection: AnySelection, positions: Array, column: Array, cuts: Cuts, tolerance: float
) -> None:
    for footprint, columns in selection.by_footprint():
        members = cuts.kept & np.isin(column, columns)
        cuts.keep("in excluded sky", ~(members & footprint.excludes(positions)))
        members &= cuts.kept
        masked = members & (footprint(positions) == 0)
        require(
            masked.sum() <= max(tolerance * members.sum(), _FEW_GALAXIES),
            f"{masked.sum()} of the {members.sum()} galaxies under the map of sub-catalogue "
            f"{columns[0] + 1} ({selection.subcatalogues[columns[0]].name}) lie where the "
            f"completeness is zero. The map was read in the '{footprint.frame}' frame: is that "
            "right, and is its ordering? If the map is meant to cut them, raise "
            "max_masked_fraction.",
        )
        cuts.keep("where the completeness is zero", ~masked)
