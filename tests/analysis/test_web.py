from itertools import product

import numpy as np
import pytest
from scipy import ndimage

import manticore as mc
from manticore.analysis.web import probabilities as web
from manticore.analysis.web.voids import count_subparticles
from manticore.survey.sky import angles
from support import COSMOLOGY, noise, noise_for, planted_run, wavevectors

GRID = mc.Grid(32, 128.0)


def smoothed(field, grid, radius):
    squared = (wavevectors(grid) ** 2).sum(axis=0)
    return np.fft.ifftn(np.fft.fftn(field) * np.exp(-squared * radius**2 / 2)).real


def blob(centre, width, grid=GRID):
    offsets = np.moveaxis(np.indices(grid.shape), 0, -1) * grid.spacing - grid.box / 2 - centre
    offsets = (offsets + grid.box / 2) % grid.box - grid.box / 2
    return np.exp(-0.5 * (offsets**2).sum(axis=-1) / width**2)


@pytest.mark.parametrize(("n", "threshold"), [(15, 0.0), (15, 0.1), (16, -0.05)])
def test_tidal_classes_count_the_eigenvalues(n, threshold):
    grid, density = mc.Grid(n, 60.0), 5 * noise(n)
    k, modes = wavevectors(grid), np.fft.fftn(smoothed(density, grid, 4.0))
    squared = (k**2).sum(axis=0)
    tensor = np.fft.ifftn(k[:, None] * k * modes / np.where(squared, squared, 1), axes=(2, 3, 4))
    eigenvalues = np.linalg.eigvalsh(np.moveaxis(tensor.real, (0, 1), (-2, -1)))
    clear = abs(eigenvalues - threshold).min(axis=-1) > 2e-3
    classes = mc.tidal_classes(density, grid, 4.0, threshold)
    np.testing.assert_array_equal(classes[clear], (eigenvalues > threshold).sum(axis=-1)[clear])
    assert clear.mean() > 0.9


def test_a_gaussian_field_has_doroshkevichs_shares():
    classes = mc.tidal_classes(noise(64), mc.Grid(64, 64.0), smoothing=1.2)
    shares = np.bincount(classes.ravel()) / classes.size
    np.testing.assert_allclose(shares, [0.08, 0.42, 0.42, 0.08], atol=0.006)


def test_planted_voids_are_found_across_the_edge_and_pushed_apart():
    centres = np.array([[-64.0, 0, 8], [-36.0, 0, 8]])
    linear = -3 * blob(centres[0], 6) - 2 * blob(centres[1], 6)
    finder = mc.VoidFinder(GRID, COSMOLOGY, threshold=-0.1)
    voids = finder.voids(noise_for(linear, GRID))
    field = smoothed(linear - linear.mean(), GRID, 5)
    np.testing.assert_array_equal(voids.labels > 0, field < -0.1)
    np.testing.assert_allclose(voids.depth, field.ravel()[GRID.voxels(centres)], rtol=2e-6)
    assert voids.labels[-2, 16, 18] == voids.labels[2, 16, 18] == 1
    assert voids.labels[6, 16, 18] == 2
    assert voids.initial_radius[0] > voids.initial_radius[1] > 10
    moved = (voids.position - centres + 64) % 128 - 64
    assert -1 < moved[0, 0] < -0.05
    assert 0.05 < moved[1, 0] < 1


def test_each_basin_of_a_random_field_drains_to_its_own_minimum():
    finder, white = mc.VoidFinder(GRID, COSMOLOGY), noise(32)
    linear = mc.ForwardModel(GRID, COSMOLOGY, mc.Linear()).initial_density(white)
    voids, field = finder.voids(white), smoothed(linear, GRID, 5)
    np.testing.assert_array_equal(voids.labels > 0, field < 0)
    numbers = np.arange(1, len(voids.depth) + 1)
    np.testing.assert_allclose(
        ndimage.minimum(field, voids.labels, numbers), voids.depth, atol=5e-6
    )

    shifts = np.indices((3, 3, 3)).reshape(3, -1).T - 1
    around = np.array([np.roll(field, shift, (0, 1, 2)) for shift in shifts])
    labels = np.array([np.roll(voids.labels, shift, (0, 1, 2)) for shift in shifts])
    downhill = np.take_along_axis(labels, around.argmin(axis=0)[None], 0)[0]
    assert (downhill == voids.labels)[field < 0].mean() > 0.999


