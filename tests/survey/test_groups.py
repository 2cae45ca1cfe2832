"""Finding groups in redshift space, and collapsing their fingers of god."""

from dataclasses import replace

import numpy as np
import pytest

from manticore.survey import groups
from manticore.survey.catalogue import Catalogue
from manticore.survey.groups import collapse_groups, find_groups
from manticore.survey.selection import FluxBin, Schechter, Selection
from manticore.survey.sky import angles, unit_vectors
from support import COSMOLOGY, random_sky

C = 299_792.458
SCHECHTER = Schechter(-23.28, -0.94)
SELECTION = Selection(
    luminosity_function=SCHECHTER,
    absolute_magnitude_edges=[-25.0, -21.0],
    flux_bins=[FluxBin(0.0, 12.5)],
    max_distance=60.0,
)


def observed(rng, positions, velocities=0.0, faintest=None):
    """Galaxies at `positions` [Mpc/h]. All are bright enough to be seen, if `faintest` is None."""
    z = COSMOLOGY.redshift(np.linalg.norm(positions, axis=1))
    modulus = COSMOLOGY.distance_modulus(z)
    faint = np.minimum(12.4 - modulus, -21) if faintest is None else np.full(len(z), faintest)
    magnitude = SCHECHTER.draw(rng, np.full(len(z), -26.0), faint) + modulus
    return Catalogue(*angles(positions), z + velocities / C, magnitude)


def rows_of(catalogue, rows):
    return Catalogue(**{name: x[rows] for name, x in catalogue.columns.items()})


def joined(*parts):
    return Catalogue(*np.hstack([list(part.columns.values()) for part in parts]))


def unclustered(rng, depth=70.0, faintest=-21.0, phi_star=0.011):
    count = int(phi_star * SCHECHTER.integral(-26, faintest) * 4 / 3 * np.pi * depth**3)
    distance = depth * rng.random((count, 1)) ** (1 / 3)
    return observed(rng, distance * unit_vectors(*random_sky(rng, count)), faintest=faintest)


def cluster(rng, centre, count=80, dispersion=600.0):
    positions = centre + rng.normal(0, 0.35, (count, 3))
    return observed(rng, positions, rng.normal(0, dispersion, count))


@pytest.fixture(scope="module")
def sky():
    """Two clusters of 80 galaxies, the first of them astride `max_distance`, and then a field."""
    rng = np.random.default_rng(0)
    return joined(cluster(rng, [60, 0, 0]), cluster(rng, [0, 0, 40]), unclustered(rng))


def test_clusters_are_found_whole_and_made_round(sky):
    labels, after = (
        find_groups(sky, SELECTION, COSMOLOGY),
        collapse_groups(sky, SELECTION, COSMOLOGY),
    )
    for rows, distance in ((np.arange(80), 60), (np.arange(80, 160), 40)):
        members = labels == np.median(labels[rows])
        assert members[rows].sum() >= 76
        assert members.sum() <= 90
        found = COSMOLOGY.comoving_distance(after.z[members])
        assert found.mean() == pytest.approx(distance, abs=2)
        assert found.mean() == pytest.approx(COSMOLOGY.comoving_distance(sky.z[members]).mean())
        assert found.std() == pytest.approx(0.35, rel=0.3)
    np.testing.assert_array_equal(after.z[labels < 0], sky.z[labels < 0])
    for name in ("ra", "dec", "magnitude"):
        np.testing.assert_array_equal(getattr(after, name), getattr(sky, name))


def test_the_order_of_rows_changes_nothing(sky):
    doubled = joined(sky, rows_of(sky, slice(0, 300, 3)))
    order = np.random.default_rng(1).permutation(len(doubled))
    for result in (find_groups, lambda *given: collapse_groups(*given).z):
        shuffled = result(rows_of(doubled, order), SELECTION, COSMOLOGY)
        np.testing.assert_array_equal(shuffled, result(doubled, SELECTION, COSMOLOGY)[order])


