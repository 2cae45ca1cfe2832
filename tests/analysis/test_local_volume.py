import numpy as np
import pytest
from scipy import stats

import manticore as mc
from manticore.analysis import cosmography, ensemble, radial
from manticore.analysis.statistics import gaussianity
from manticore.analysis.statistics.unresolved import OuterFlow, linear_bulk_flow
from manticore.report import effort
from manticore.survey.sky import unit_vectors
from support import COSMOLOGY, noise, planted_run, random_sky, relative_error


def test_shells_and_spheres_average_a_known_profile():
    grid = mc.Grid(64, 200.0)
    shells = radial.RadialShells(grid, [0, 40, 70, 100])
    inner, outer = shells.edges[:-1], shells.edges[1:]
    squares = grid.radii() ** 2
    expected = 0.6 * (outer**5 - inner**5) / (outer**3 - inner**3)
    np.testing.assert_allclose(shells.in_shells(squares), expected, rtol=0.01)
    np.testing.assert_allclose(shells.in_spheres(squares), 0.6 * outer**2, rtol=0.01)


def test_a_hubble_flow_has_no_bulk_flow_but_is_radial():
    grid, drift = mc.Grid(32, 200.0), np.array([100.0, -50.0, 20.0])
    velocity = (
        np.array(np.meshgrid(*[3 * grid.axis] * 3, indexing="ij")) + drift[:, None, None, None]
    )
    np.testing.assert_allclose(
        radial.RadialShells(grid).in_spheres(velocity).T - drift, 0, atol=1e-9
    )
    directions = unit_vectors(*random_sky(np.random.default_rng(0), 20))
    outward = cosmography.shell(velocity, grid, directions, 49.9, 50.1)
    np.testing.assert_allclose(outward, 150 + directions @ drift, rtol=0, atol=1e-10)


def test_the_constrained_radius_is_where_samples_stop_agreeing(known_run):
    volume = mc.local_volume(known_run)
    assert 36 <= volume.constrained_radius <= 52
    assert volume.signal_to_noise[-1] < 0.5
    inside = known_run.grid.radii() < volume.edges[4]
    density, velocity = (list(known_run.samples(name))[3] for name in ("density", "velocity"))
    assert volume.sphere_density[3, 3] == pytest.approx(1 + density[inside].mean(), rel=1e-5)
    np.testing.assert_allclose(
        volume.bulk_flow[3, :, 3], velocity[:, inside].mean(axis=1), atol=1e-3
    )
    assert radial.signal_radius(0.3 * noise(20), 1 + 0 * noise(20), known_run.grid) == 0


def test_bulk_flows_in_a_box_and_beyond_it_add_up_to_linear_theory():
    grid = mc.Grid(24, 200.0)
    model, shells = (
        mc.ForwardModel(grid, COSMOLOGY, mc.Linear()),
        radial.RadialShells(grid, [0, 20]),
    )
    flows = [shells.in_spheres(model.fields(noise(24, s))["velocity"]) for s in range(300)]
    total = np.hypot(np.std(flows), OuterFlow(COSMOLOGY, 200.0).deviation)
    assert total == pytest.approx(linear_bulk_flow(COSMOLOGY, 20.0), rel=0.05)
    assert np.std(flows) < 0.87 * total


def test_gaussianity_sees_a_skewed_field():
    values = np.random.default_rng(0).gamma(50, size=(80, 80, 80))
    found = gaussianity.gaussianity(((values - 50) / 50**0.5).astype(np.float32))
    law, size = stats.gamma(50, loc=-(50**0.5), scale=50**-0.5), values.size
    assert (abs(found.moments - law.stats("mvsk")) < 4 * gaussianity.moment_errors(size)).all()
    misses = found.quantiles - law.ppf(stats.norm.cdf(gaussianity.NORMAL_QUANTILES))
    assert (abs(misses) < 4 * gaussianity.quantile_errors(size)).all()
    np.testing.assert_allclose(found.pdf, np.diff(law.cdf(gaussianity.EDGES)) / 0.2, atol=0.006)


def test_a_history_grows_from_the_linear_field_to_the_sample(known_run):
    model, white = known_run.model(gravity=mc.BullFrog(3)), next(known_run.samples("noise"))
    earliest, early, late = ensemble.formation_history(model, white, [199, 49, 0])
    growth = COSMOLOGY.growth.factors([0.005, 0.02])[0]
    assert relative_error(early / growth[1], earliest / growth[0]) < 0.03
    assert np.corrcoef(earliest.ravel(), model.initial_density(white).ravel())[0, 1] > 0.9
    assert relative_error(late, model.fields(white)["density"]) < 1e-5


def test_a_run_rebuilds_its_model_without_its_spectrum_file(tmp_path):
    k = np.geomspace(1e-3, 5, 300)
    np.savetxt(tmp_path / "pk.txt", np.transpose([k, (1 + k) * COSMOLOGY.linear_power(k)]))
    cosmology = mc.Cosmology.named("des-y3", spectrum=tmp_path / "pk.txt", sigma8=0.7)
    run = planted_run(
        tmp_path / "run", mc.Grid(12, 120.0), [noise(12)], mc.COLA(2), cosmology, rsd=False
    )
    k = k[10:-10]
    expected = cosmology.linear_power(k)
    (tmp_path / "pk.txt").unlink()
    np.testing.assert_allclose(run.cosmology.linear_power(k), expected, rtol=1e-6)
    assert relative_error(run.model()(noise(12)), next(run.samples("density"))) < 1e-5


def test_a_report_simulates_fewer_boxes_of_a_costlier_model():
    def boxes(n, gravity, **options):
        return effort.random_boxes(
            mc.ForwardModel(mc.Grid(n, 500.0), COSMOLOGY, gravity, **options)
        )

    paper = {"gravity": mc.COLA(20, 4), "particle_factor": 2}
    assert [boxes(32, mc.LPT(2)), boxes(128, mc.BullFrog(5, 2))] == [32, 3]
    assert [boxes(32, **paper), boxes(128, **paper)] == [3, 0]
