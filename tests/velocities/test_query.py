import tracemalloc

import numpy as np
import pytest
from astropy import units as u
from astropy.table import MaskedColumn
from scipy import stats

import manticore as mc
from manticore.analysis.cosmography import interpolate
from manticore.analysis.radial import constrained_radius
from manticore.analysis.statistics.unresolved import OuterFlow, voxel_dispersion
from manticore.survey.sky import angles, unit_vectors
from manticore.velocities import objects as object_module
from manticore.velocities.objects import Sightlines, at_objects
from support import COSMOLOGY, noise, planted_run, random_sky, relative_error

C = 299_792.458


def radial(velocity, grid, positions):
    outward = positions / np.linalg.norm(positions, axis=-1, keepdims=True)
    return sum(interpolate(velocity[i], grid, positions) * outward[..., i] for i in range(3))


def test_every_distance_with_the_right_redshift_counts():
    """Infall on to a slab at x = 50 gives three distances for one redshift."""
    grid, direction = mc.Grid(64, 200.0), np.array([[0.96, 0.28, 0.0]])
    x = np.broadcast_to(grid.axis[:, None, None] - 50, grid.shape)
    samples = [
        (
            0.5 * np.exp(-((x / 4) ** 2)) - 0.6,
            np.array([-pull * x * np.exp(-((x / 9) ** 2)), 0 * x, 0 * x]),
        )
        for pull in (230, 280, 20)
    ]
    z = COSMOLOGY.redshift(52.5)
    found = at_objects(samples, grid, Sightlines.at_redshifts(direction, z[None], COSMOLOGY), 60.0)

    r = np.linspace(20, 90, 20_000)
    v, points = C * ((1 + z) / (1 + COSMOLOGY.redshift(r)) - 1), r[:, None] * direction
    chances = []
    for s, (contrast, velocity) in enumerate(samples):
        rho = 1 + interpolate(contrast, grid, points)
        sigma = np.hypot(voxel_dispersion(rho, grid.spacing), 60)
        p = r**2 * rho * stats.norm.pdf(v, radial(velocity, grid, points), sigma)
        chances.append(p / p.sum())
        assert found.velocity[0, s] == pytest.approx(chances[-1] @ v, abs=6)
        assert found.density[0, s] == pytest.approx(chances[-1] @ rho - 1, abs=0.005)
    assert ((np.diff(np.sign(np.diff(chances[0]))) < 0) & (chances[0][1:-1] > 1e-5)).sum() >= 3
    pooled = np.mean(chances, axis=0)
    assert found.velocity_variance()[0] == pytest.approx(
        pooled @ v**2 - (pooled @ v) ** 2, rel=0.02
    )
    for level, quantile in zip(
        (0.1, 0.5, 0.9), found.velocity_quantiles([0.1, 0.5, 0.9], 90.0), strict=True
    ):
        assert pooled @ stats.norm.cdf(quantile[0], v, 90) == pytest.approx(level, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("by_redshift", [True, False])
def test_intervals_cover_objects_drawn_from_the_samples(known_run, by_redshift):
    rng, grid, objects = np.random.default_rng(1), known_run.grid, []
    for contrast, velocity in zip(
        known_run.samples("density"), known_run.samples("velocity"), strict=True
    ):
        points = rng.uniform(-70, 70, (60_000, 3))
        rho = 1 + interpolate(contrast, grid, points)
        chosen = rng.choice(len(points), 6000, p=rho / rho.sum() if by_redshift else None)
        sigma = np.hypot(voxel_dispersion(rho[chosen], grid.spacing), 100)
        objects.append(
            np.c_[points[chosen], rng.normal(radial(velocity, grid, points[chosen]), sigma)]
        )
    points, v = np.vstack(objects)[:, :3], np.vstack(objects)[:, 3]
    r = np.linalg.norm(points, axis=1)
    z = (1 + COSMOLOGY.redshift(r)) * (1 + v / C) - 1
    depth = {"z": z} if by_redshift else {"distance": r}
    found = mc.query(known_run, *angles(points), outer_flow=False, **depth)

    kept = found["constrained"]
    assert kept[found["distance"] < 25].all()
    assert not kept[r > 70].any()
    for level, share in ((68, 0.683), (95, 0.95)):
        covered = (found[f"velocity_low{level}"] < v) & (v < found[f"velocity_high{level}"])
        assert covered[kept].mean() == pytest.approx(share, abs=0.02)
    assert ((found["velocity"] - v) / found["velocity_error"])[kept].std() == pytest.approx(
        1, abs=0.04
    )
    for name, truth in (("distance", r), ("z_cosmological", COSMOLOGY.redshift(r))):
        miss, error = (found[name] - truth)[kept], found[f"{name}_error"][kept]
        assert np.sqrt(np.mean(miss**2)) == pytest.approx(
            np.sqrt(np.mean(error**2)), rel=0.04, abs=1e-7
        )


@pytest.mark.parametrize("n", [40, 41])
def test_an_object_gets_the_same_answer_alone_as_among_farther_ones(n):
    rng, grid = np.random.default_rng(0), mc.Grid(n, 400.0)
    samples = [(rng.random(grid.shape), 500 * rng.standard_normal((3, *grid.shape)))] * 2
    directions, z = unit_vectors(*random_sky(rng, 30)), np.append(rng.uniform(0, 0.02, 29), 0.065)
    near, every = (
        at_objects(samples, grid, Sightlines.at_redshifts(directions[:m], z[:m], COSMOLOGY), 100.0)
        for m in (29, 30)
    )
    np.testing.assert_allclose(near.velocity, every.velocity[:29], atol=5e-3)


@pytest.mark.slow
def test_the_outer_flow_is_what_a_wider_box_adds():
    """In linear theory the covariances are sums over each box's modes."""
    rng = np.random.default_rng(0)
    directions, distances = unit_vectors(*random_sky(rng, 12)), rng.uniform(10, 110, 12)

    def of_box(box):
        n = round(box / 340.5 * 12)
        k = 2 * np.pi / box * (np.indices((2 * n + 1,) * 3).reshape(3, -1).T - n)
        k = k[k.any(axis=1)]
        size = np.linalg.norm(k, axis=1)
        power = COSMOLOGY.linear_power(size) * np.exp(-((size / 0.08) ** 2)) / size**4 / box**3
        waves = (k @ directions.T) * np.exp(1j * k @ (directions.T * distances))
        return (100 * COSMOLOGY.growth.rates(1.0)[0]) ** 2 * ((waves.conj().T * power) @ waves).real

    flow, added = OuterFlow(COSMOLOGY, 340.5), of_box(4 * 340.5) - of_box(340.5)
    assert flow.deviation == pytest.approx(95, abs=2)
    added += OuterFlow(COSMOLOGY, 4 * 340.5).deviation ** 2 * directions @ directions.T
    np.testing.assert_allclose(np.diag(added), flow.deviation**2, rtol=0.02)
    uniform = flow.deviation**2 * directions @ directions.T
    assert (
        relative_error(flow.covariance(directions, distances), added)
        < 0.2
        < relative_error(uniform, added)
    )


def test_the_outer_flow_covariance_is_that_of_its_modes():
    rng, flow = np.random.default_rng(0), OuterFlow(COSMOLOGY, 200.0)
    directions, distances = unit_vectors(*random_sky(rng, 6)), rng.uniform(10, 100, 6)
    along = unit_vectors(*random_sky(rng, 400_000))
    k = along * rng.choice(flow._k, len(along))[:, None]
    waves = (along @ directions.T) * np.exp(1j * k @ (directions.T * distances))
    expected = 3 * (waves.conj().T @ waves).real / len(k)
    np.testing.assert_allclose(
        flow.covariance(directions, distances) / flow.deviation**2, expected, atol=0.01
    )


def test_covariance_joins_the_samples_and_the_outer_flow(known_run):
    ra, dec, z = [10, 10, 190, 50, 0], [5, 5.01, -5, 60, np.nan], [0.008, 0.008, 0.008, 0.5, 0.01]
    found, inner = (mc.query(known_run, ra, dec, z, outer_flow=flag) for flag in (True, False))
    covariance, variance = found.covariance(), found.outer_flow.deviation**2
    np.testing.assert_allclose(np.diag(covariance), found["velocity_error"] ** 2)
    np.testing.assert_allclose(
        inner.covariance()[0, 2], np.cov(inner.samples["velocity"][[0, 2]], ddof=0)[0, 1]
    )
    added = (covariance - inner.covariance())[0, :4] / variance
    np.testing.assert_allclose(added[[0, 1, 3]], [1, 1, 0], atol=1e-6)
    assert -1 < added[2] < -0.5  # on the other side of the sky
    assert np.linalg.eigvalsh(covariance[:4, :4]).min() > 0
    assert np.isnan(covariance[4]).all()


def test_beyond_the_box_nothing_is_known_and_nothing_wraps(known_run):
    found = mc.query(known_run, [0, 0, 0, 0], [0, 0, 0, 0], distance=[10, 170, -1, np.inf])
    assert found["constrained"].tolist() == [True, False, False, False]
    assert found["density"][1] == found["velocity"][1] == 0
    assert 280 < found["velocity_error"][1] < 450
    assert np.isnan(found["density"][2:]).all()
    assert found["density"][0] == pytest.approx(
        interpolate(known_run.mean("density"), known_run.grid, np.array([[10.0, 0, 0]]))[0],
        abs=2e-6,
    )
    assert np.isnan(mc.query(known_run, [np.nan, 680], [0, 0], [0.01, 0.01])["velocity"]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"z": [7000.0]}, "not cz"),
        ({}, "redshifts or distances"),
        ({"z": [0.01, 0.02]}, "equally long"),
        ({"z": [0.01], "samples": 1}, "at least 2 samples"),
        ({"z": [0.01], "dispersion": -1}, "dispersion"),
    ],
)
def test_bad_queries_name_the_cause(known_run, arguments, message):
    with pytest.raises(mc.InputError, match=message):
        mc.query(known_run, [10.0], [10.0], **arguments)


