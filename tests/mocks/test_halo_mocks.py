"""Galaxies in haloes, against closed forms and the simulation's own particles."""

import dataclasses

import h5py
import numpy as np
import pytest
from scipy import stats
from scipy.spatial import KDTree

import manticore as mc
from manticore.analysis.clusters.haloes import nearest_image
from manticore.analysis.smoothing import smoothed
from manticore.cosmology.halo_model import concentration, tinker_abundance
from manticore.mocks.observing import observe
from manticore.mocks.recipes import RECIPES, populate
from manticore.mocks.universe import simulate
from manticore.survey.sky import unit_vectors
from support import COSMOLOGY, SCHECHTER, northern_footprint, relative_error, small_selection

pytestmark = pytest.mark.slow
GRID = mc.Grid(16, 80.0)
C = 299_792.458


@pytest.fixture(scope="module")
def universe():
    """60³ particles in 100 Mpc/h."""
    return simulate(GRID, COSMOLOGY, seed=2, parent_factor=1.25, particle_factor=3)


def rng(seed=0):
    return np.random.default_rng(seed)


def satellites_of_resolved_haloes(universe, recipe):
    """Their offsets and velocities from the halo, and that halo."""
    galaxies = populate(universe, 40_000, recipe, rng())
    haloes = universe.haloes[universe.haloes.m200c > 3e13]
    galaxies = galaxies[galaxies.is_satellite & (galaxies.host_mass > 3e13)]
    # Two haloes may have one mass, so the mass is matched first, and then the place.
    apart = nearest_image(galaxies.position[:, None] - haloes.position, universe.box)
    mismatch = np.linalg.norm(apart, axis=-1) + 1e3 * (galaxies.host_mass[:, None] != haloes.m200c)
    host = mismatch.argmin(axis=1)
    return (
        apart[np.arange(len(host)), host],
        galaxies.velocity - haloes.velocity[host],
        haloes[host],
    )


def test_the_true_fields_are_the_simulations_and_lie_where_the_grid_does(universe):
    truth = universe.fields(GRID.n)
    edges = np.append(GRID.axis, GRID.box / 2) - GRID.spacing / 2
    places = nearest_image(universe.positions.astype(float), universe.box)
    counts = np.histogramdd(places, [edges] * 3)[0]
    momentum = np.histogramdd(places, [edges] * 3, weights=universe.velocities[:, 1])[0]
    assert np.mean(abs(truth["density"] - (counts / 27 - 1)) > 1e-5) < 1e-3  # rounding at the edges
    assert np.median(abs(truth["velocity"][1] * counts - momentum)) < 0.01

    def agreement(shift):
        linear = np.roll(smoothed(truth["initial_density"], GRID, 8.0), shift, (0, 1, 2))
        final = np.log1p(smoothed(truth["density"], GRID, 8.0))
        return np.corrcoef(linear[4:-4, 4:-4, 4:-4].ravel(), final[4:-4, 4:-4, 4:-4].ravel())[0, 1]

    assert agreement(0) > max(0.8, agreement(2), agreement(-2))


def test_spherical_satellites_follow_nfw_and_move_like_the_haloes_matter(universe):
    offsets, velocities, hosts = satellites_of_resolved_haloes(universe, mc.Recipe())
    c = concentration(COSMOLOGY, hosts.m200c)
    x = c * np.linalg.norm(offsets, axis=1) / hosts.r200c
    enclosed = (np.log1p(x) - x / (1 + x)) / (np.log1p(c) - c / (1 + c))
    assert len(x) > 2000
    assert stats.kstest(enclosed, "uniform").pvalue > 0.01

    offsets, of_particles, others = satellites_of_resolved_haloes(
        universe, mc.Recipe(on_particles=True)
    )
    assert np.quantile(np.linalg.norm(offsets, axis=1) / others.r200c, 0.5) < 0.75
    ours, theirs = (
        np.std(v / np.cbrt(h.m200c)[:, None])
        for v, h in ((velocities, hosts), (of_particles, others))
    )
    assert ours / theirs == pytest.approx(1, abs=0.15)