@pytest.mark.parametrize("n", [15, 16])
def test_voids_move_with_the_particles_of_a_finer_lattice(n):
    """The noise has only the lower half of the modes, so that 2LPT's source does not alias."""
    grid = mc.Grid(n, 3.0 * n)
    lower = abs(wavevectors(grid)).max(axis=0) < 3.5 * grid.fundamental
    white = 1.5 * np.fft.ifftn(np.fft.fftn(noise(n, 3)) * lower).real
    model = mc.ForwardModel(grid, COSMOLOGY, mc.LPT(2), particle_factor=2)
    sites = (np.indices((2 * n,) * 3) + 0.5) / 2
    homes, ends = (
        tuple(np.rint(cells).astype(int) % n)
        for cells in (sites, sites + model.particles(white)["displacement"] / grid.spacing)
    )
    members = (smoothed(model.initial_density(white), grid, 5) < 0)[homes]
    of_void, of_any = np.zeros((2, n, n, n))
    np.add.at(of_void, ends, members)
    np.add.at(of_any, ends, 1)
    for rule, least in {"any": 0, "most": of_any / 2}.items():
        found = mc.VoidFinder(grid, COSMOLOGY).today(white, rule)
        assert (found == ((of_void > least) | (of_any == 0))).mean() > 0.999
        assert found.mean() > members.mean() + 0.1


@pytest.mark.parametrize("n", [9, 10])
def test_subparticles_land_where_plane_waves_send_them(n, monkeypatch):
    """In blocks of four planes, and with moves of over a box."""
    monkeypatch.setattr("manticore.analysis.web.voids._BLOCK_VOXELS", 4 * n**2)
    waves, marked = 2 * np.pi / n * np.array([[1, -2, 3], [0, 4, -1], [-3, 1, 2]]), noise(n) > 0

    def displacement(sites):
        return 1.3 * n * np.sin(np.tensordot(waves, sites, 1) + 0.4)

    nodes, expected = np.indices((n, n, n)), np.zeros((2, n, n, n))
    for offset in product((-0.25, 0.25), repeat=3):
        sites = nodes + np.reshape(offset, (3, 1, 1, 1))
        ends = np.rint(sites + displacement(sites)).astype(int) % n
        np.add.at(expected, (marked.astype(int), *ends), 1)
    found = count_subparticles(displacement(nodes), marked)
    np.testing.assert_array_equal(found, expected)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its samples share a void at +x and a cluster at −x."""
    shared = noise_for(3 * blob([-32, 0, 0], 7) - 3 * blob([32, 0, 0], 7), GRID)
    noises = [shared + 0.3 * noise(32, seed) for seed in range(6)]
    return planted_run(tmp_path_factory.mktemp("web"), GRID, noises)


@pytest.mark.slow
def test_query_gives_the_probabilities_of_the_maps(run):
    maps = mc.Web().maps(run)
    finder = mc.VoidFinder(GRID, COSMOLOGY)
    expected = np.mean([finder.today(white) for white in run.samples("noise")], axis=0)
    np.testing.assert_allclose(maps[web.VOID], expected, atol=1e-6)
    np.testing.assert_allclose(sum(maps[name] for name in web.TIDAL), 1, atol=1e-6)

    random = np.random.default_rng(0).uniform(-60, 60, (200, 3))
    points = np.vstack([[[32, 0, 0], [-32, 0, 0], [500, 0, 0]], random])
    result = mc.query(run, *angles(points), distance=np.linalg.norm(points, axis=1))
    for name, values in maps.items():
        np.testing.assert_array_equal(result[name][3:], values.ravel()[GRID.voxels(random)])
    np.testing.assert_array_equal(result[web.VOID][:3], [1, 0, np.nan])
    np.testing.assert_array_equal(result["tidal_void_probability"][:2], [1, 0])
    np.testing.assert_array_equal(result["tidal_cluster_probability"][:2], [0, 1])
    assert np.isnan(mc.query(run, [0], [0], [1.0])[web.VOID]).all()
    assert web.VOID not in mc.query(run, [0], [0], [0.01], web=None).columns


@pytest.mark.slow
def test_the_cache_tells_settings_apart(run):
    shares = [mc.Web(void_threshold=x).maps(run, 2)[web.VOID].mean() for x in (0, -0.3, 0)]
    assert shares[0] == shares[2] > shares[1] + 0.2


@pytest.mark.slow
@pytest.mark.parametrize("settings", [(-1,), (40,), (5, np.nan), (5, 0, np.inf), (5, 0, 0, "all")])
def test_bad_settings(run, settings):
    with pytest.raises(mc.InputError, match=r"smoothing|threshold|rule"):
        mc.Web(*settings).maps(run)


@pytest.mark.slow
def test_a_run_without_redshift_space_is_read_at_the_redshift_distance(tmp_path):
    white = noise_for(2.5 * blob([32, 0, 0], 8), GRID)
    run = planted_run(tmp_path, GRID, [white, 1.01 * white], rsd=False)
    z = COSMOLOGY.redshift(np.array([20.0]))
    by_redshift, by_distance = mc.query(run, [0], [0], z), mc.query(run, [0], [0], distance=[20])
    assert by_distance["velocity"] > 100
    for name in ("density", "velocity"):
        assert by_redshift[name] == pytest.approx(by_distance[name], rel=1e-6)
    assert by_redshift["distance"] < 19