def test_quantities_are_converted_and_blanks_are_missing(known_run):
    plain = mc.query(known_run, [195.0], [28.0], distance=[40 * COSMOLOGY.h], web=None)
    dec = MaskedColumn([28.0, 28, -99], mask=[False, True, False], unit="deg")
    found = mc.query(known_run, [13] * 3 * u.hourangle, dec, distance=[40] * 3 * u.Mpc, web=None)
    for name in ("density", "velocity", "distance"):
        np.testing.assert_allclose(found[name], [plain[name][0], np.nan, np.nan], rtol=1e-6)


def test_heliocentric_redshifts_lose_the_suns_motion(known_run):
    apex = [168.04], [-7.02]
    found = mc.query(known_run, *apex, [0.01], redshift_frame="heliocentric", web=None)
    expected = mc.query(known_run, *apex, [1.01 / (1 - 371.3 / C) - 1], web=None)
    assert found["distance"] == pytest.approx(expected["distance"], abs=1e-3)


def test_repeats_and_groups_share_one_velocity(known_run):
    ra = [195, 195, 195, 50, 51, 50.5, 300, 100, np.nan]
    z = [0.01, 0.01001, 0.02, 0.008, 0.009, 0.008, 0.01, 0.01, 0.01]
    found = mc.query(known_run, ra, [28] * 9, z, web=None)
    alone, grouped = found.covariance(), found.covariance([-1, -1, -1, 7, 7, None, 0, 0, 7])
    scale = np.outer(found["velocity_error"], found["velocity_error"])
    for covariance, pairs in ((alone, [[0, 1]]), (grouped, [[0, 1], [3, 4]])):
        correlation = (covariance / scale)[:8, :8]
        assert np.argwhere(np.triu(correlation, 1) > 0.9).tolist() == pairs
        assert correlation[*np.transpose(pairs)] == pytest.approx(1, abs=1e-12)
        assert np.diag(correlation) == pytest.approx(1, abs=1e-12)
        assert np.linalg.eigvalsh(correlation).min() > -1e-9
        assert np.isnan(covariance[8]).all()