def test_unusable_rows_pass_through_and_affect_no_other(sky):
    bad = replace(rows_of(sky, np.arange(9)), weight=np.ones(9))
    bad.ra[0] = bad.dec[1] = bad.z[2] = bad.magnitude[3] = bad.weight[4] = np.nan
    bad.z[5], bad.z[6], bad.magnitude[7], bad.weight[8] = -0.5, 25.0, 13.0, 0.0
    both = joined(bad, replace(sky, weight=np.ones(len(sky))))
    expected = np.append(bad.z, collapse_groups(sky, SELECTION, COSMOLOGY).z)
    np.testing.assert_array_equal(collapse_groups(both, SELECTION, COSMOLOGY).z, expected)
    np.testing.assert_array_equal(collapse_groups(bad, SELECTION, COSMOLOGY).z, bad.z)


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_galaxies_for_a_group(sky, count):
    few = rows_of(sky, slice(count))
    assert find_groups(few, SELECTION, COSMOLOGY).tolist() == count * [-1]
    np.testing.assert_array_equal(collapse_groups(few, SELECTION, COSMOLOGY).z, few.z)


def test_a_blueshifted_member_of_a_nearby_cluster_is_rescued():
    rng = np.random.default_rng(2)
    both = joined(cluster(rng, [13, 0, 0], count=100), unclustered(rng))
    both.ra[:2], both.dec[:2], both.z[:2] = [0, 180], 0, -200 / C
    z = collapse_groups(both, SELECTION, COSMOLOGY).z
    assert C * z[0] == pytest.approx(1300, abs=250)
    assert z[1] == both.z[1]


@pytest.mark.parametrize(
    ("depth", "faintest", "phi_star", "m_star", "most_moved"),
    [
        (50, -19, 0.011, -23.28, 0.08),
        (300, -24.8, 0.011, -23.28, 0.02),  # sparse and deep
        (15, -19, 0.5, -23.28, 0.15),  # far denser than the universe
        (50, -19, 0.011, -20.5, 0.15),  # the L* of another band
    ],
)
def test_an_unclustered_catalogue_hardly_changes(depth, faintest, phi_star, m_star, most_moved):
    before = unclustered(np.random.default_rng(3), depth, faintest, phi_star)
    selection = replace(SELECTION, luminosity_function=Schechter(m_star, -0.94))
    after, seen = collapse_groups(before, selection, COSMOLOGY), before.magnitude < 12.5
    shift = C * (after.z - before.z)[seen]
    assert np.mean(shift != 0) < most_moved
    assert shift.std() < 60


def test_a_filament_along_the_line_of_sight_keeps_its_length():
    """It is 40 Mpc/h long, and about 10 times as dense as the mean."""
    rng = np.random.default_rng(4)
    positions = np.column_stack([rng.uniform(30, 70, 100), rng.normal(0, 1.2, (100, 2))])
    before = joined(observed(rng, positions), unclustered(rng))
    z = collapse_groups(before, SELECTION, COSMOLOGY).z
    assert z[:100].std() == pytest.approx(before.z[:100].std(), rel=0.05)
    assert C * (z - before.z)[:100].std() < 250


def test_the_tree_finds_the_pairs_that_brute_force_does():
    rng = np.random.default_rng(5)
    direction = unit_vectors(*rng.uniform(-8, 8, (2, 600)))
    distance, radii = rng.uniform(-10, 80, 600), rng.uniform(0.05, 3, 600)
    places = groups._Places(direction, distance)
    chord = np.sqrt(np.maximum(2 - 2 * direction @ direction.T, 0))
    across = chord * np.maximum(distance, groups._NEAREST)[:, None]
    along = np.subtract.outer(distance, distance) / groups._ELONGATION
    expected = np.argwhere(across**2 + along**2 < radii[:, None] ** 2)
    found = zip(*groups._inside(places, radii, places), strict=True)
    np.testing.assert_array_equal(sorted(found), expected)