def test_satellites_grow_in_number_with_the_host_and_light_haloes_follow_tinker(universe):
    galaxies = populate(universe, 20_000, mc.Recipe(scatter=0), rng())
    centrals = galaxies.host_mass[~galaxies.is_satellite]
    lightest, heavy = centrals.min(), centrals[centrals > 1e13]
    expected = (heavy / lightest - 1).sum() / 17
    found = np.count_nonzero(galaxies.is_satellite & (galaxies.host_mass > 1e13))
    assert abs(found - expected) < 4 * expected**0.5
    between = -np.diff(tinker_abundance(COSMOLOGY, [5e11, 4e12])).item() * universe.box**3
    assert abs(np.count_nonzero((centrals > 5e11) & (centrals < 4e12)) - between) < 4 * between**0.5


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_fifth_to_two_fifths_of_bright_galaxies_are_satellites(universe, recipe):
    count = round(0.011 * float(SCHECHTER.integral(-30, -21)) * universe.box**3)
    assert 0.2 < populate(universe, count, RECIPES[recipe], rng()).is_satellite.mean() < 0.4


def test_assembly_bias_puts_galaxies_of_one_host_mass_in_denser_places(universe):
    tree = KDTree(universe.positions.astype(float) % universe.box, boxsize=universe.box)

    def neighbours(environment):
        galaxies = populate(universe, 5000, mc.Recipe(environment=environment), rng())
        light = galaxies[~galaxies.is_satellite & (galaxies.host_mass < 1e12)]
        return np.median(tree.query_ball_point(light.position, 8.0, return_length=True))

    assert neighbours(0.2) > 1.1 * neighbours(0) > 1.2 * neighbours(-0.2)


@pytest.mark.parametrize("recipe", RECIPES)
def test_redshifts_and_magnitudes_follow_from_the_truth(universe, recipe):
    selection = small_selection(
        flux_bins=[mc.FluxBin(0, 13, northern_footprint())], max_distance=None
    )
    mock = observe(universe, GRID, selection, RECIPES[recipe], 0.03, rng())
    catalogue, truth = mock.catalogue, mock.truth["galaxies"]
    cosmological = COSMOLOGY.redshift(truth["distance"])
    expected = (1 + cosmological) * (1 + truth["radial_velocity"] / C) - 1
    np.testing.assert_allclose(catalogue.z, expected, atol=1e-12)
    survey = mc.Survey(catalogue, selection, GRID, COSMOLOGY)
    assert len(survey.positions) == len(catalogue) > 5000
    assert survey.repeated == 0

    # Far enough out, the cut on the magnitude that the redshift gives is one on the true magnitude.
    absolute = catalogue.magnitude - COSMOLOGY.distance_modulus(cosmological)
    found, edges = np.histogram(absolute[truth["distance"] > 30], [-24, -23, -22.5, -22])
    shares = SCHECHTER.integral(edges[:-1], edges[1:])
    np.testing.assert_allclose(found / found.sum(), shares / shares.sum(), rtol=0.12)

    # The flow is the particles' mean velocity under a Gaussian of 2 Mpc/h.
    outward, flows = unit_vectors(truth["ra"], truth["dec"])[:40], []
    for direction, distance in zip(outward, truth["distance"], strict=False):
        apart = nearest_image(universe.positions - distance * direction, universe.box)
        weights = np.exp(-np.square(apart).sum(axis=1) / 8)
        flows.append(np.average(universe.velocities @ direction, weights=weights))
    assert relative_error(truth["radial_flow"][:40], flows) < 0.06

    # Central galaxies ride it, and satellites add their haloes' motions.
    central = ~truth["is_satellite"]
    assert np.corrcoef(truth["radial_flow"][central], truth["radial_velocity"][central])[0, 1] > 0.7
    own = truth["radial_velocity"] - truth["radial_flow"]
    assert own[~central].std() > 1.5 * own[central].std()