@pytest.mark.slow
def test_a_chain_that_has_not_moved_constrains_nothing_that_is_unobserved(tmp_path):
    grid = mc.Grid(16, 160.0)
    run = planted_run(tmp_path, grid, [noise(16) + 0.05 * noise(16, s) for s in (1, 2, 3)])
    distance = np.linspace(20, 79, 300)
    sky = random_sky(np.random.default_rng(0), 300)
    found = mc.query(run, *sky, distance=distance, web=None)["constrained"]
    assert found[distance < 45].all()
    assert not found[distance > 64 + grid.spacing / 2].any()
    assert constrained_radius(run) <= 64 + 1.5 * grid.spacing


def test_blocks_change_nothing_and_keep_the_memory_low(known_run, monkeypatch):
    rng, count = np.random.default_rng(0), 20_000
    objects = *random_sky(rng, count), rng.uniform(0, 0.025, count)
    whole = mc.query(known_run, *objects, web=None)
    monkeypatch.setattr(object_module, "_ROWS", 300)
    tracemalloc.start()
    try:
        found = mc.query(known_run, *objects, web=None)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak / count < 600 + 8 * len(known_run.saved())
    for name, values in whole.columns.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-5, atol=0.01)
    for name, values in found.samples.items():
        np.testing.assert_allclose(values.mean(axis=1), found[name], atol=1e-9)
