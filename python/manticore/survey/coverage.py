"""Whether a catalogue fills its selection. An inference would take an empty part for a void.

Random points follow the selection, with as many for each sub-catalogue as it has galaxies. Ranges
of magnitude, distance and direction are then searched for one that has the points and lacks the
galaxies. Only a range that is too large for a real void counts.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.errors import require
from manticore.grid import Grid
from manticore.survey.footprint import Footprint
from manticore.survey.selection import Selection
from manticore.survey.selection_function import AnySelection, distance_nodes
from manticore.survey.sky import angles, rotation_to
from manticore.survey.sky_map import pixel_directions

_EMPTY = 0.05  # of the expected count
_LEAST_EXPECTED = 40  # galaxies, and points that stand for them
_LEAST_VOLUME = 1e5  # (Mpc/h)³, a sphere of radius 29 Mpc/h
_LEAST_PATCH = 2e4  # the volume of each patch of sky, when several make up that volume
_LEAST_MAGNITUDES = 0.11  # so that rounding to 0.1 leaves no gap
_POINTS, _STEPS = 2**14, 100  # the random points, and the most galaxies; the steps of a range


@dataclass(frozen=True)
class _Gap:
    where: str
    expected: float
    found: float
    advice: str


def require_filled(
    selection: AnySelection,
    grid: Grid,
    cosmology: Cosmology,
    positions: Array,
    magnitudes: Array,
    column: Array,
    tolerance: float,
) -> None:
    """Refuses a catalogue that is empty in a large part of its selection.

    No footprint may expect more than the share `tolerance` of its galaxies in such a part. The
    galaxies that are kept have ICRS `positions` [Mpc/h] and apparent `magnitudes`, and `column` is
    the index of each one's sub-catalogue.
    """
    for footprint, columns in selection.by_footprint() if tolerance < 1 else ():
        members = np.flatnonzero(np.isin(column, columns))
        if len(members) < _LEAST_EXPECTED:
            continue
        totals = np.bincount(column[members])
        randoms = _RandomPoints(selection, footprint, totals, grid, cosmology)
        rng = np.random.default_rng(0)
        some = rng.choice(members, min(len(members), _POINTS), replace=False)
        gaps = randoms.gaps(positions[some], magnitudes[some])
        if (gap := max(gaps, key=lambda gap: gap.expected, default=None)) is None:
            continue
        is_part = len(columns) < len(selection.subcatalogues)
        whose = f" under the map of sub-catalogue {columns[0] + 1}" if is_part else ""
        require(
            gap.expected <= tolerance * len(members),
            "The catalogue is empty where the selection is not, which would be inferred as a "
            f"void. Of the {len(members):,} galaxies{whose}, {gap.expected / len(members):.0%} "
            f"should be {gap.where}, but {gap.found:,.0f} are. {gap.advice} If the void is real, "
            "raise max_empty_fraction.",
        )


class _RandomPoints:
    """The random points of one footprint's sub-catalogues, which hold `totals` galaxies."""

    def __init__(
        self,
        selection: AnySelection,
        footprint: Footprint,
        totals: Array,
        grid: Grid,
        cosmology: Cosmology,
    ) -> None:
        self._selection, self._cosmology, self._total = selection, cosmology, totals.sum()
        self._least = _LEAST_EXPECTED * max(1, self._total / _POINTS)
        rng, nodes = np.random.default_rng(0), distance_nodes(grid)
        counts = np.where(totals > 0, 100 + totals * _POINTS // self._total, 0)
        directions, completeness, area = _directions(rng, footprint, grid, counts.sum())
        owner = np.repeat(np.arange(len(counts)), counts)
        profile, parts = np.zeros(len(nodes)), []
        for c in np.flatnonzero(totals).tolist():
            own = selection.subcatalogues[c]
            radial = selection.radial(own, nodes, cosmology)
            below = np.cumsum(radial * nodes**2) * (nodes[1] - nodes[0])
            distance = np.interp(below[-1] * rng.random(counts[c]), below, nodes)
            points = directions[owner == c] * distance[:, None]
            kept = (grid.voxels(points) >= 0) & (selection.radial(own, distance, cosmology) > 0)
            if not (below[-1] and kept.any()):
                self._total -= totals[c]
                continue
            profile += totals[c] * radial / (below[-1] * area * kept.mean())
            z = cosmology.redshift(distance[kept])
            magnitude = selection.draw_magnitudes(rng, own, z, cosmology)
            weight = np.full(len(z), totals[c] / len(z))
            parts.append([*points[kept].T, magnitude, weight, completeness[owner == c][kept]])
        *axes, self._magnitudes, self._weights, seen = np.hstack([np.empty((6, 0)), *parts])
        self._positions = np.transpose(axes)
        distance = np.linalg.norm(self._positions, axis=1)
        self._squares = self._weights * seen * np.interp(distance, nodes, profile)  # for ∫n² dV

    def gaps(self, positions: Array, magnitudes: Array) -> Iterator[_Gap]:
        """Yields the largest gap along each coordinate, given a fair sample of the galaxies."""
        if not len(self._weights):
            return
        both = self._positions, positions
        distances = [np.linalg.norm(x, axis=1) for x in both]
        redshifts = [self._cosmology.redshift(x) for x in distances]
        directions = [x / r[:, None] for x, r in zip(both, distances, strict=True)]

        if isinstance(self._selection, Selection):
            apparent = [self._magnitudes, magnitudes]
            moduli = (self._selection.modulus(z, self._cosmology) for z in redshifts)
            absolute = [m - modulus for m, modulus in zip(apparent, moduli, strict=True)]
            for values, name, key in (
                (apparent, "magnitudes", "the flux bins' bright and faint"),
                (absolute, "absolute magnitudes", "absolute_magnitude_edges"),
            ):
                advice = f"Set {key} to the catalogue's own limits."
                where = f"at {name} from {{:.2f}} to {{:.2f}}"
                yield from self._along(values, where, advice, _LEAST_MAGNITUDES)
        advice = (
            "Set redshift_edges, max_distance or the distance bins to the catalogue's own range."
        )
        yield from self._along(redshifts, "at redshifts from {:.3g} to {:.3g}", advice)

        advice = "Give a completeness map or randoms, or cut the sky as with min_declination."
        equatorial = [angles(x) for x in directions]
        galactic = [angles(x @ rotation_to("galactic").T) for x in directions]
        for frame, i, name in (
            (equatorial, 1, "declinations"),
            (galactic, 1, "Galactic latitudes"),
            (equatorial, 0, "right ascensions"),
            (galactic, 0, "Galactic longitudes"),
        ):
            where = f"at {name} from {{:.1f}}° to {{:.1f}}°"
            yield from self._along([x[i] for x in frame], where, advice)
        for pole in pixel_directions(2)[:24]:
            apart = [np.degrees(np.arccos(np.clip(x @ pole, -1, 1))) for x in directions]
            centre = "RA {:.0f}°, Dec {:.0f}°".format(*angles(pole))
            yield from self._along(
                apart, f"on the sky {{:.1f}}° to {{:.1f}}° from {centre}", advice
            )
        yield from self._in_patches(directions, advice)

    def _along(
        self, values: Sequence[Array], where: str, advice: str, least_magnitudes: float = 0.0
    ) -> Iterator[_Gap]:
        """`values` are the random points' and the galaxies'. Clustering does not empty a range of
        magnitudes, so that needs a least width and not a least volume."""
        edges = np.quantile(values[0][::4], np.linspace(0, 1, _STEPS + 1))
        sums = self._sums([np.searchsorted(edges[1:-1], x) for x in values], _STEPS)
        below = np.pad(np.cumsum(sums, axis=1), [(0, 0), (1, 0)])
        expected, found, squares = below[:, None, :] - below[:, :, None]
        if least_magnitudes:
            squares = np.where(edges - edges[:, None] > least_magnitudes, 0, np.inf)
        if (is_empty := self._is_empty(expected, found, squares)).any():
            # The range of the largest deficit ends where the galaxies start.
            deficit = np.where(is_empty, expected - found / _EMPTY, -1)
            ends = np.unravel_index(deficit.argmax(), deficit.shape)
            yield _Gap(where.format(*edges[list(ends)]), expected[ends], found[ends], advice)

    def _in_patches(self, directions: Sequence[Array], advice: str) -> Iterator[_Gap]:
        import healpy

        for nside in (2**order for order in range(1, 8)):
            pixels = [healpy.vec2pix(nside, *x.T) for x in directions]
            expected, found, squares = self._sums(pixels, 12 * nside**2)
            if expected.max() < self._least:
                return
            is_empty = self._is_empty(expected, found, squares, _LEAST_PATCH)
            together = [x[is_empty].sum() for x in (expected, found, squares)]
            if self._is_empty(*together):
                largest = healpy.pix2ang(nside, (expected * is_empty).argmax(), lonlat=True)
                where = "in {} patches of sky such as that at RA {:.0f}°, Dec {:.0f}°"
                yield _Gap(where.format(is_empty.sum(), *largest), together[0], together[1], advice)

    def _sums(self, cells: Sequence[Array], count: int) -> Array:
        """For each cell: the galaxies that are expected, those that are found, and ∫n² dV."""
        found = np.bincount(cells[1], minlength=count) * self._total / len(cells[1])
        expected, squares = (
            np.bincount(cells[0], x, count) for x in (self._weights, self._squares)
        )
        return np.array([expected, found, squares])

    def _is_empty(
        self, expected: Array, found: Array, squares: Array, volume: float = _LEAST_VOLUME
    ) -> Array:
        """A part's volume is (∫n dV)² / ∫n² dV, which is what sets its cosmic variance."""
        is_large = (expected >= self._least) & (expected**2 >= volume * squares)
        return np.asarray(is_large & (found <= _EMPTY * expected))


def _directions(
    rng: np.random.Generator, footprint: Footprint, grid: Grid, count: int
) -> tuple[Array, Array, float]:
    """ICRS unit vectors that follow the footprint within the cone that holds the box; the
    completeness at each; and its integral over that cone."""
    import healpy

    nside, frame = footprint.map.pixelisation
    rotation, away = rotation_to(frame), np.linalg.norm(grid.centre)
    values, radius = footprint.completeness, 3**0.5 / 2 * (grid.box + grid.spacing)
    if nside < 64 or not healpy.isnsideok(nside, nest=True):
        nside = max(64, 2 ** int(np.ceil(np.log2(nside))))
        values = footprint(pixel_directions(nside, frame))
    if away > radius:
        cone = healpy.query_disc(nside, rotation @ grid.centre, np.arcsin(radius / away), True)
        values = np.where(np.isin(np.arange(len(values)), cone), values, 0)
    below = np.cumsum(values, dtype=float)
    pixels = np.searchsorted(below, rng.random(count) * below[-1])
    finer = healpy.ring2nest(nside, pixels) * 16**2 + rng.integers(16**2, size=count)
    vectors = np.transpose(healpy.pix2vec(16 * nside, finer, nest=True)) @ rotation
    return vectors, values[pixels], float(4 * np.pi * below[-1] / len(values))