def test_a_footprint_thins_the_galaxies_by_its_completeness(universe):
    def count(footprint):
        selection = small_selection(flux_bins=[mc.FluxBin(0, 13, footprint)], max_distance=35.0)
        catalogue = observe(universe, GRID, selection, mc.Recipe(), 0.03, rng()).catalogue
        return np.histogram(np.sin(np.radians(catalogue.dec)), [-1, -0.6, -0.4, -0.1, 0.1, 1])[0]

    seen, every = count(northern_footprint()), count(mc.Footprint.full_sky())
    assert (seen[0], seen[-1]) == (0, every[-1])
    assert stats.binomtest(int(seen[2]), int(every[2]), 0.6).pvalue > 0.01


def test_a_periodic_mock_off_the_observer_fills_a_survey_with_no_magnitudes(universe):
    grid = dataclasses.replace(universe.parent, centre=(0, 0, 150.0))
    profile = mc.RadialProfile(np.array([0, 160, 161, 400.0]), np.array([1, 1, 0.5, 0.5]))
    selection = mc.DistanceSelection(distance_edges=[0, 400.0], profile=profile)
    whole = mc.DistanceSelection(distance_edges=[0, 400.0], profile=mc.RadialProfile.uniform(400))
    thinned, every = (
        observe(universe, grid, x, mc.Recipe(), 0.01, rng()) for x in (selection, whole)
    )
    # Every galaxy of a periodic box is seen once, bar the few that lines of sight spread apart.
    assert len(every.catalogue) == pytest.approx(0.01 * grid.box**3, rel=0.03)
    far = [np.sum(COSMOLOGY.comoving_distance(x.catalogue.z) > 161) for x in (thinned, every)]
    assert stats.binomtest(*map(int, far), 0.5).pvalue > 0.01

    truth = every.truth["galaxies"]
    voxels = grid.voxels(unit_vectors(truth["ra"], truth["dec"]) * truth["distance"][:, None])
    counts = np.bincount(voxels[voxels >= 0], minlength=grid.size)
    assert np.corrcoef(counts, every.truth["density"].ravel())[0, 1] > 0.85


def test_the_commands_make_a_mock_and_score_its_run(manticore, config, tmp_path):
    changes = "mock.recipe=assembly", "mock.particle_factor=3", "grid.n=8", "grid.box=72 Mpc/h"
    changes += "survey.max_distance=30 Mpc/h", "mock.phi_star=0.03", "priors.moments=false"
    options = [f"--set={change}" for change in changes]
    manticore("mock", config, "--galaxies", "Haloes", "--out", tmp_path / "haloes", *options)
    with h5py.File(tmp_path / "haloes" / "truth.h5") as truth:
        assert truth["parent_noise"].shape == (10, 10, 10)
        assert truth["galaxies/radial_velocity"].attrs["units"] == "km/s"
    manticore("run", tmp_path / "haloes" / "config.toml", "--out", tmp_path / "run")
    scores = mc.score(mc.open_run(tmp_path / "run"))
    assert np.isfinite(list(scores.values())).all()
    assert f"Flow: slope {scores['flow_slope']:.2f} 1" in " ".join(
        manticore("score", tmp_path / "run").split()
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["mock.recipe=assembly"], 'mock.recipe needs mock.galaxies = "haloes"'),
        (["mock.galaxies=halos"], "haloes"),
        (["mock.galaxies=haloes", "mock.recipe=nfw"], "spherical"),
        (["mock.galaxies=haloes", "mock.parent_factor=0.9"], "from 1 to 8"),
        (["mock.galaxies=haloes", "mock.particle_factor=2"], "resolve too few haloes"),
        (["mock.galaxies=haloes", "mock.particle_factor=500"], "GiB of memory"),
        (["mock.galaxies=haloes", "mock.phi_star=10.0"], "the limit is 10,000,000"),
        (["mock.galaxies=haloes", "mock.parameters.alpha=1.0"], "follow no bias law"),
        (["mock.galaxies=haloes", "forward.scale_factor=0.5"], "today's field"),
    ],
)
def test_a_mock_that_cannot_be_made_is_refused_at_once(
    manticore, config, tmp_path, changes, message
):
    options = [f"--set={change}" for change in changes]
    assert message in manticore("mock", config, "--out", tmp_path / "new", *options, fails=True)
    assert not (tmp_path / "new" / "config.toml").exists()
