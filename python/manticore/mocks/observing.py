"""A halo mock: a simulation's galaxies, as a survey's selection sees them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from manticore.analysis.cosmography import interpolate
from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.errors import require, require_choice
from manticore.galaxies.mock import MAX_GALAXIES, Mock, phi_star_for
from manticore.grid import Grid
from manticore.mocks.recipes import RECIPES, Galaxies, Recipe, populate
from manticore.mocks.universe import PARENT_FACTOR, Universe, parent_grid, simulate
from manticore.randomness import stream
from manticore.runs.watch import Display
from manticore.survey import Catalogue, Selection
from manticore.survey.cuts import Cuts
from manticore.survey.response import voxel_responses
from manticore.survey.selection_function import AnySelection
from manticore.survey.sky import angles
from manticore.survey.survey import galaxy_positions

_FARTHEST_SHIFT = 40.0  # Mpc/h, from real to redshift space
_FAINTER = 1.5  # magnitudes: a galaxy's own motion can make it seem so much more luminous
_LIGHTEST_LISTED = 1e13  # M☉/h


def make_halo_mock(
    grid: Grid,
    cosmology: Cosmology,
    selection: AnySelection,
    *,
    seed: int,
    recipe: str | Recipe = "spherical",
    parent_factor: float = PARENT_FACTOR,
    particle_factor: int | None = None,
    phi_star: float = 0.011,
    total: float | None = None,
    device: str = "cpu",
    progress: bool = True,
) -> Mock:
    """Simulates today's haloes in and around `grid`, fills them with galaxies, and observes those.

    recipe: "spherical", "assembly", or a `Recipe`.
    parent_factor: the simulated box's side over the grid's. At 1 the truth is periodic, as a
        posterior assumes. Above 1 it feels modes from beyond the grid, as real data do.
    particle_factor: particles along each side of a voxel; by default, at most 1.4 Mpc/h apart.
    phi_star, total: as for `make_mock`.

    Beside the four fields, the truth has each catalogued galaxy's true values under "galaxies", the
    "haloes" above 10¹³ M☉/h in the grid, and the whole simulated box's "parent_noise".
    """
    if isinstance(recipe, str):
        require_choice("recipe", recipe, RECIPES)
        recipe = RECIPES[recipe]
    if total is not None:
        phi_star = phi_star_for(total, selection, grid, voxel_responses(selection, grid, cosmology))
    require(0 < phi_star < np.inf, f"phi_star must be positive, not {phi_star}.")
    _galaxy_count(selection, phi_star, parent_grid(grid, parent_factor).box)  # to refuse it early
    display = Display(progress)

    def show(done: int, steps: int) -> None:
        display.show("Simulating", (done + 1) / steps, f"step {done + 1}/{steps}", None)

    with display.bars:
        universe = simulate(grid, cosmology, seed, parent_factor, particle_factor, device, show)
    return observe(
        universe, grid, selection, recipe, phi_star, stream(seed, "halo mock's galaxies")
    )


def observe(
    universe: Universe,
    grid: Grid,
    selection: AnySelection,
    recipe: Recipe,
    phi_star: float,
    rng: np.random.Generator,
) -> Mock:
    """The galaxies of `universe` that the survey would catalogue in `grid`, and their truth.

    A redshift includes the galaxy's own motion, while its magnitude follows from its true distance.
    So the selection moves with the flow, as a real one does.
    """
    cosmology, count = universe.cosmology, _galaxy_count(selection, phi_star, universe.box)
    absolute = _absolute_magnitudes(selection, count, rng)
    galaxies = populate(universe, count, recipe, rng)
    rows, images = _images(galaxies.position, universe.box, grid.box / 2 + _FARTHEST_SHIFT)
    galaxies = replace(galaxies[rows], position=images + grid.centre)

    distance = np.linalg.norm(galaxies.position, axis=1)
    outward = galaxies.position / distance[:, None]
    velocity, z = np.vecdot(galaxies.velocity, outward), cosmology.redshift(distance)
    modulus = selection.modulus(z, cosmology) if isinstance(selection, Selection) else 0
    observed_z = (1 + z) * (1 + velocity / SPEED_OF_LIGHT) - 1
    catalogue = Catalogue(*angles(galaxies.position), observed_z, absolute[rows] + modulus)
    seen = np.flatnonzero(rng.random(len(rows)) < _chances(catalogue, selection, grid, cosmology))
    require(len(seen), "The selection sees none of the mock's galaxies.")
    seen = rng.permutation(seen)

    catalogue = Catalogue(
        catalogue.ra[seen], catalogue.dec[seen], observed_z[seen], catalogue.magnitude[seen]
    )
    columns = {name: getattr(catalogue, name) for name in ("ra", "dec", "z")}
    columns |= {"distance": distance[seen], "radial_velocity": velocity[seen]}
    return Mock(catalogue, _truth(universe, grid, galaxies[seen], outward[seen], columns))


def _galaxy_count(selection: AnySelection, phi_star: float, box: float) -> int:
    """How many galaxies in a box of that side [Mpc/h] are luminous enough that any may be seen."""
    density = selection.number_densities(phi_star).max()
    if isinstance(selection, Selection):
        density = phi_star * selection.luminosity_function.integral(*_magnitude_range(selection))
    count = round(float(density * box**3))
    require(
        count <= MAX_GALAXIES // 2,
        f"The mock's box would hold {count:,} galaxies; the limit is {MAX_GALAXIES // 2:,}. Leave "
        "out the faintest magnitudes, or use a smaller box.",
    )
    return count


def _magnitude_range(selection: Selection) -> tuple[float, float]:
    return -np.inf, selection.absolute_magnitude_edges[-1] + _FAINTER


def _absolute_magnitudes(selection: AnySelection, count: int, rng: np.random.Generator) -> Array:
    """One for each galaxy in the box, brightest first. They are NaN if the survey has none."""
    if not isinstance(selection, Selection):
        return np.full(count, np.nan)
    limits = (np.full(count, limit) for limit in _magnitude_range(selection))
    return np.sort(selection.luminosity_function.draw(rng, *limits))


def _images(positions: Array, box: float, reach: float) -> tuple[Array, Array]:
    """Every periodic image within ±`reach` along each axis: its row, and its position."""
    rows = np.arange(len(positions))
    for axis, step in enumerate(box * np.eye(3)):
        shifts = [np.flatnonzero(abs(positions[:, axis] + k * box) < reach) for k in (-1, 0, 1)]
        positions = np.vstack([positions[x] + k * step for k, x in enumerate(shifts, -1)])
        rows = rows[np.concatenate(shifts)]
    return rows, positions


def _chances(
    catalogue: Catalogue, selection: AnySelection, grid: Grid, cosmology: Cosmology
) -> Array:
    """The probability that each galaxy is catalogued, given what would be observed of it."""
    cuts = Cuts(len(catalogue))
    positions, distance = galaxy_positions(catalogue, cosmology, cuts)
    column = selection.assign(catalogue, distance, cosmology, cuts)
    chances, kept = np.zeros(len(catalogue)), cuts.kept & (grid.voxels(positions) >= 0)
    for index, subcatalogue in enumerate(selection.subcatalogues):
        own = np.flatnonzero(kept & (column == index))
        chances[own] = subcatalogue.footprint(positions[own])
        if not isinstance(selection, Selection):  # whose magnitudes have made the radial cut
            chances[own] *= selection.radial(subcatalogue, distance[own], cosmology)
    return chances


def _truth(
    universe: Universe, grid: Grid, seen: Galaxies, outward: Array, columns: dict[str, Array]
) -> dict[str, Any]:
    places = seen.position - grid.centre
    flow = np.transpose([interpolate(v, universe.matter_grid, places) for v in universe.flow()])
    columns |= {"radial_flow": np.vecdot(flow, outward), "host_m200c": seen.host_mass}
    haloes = universe.haloes
    haloes = haloes[
        (haloes.m200c >= _LIGHTEST_LISTED) & grid.contains(haloes.position + grid.centre)
    ]
    return universe.fields(grid.n) | {
        "parent_noise": universe.noise,
        "galaxies": columns | {"is_satellite": seen.is_satellite},
        "haloes": {"position": haloes.position + grid.centre, "m200c": haloes.m200c},
    }
