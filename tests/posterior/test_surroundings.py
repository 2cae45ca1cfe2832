"""The frame that moves with a survey's free flows: its gradient, its samples, and a run with it."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import manticore as mc
from manticore.analysis.statistics.unresolved import linear_bulk_flow
from manticore.posterior.checking import check_gradient
from manticore.posterior.surroundings import frame
from manticore.report.status import run_status
from manticore.runs.sphere_means import RADII
from support import COSMOLOGY, noise, relative_error, small_selection
from threaded import on_ranks

GRID = mc.Grid(16, 140.0)
SELECTION = small_selection(max_distance=55.0)


def model_of(grid=GRID, gravity=None, **options):
    options = {"assignment": "tsc", "rsd": True, "dtype": "float64"} | options
    return mc.ForwardModel(grid, COSMOLOGY, gravity or mc.BullFrog(2), **options)


def survey_of(catalogue, model):
    return mc.Survey(catalogue, SELECTION, model.grid, COSMOLOGY, slabs=model.slabs)


def posterior_of(model, catalogue, surroundings=None, **more):
    survey = survey_of(catalogue, model)
    surroundings = surroundings or mc.Surroundings(survey)
    return mc.Posterior(model, survey, pooled=mc.PooledModel(), surroundings=surroundings, **more)


@pytest.fixture(scope="module")
def catalogue():
    return mc.make_mock(model_of(), SELECTION, pooled=mc.PooledModel(), seed=2).catalogue


@pytest.fixture(scope="module")
def surroundings(catalogue):
    return mc.Surroundings(survey_of(catalogue, model_of()))


def test_the_modes_are_orthonormal(surroundings):
    modes = surroundings.modes
    assert len(modes.axes) > 10
    for rows in modes.axes, modes.sources:
        np.testing.assert_allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-8)


@pytest.mark.parametrize("rsd", [True, False])
def test_the_gradient_matches_finite_differences(catalogue, surroundings, rsd):
    posterior = posterior_of(model_of(gravity=mc.LPT(), rsd=rsd), catalogue, surroundings)
    assert max(check_gradient(posterior).values()) < 1e-5
    # Random directions hardly touch the long modes, so these are tried on their own.
    w, theta = noise(GRID.n), posterior.initial_theta()
    long = gaussian_filter(noise(GRID.n, 1), 2.0, mode="wrap")
    ahead, behind = (posterior(w + step * long, theta).log_density for step in (1e-5, -1e-5))
    slope = np.vdot(posterior(w, theta).gradient, long)
    assert slope == pytest.approx((ahead - behind) / 2e-5, rel=1e-6)


def results(posterior):
    model = posterior.model
    point = posterior(noise(model.grid.n)[model.planes], posterior.initial_theta())
    fields, records = posterior.sample(point, np.random.default_rng(0))
    arrays = [point.gradient, fields["noise"], fields["initial_density"], fields["density"]]
    arrays = [model.device.to_host(x) for x in (*arrays, fields["velocity"][0, ...])]
    return np.array(arrays), records["wide_potential"]


def test_slabs_agree_with_one_rank(catalogue):
    grid = mc.Grid(12, 140.0)
    whole, wide = results(posterior_of(model_of(grid), catalogue))
    parts = on_ranks(3, lambda ranks: results(posterior_of(model_of(grid, slabs=ranks), catalogue)))
    assert relative_error(np.concatenate([part[0] for part in parts], axis=1), whole) < 1e-7
    assert relative_error(parts[2][1], wide) < 1e-6


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 5e-4)])
def test_a_device_agrees_with_the_cpu(catalogue, surroundings, device, dtype, tolerance):
    expected = results(posterior_of(model_of(), catalogue, surroundings))[0]
    found = results(posterior_of(model_of(device=device, dtype=dtype), catalogue, surroundings))[0]
    assert max(map(relative_error, found, expected)) < tolerance


def test_samples_of_the_prior_are_those_of_an_infinite_universe(catalogue, surroundings):
    model, rng, radius = model_of(gravity=mc.LPT(1)), np.random.default_rng(0), 45.0
    moving = frame.MovingFrame(model, surroundings.survey, surroundings)
    inside, flows, power = GRID.radii() < radius, [], []
    for seed in range(120):
        fields, _ = moving.sample(noise(GRID.n, seed), rng)
        flows.append(fields["velocity"][:, inside].mean(axis=1))
        power.append(fields["noise"].var())
    assert np.std(flows) == pytest.approx(linear_bulk_flow(COSMOLOGY, radius), rel=0.1)
    assert np.mean(power) == pytest.approx(1, abs=0.01)


def test_a_sample_puts_its_structures_where_the_likelihood_saw_them(catalogue, monkeypatch):
    grid = mc.Grid(32, 170.0)
    model = model_of(grid, mc.LPT())
    survey = survey_of(catalogue, model)
    moving = frame.MovingFrame(model, survey, mc.Surroundings(survey))
    inside, seen = abs(grid.radii() - 32) < 18, mc.Painted("density", "observed")

    def mismatch(seed):
        w = noise(grid.n, seed)
        fields, _ = moving.sample(w, np.random.default_rng(0))
        drift = fields["velocity"] - model.fields(fields["noise"])["velocity"]
        particles = model.particles(fields["noise"])
        sites = np.array(np.meshgrid(*[grid.axis + grid.spacing / 2] * 3, indexing="ij"))
        x, v = sites + particles["displacement"], particles["velocity"] + drift
        x += x * (x * v).sum(axis=0) / (x**2).sum(axis=0) / 100
        fine = np.histogramdd(x.reshape(3, -1).T, [np.arange(-64.5, 64) * grid.spacing / 4] * 3)[0]
        truly = 64 * gaussian_filter(fine, np.hypot(4, 2))[::4, ::4, ::4]
        painted = 1 + gaussian_filter(moving.paint(w, [seen])[0][seen], 1)
        return np.std(np.log(truly[inside] / painted[inside]))

    carried = np.mean([mismatch(seed) for seed in range(4)])
    monkeypatch.setattr(frame, "transported", lambda isotropic, noise, shift: noise)
    # What remains is mostly the change in the structures' growth, which is not undone.
    assert carried < 0.7 * np.mean([mismatch(seed) for seed in range(4)])


@pytest.fixture(scope="module")
def run(catalogue, surroundings, tmp_path_factory):
    posterior = posterior_of(model_of(gravity=mc.LPT()), catalogue, surroundings)
    plan = mc.Plan(chains=1, warmup=30, samples=40)
    return mc.sample(posterior, tmp_path_factory.mktemp("run"), plan, progress=False)


def test_a_run_stores_fields_with_their_surroundings(run):
    assert not run.is_periodic
    for name in "initial_density", "density", "velocity":
        samples = np.array(list(run.samples(name)))
        np.testing.assert_allclose(samples.mean(axis=0), run.mean(name), rtol=1e-4, atol=1e-3)
        assert samples.mean(axis=(-1, -2, -3)).std() > (50 if name == "velocity" else 0.02)


def test_the_trace_follows_the_samples_bulk_flow_and_mean_density(run):
    inside = GRID.radii() < RADII[-1] * GRID.box
    flows = np.array([v[:, inside].mean(axis=1) for v in run.samples("velocity")])
    means = np.array([x[inside].mean() for x in run.samples("initial_density")])
    assert np.corrcoef(flows.ravel(), run.draws("bulk_flow")[0, :, -1].ravel())[0, 1] > 0.6
    assert np.corrcoef(means, run.draws("mean_density")[0, :, -1])[0, 1] > 0.5
    assert {"bulk flow", "mean density"} < {x["name"] for x in run_status(run)["mixing"]}


def test_velocities_beyond_the_faces_are_correlated_with_those_inside(run):
    found = mc.query(run, [0] * 5, [0] * 5, distance=[66, 74, 80, 250, 400], web=None)
    samples, covariance = found.samples["velocity"], found.covariance()
    assert found.outer_flow is None
    assert np.corrcoef(samples[:2])[0, 1] > 0.5
    assert covariance[1, 2] > 0.3 * covariance[1, 1]
    assert abs(covariance[1, 3]) < 0.2 * covariance[1, 1]
    np.testing.assert_allclose(np.diag(covariance), found["velocity_error"] ** 2)
    np.testing.assert_allclose(found["velocity_error"][3], found["velocity_error"][4], rtol=0.15)
    assert found["velocity"][4] == 0 != found["velocity"][1]


def test_what_surroundings_cannot_serve_is_refused(catalogue, surroundings):
    class NeedsVelocity(mc.Term):
        needs = frozenset({mc.Painted("velocity")})

        def __call__(self, state, values):
            return mc.Contribution(0.0)

    with pytest.raises(mc.InputError, match="cannot give a term the velocity in real space"):
        posterior_of(model_of(), catalogue, surroundings, data=[NeedsVelocity()])
    with pytest.raises(mc.InputError, match="need their survey's box"):
        posterior_of(model_of(mc.Grid(16, 150.0)), catalogue, surroundings)
    with pytest.raises(mc.InputError, match="need a survey"):
        mc.Posterior(model_of(), surroundings=surroundings)
