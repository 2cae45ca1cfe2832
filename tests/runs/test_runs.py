import fcntl
import os
import signal
from dataclasses import dataclass, replace

import h5py
import numpy as np
import pytest

import manticore as mc
from manticore.posterior import Contribution
from manticore.randomness import stream, white_noise
from manticore.runs import files
from manticore.sampling import Transition
from manticore.sampling.diagnostics import arviz
from support import COSMOLOGY, small_mock, small_selection

PLAN = mc.Plan(seed=5, chains=2, warmup=12, samples=4, thin=2, parameter_trajectories=1)


class Interrupter:
    """A flat prior that acts at one of its calls."""

    def __init__(self, calls=-1, action=None):
        self.calls, self.action = calls, action

    def __call__(self, state):
        self.calls -= 1
        if self.calls == 0:
            self.action()
        return Contribution(0.0)


@pytest.fixture(scope="module", params=[mc.HMC(4), mc.MCLMC(max_steps=8)], ids=["hmc", "mclmc"])
def start(mock_survey, request):
    model, mock, survey = mock_survey
    model = model.replace(dtype="float32")
    coarse = model.replace(grid=mc.Grid(10, model.grid.box), gravity=mc.LPT())
    coarse_survey = mc.Survey(mock.catalogue, survey.selection, coarse.grid, model.cosmology)

    def start(directory, plan=PLAN, interrupter=None, **options):
        stages = [mc.Stage(mc.Posterior(coarse, coarse_survey), 0.2, sample_parameters=False)]
        priors = [mc.PowerPrior(model), mc.MomentPrior(model, survey, simulations=10)]
        posterior = mc.Posterior(model, survey, priors=[*priors, interrupter or Interrupter()])
        return mc.sample(
            posterior,
            directory,
            plan,
            sampler=request.param,
            stages=stages,
            progress=False,
            **options,
        )

    return start


@pytest.fixture(scope="module")
def whole(start, tmp_path_factory):
    return start(tmp_path_factory.mktemp("whole"))


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*.h5")}


def assert_identical(run, expected):
    for name in (*files.FIELDS, "theta"):
        np.testing.assert_array_equal(list(run.samples(name)), list(expected.samples(name)))
    for name in files.FIELDS:
        np.testing.assert_array_equal(run.mean(name), expected.mean(name))
        np.testing.assert_array_equal(run.std(name), expected.std(name))
    np.testing.assert_equal(run.iterations(), expected.iterations())


@pytest.mark.slow
def test_running_moments_are_those_of_the_samples(whole):
    for name in files.FIELDS:
        samples = np.array(list(whole.samples(name)), dtype=np.float64)
        assert len(samples) == 8
        np.testing.assert_allclose(whole.mean(name), samples.mean(axis=0), atol=1e-10)
        np.testing.assert_allclose(whole.std(name), samples.std(axis=0, ddof=1), atol=1e-10)
    assert whole.mean("velocity").shape == (3, 16, 16, 16)


@pytest.mark.slow
def test_samples_hold_the_real_space_fields_of_their_noise(whole, mock_survey):
    model = mock_survey[0].replace(rsd=False)
    noise, density = next(whole.samples("noise")), next(whole.samples("density"))
    np.testing.assert_allclose(density, model(noise), atol=1e-4)
    assert whole.grid == model.grid
    with h5py.File(files.sample_path(whole.directory, 1, 3)) as file:
        assert file["velocity"].attrs["units"].startswith("km/s")
        assert file.attrs["format_version"] == 2
        assert (file.attrs["chain"], file.attrs["iteration"]) == (1, 19)


@pytest.mark.slow
def test_the_trace_is_for_arviz(whole):
    trace = whole.trace()
    assert dict(trace.posterior["alpha"].sizes) == {"chain": 2, "draw": 8, "subcatalogue": 3}
    assert np.isfinite(arviz().rhat(trace)["total_log_likelihood"])
    assert len(np.unique(trace.sample_stats["lp"][:, -1])) == 2


@pytest.mark.slow
def test_warmup_holds_parameters_and_then_stops_tuning(whole):
    trace = whole.iterations()
    np.testing.assert_allclose(trace["alpha"][:, :2], 1, atol=1e-12)
    assert (trace["alpha"][:, 6] != 1).all()
    assert np.isnan(trace["moment_scores"][:, :2]).all()
    assert np.isnan(trace["voxel_density"][:, :2]).all()
    after = trace["step_size"][:, 12:]
    assert (after.max(axis=1) / after.min(axis=1) <= 1.5).all()


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.03, 0.4, 0.8])
def test_an_interrupted_run_resumes_bit_for_bit(start, whole, tmp_path, share):
    calls = int(share * whole.iterations()["gradients"][:, 2:].sum())
    with pytest.raises(KeyboardInterrupt):
        start(tmp_path, interrupter=Interrupter(calls, lambda: signal.raise_signal(signal.SIGINT)))
    assert 2 <= mc.open_run(tmp_path).progress()[0].iteration < PLAN.iterations
    assert_identical(start(tmp_path), whole)


@pytest.mark.slow
def test_a_crashed_run_resumes_bit_for_bit(start, whole, tmp_path):
    calls = whole.iterations()["gradients"][:, 2:-3].sum()
    with pytest.raises(ZeroDivisionError):
        start(tmp_path, interrupter=Interrupter(calls, lambda: 1 / 0))
    (tmp_path / "chain-0" / ".checkpoint.h5.1.partial").write_text("half")
    assert list(tmp_path.glob("chain-0/sample-*"))
    assert_identical(start(tmp_path), whole)
    assert not list(tmp_path.rglob("*.partial"))


@pytest.mark.slow
@pytest.mark.parametrize("damaged", ["checkpoint.h5", "checkpoint*.h5"])
def test_a_truncated_checkpoint_loses_nothing(start, whole, tmp_path, damaged, capsys):
    for samples in (1, 2):
        start(tmp_path, replace(PLAN, samples=samples))
    for path in tmp_path.glob(f"chain-1/{damaged}"):
        os.truncate(path, path.stat().st_size // 2)
    assert mc.open_run(tmp_path).progress()[1].samples == (damaged == "checkpoint.h5")
    assert_identical(start(tmp_path), whole)
    assert "is damaged" in capsys.readouterr().err


@pytest.mark.slow
def test_a_run_can_be_extended_and_never_shrinks(start, whole, tmp_path):
    start(tmp_path, replace(PLAN, samples=1))
    assert_identical(start(tmp_path), whole)
    before = contents(tmp_path)
    assert start(tmp_path, replace(PLAN, samples=2)).plan == PLAN
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_run_out_of_time_is_readable_and_resumes(start, whole, tmp_path):
    run = start(tmp_path, max_time=0)
    assert not mc.run_status(run)["finished"]
    assert list(run.samples("noise")) == []
    with pytest.raises(mc.InputError, match="no samples yet"):
        run.mean("density")
    assert_identical(start(tmp_path), whole)


@pytest.mark.slow
def test_another_run_is_refused_and_harms_nothing(start, whole, mock_survey):
    before = contents(whole.directory)
    with pytest.raises(mc.InputError, match=r"plan.seed \(5 then, 6 now\)"):
        start(whole.directory, replace(PLAN, seed=6))
    model, _, other_survey = small_mock(seed=2)
    with pytest.raises(mc.InputError, match=r"survey\.galaxies"):
        mc.sample(mc.Posterior(model.replace(dtype="float32"), other_survey), whole.directory, PLAN)
    with (whole.directory / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(mc.InputError, match="already running"):
            start(whole.directory)
    assert contents(whole.directory) == before


def test_a_newer_format_is_refused(start, tmp_path):
    start(tmp_path, max_time=0)
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(mc.InputError, match="newer Manticore"):
        mc.open_run(tmp_path)


@dataclass(frozen=True)
class UsersPowerLaw:
    parameters = (mc.Parameter("slope", centre=1.0, width=1.0, low=0.0, high=4.0),)

    def log_bias(self, log_rho, theta):
        return theta[0] * log_rho

    def slopes(self, log_rho, theta):
        return theta[0], log_rho


@pytest.fixture(scope="module")
def sparse():
    """A survey on which short chains converge."""
    model, mock, survey = small_mock(mc.PowerLaw(), mc.Poisson(), {"alpha": 1.3}, phi_star=0.002)
    laws = {"bias": UsersPowerLaw(), "likelihood": mc.Poisson()}
    return mc.Posterior(model.replace(dtype="float32"), survey, **laws), mock


@pytest.mark.slow
def test_a_run_stops_when_it_has_converged_and_goes_on_for_more(tmp_path):
    model, laws = (
        mc.ForwardModel(mc.Grid(5, 140.0), COSMOLOGY, mc.LPT(1)),
        {"bias": mc.PowerLaw(), "likelihood": mc.Poisson()},
    )
    mock = mc.make_mock(model, small_selection(), seed=1, phi_star=1e-4, **laws)
    posterior = mc.Posterior(
        model, mc.Survey(mock.catalogue, small_selection(), model.grid, COSMOLOGY), **laws
    )

    def run(directory, target_ess, samples=5000):
        plan = mc.Plan(warmup=60, samples=samples, target_ess=target_ess, parameter_trajectories=1)
        return mc.sample(posterior, tmp_path / directory, plan, progress=False)

    first = mc.run_status(run("run", 30))
    assert first["finished"]
    assert first["seconds_left"] == 0
    assert 32 <= first["planned_samples"] < 1000
    assert all(g["worst_ess"] >= 30 and g["worst_rhat"] <= 1.05 for g in first["mixing"])
    assert mc.run_status(run("run", 30)) == first
    more = first["planned_samples"] + 5
    assert mc.run_status(run("run", 10_000, more))["samples"] == 2 * more


@dataclass(frozen=True)
class Still:
    """A user's sampler, which never moves."""

    preconditioned = False

    def begin(self, previous):
        return {}

    def step(self, target, start, memory, rng, phase, ranks):
        return start, Transition(0.0, 0.0, False, 0.0, 0), memory


def test_a_finer_grid_keeps_the_coarse_field_and_adds_white_noise(mock_survey, tmp_path):
    model, mock, survey = mock_survey
    coarse = model.replace(grid=mc.Grid(9, model.grid.box))
    coarse_survey = mc.Survey(mock.catalogue, survey.selection, coarse.grid, model.cosmology)
    fine, plan = mc.Posterior(model, survey), mc.Plan(warmup=2, samples=1, start_amplitude=1)
    first = mc.Stage(mc.Posterior(coarse, coarse_survey), 0.5, sample_parameters=False)
    run = mc.sample(fine, tmp_path, plan, sampler=Still(), stages=[first], progress=False)

    start = white_noise(stream(0, "start", 0), (9, 9, 9), np.float64)
    modes, kept = np.fft.fftn(next(run.samples("noise")), norm="ortho"), np.r_[0:5, -4:0]
    np.testing.assert_allclose(modes[np.ix_(kept, kept, kept)], np.fft.fftn(start, norm="ortho"))
    assert np.mean(abs(modes[5:12]) ** 2) == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(
        run.iterations()["log_nbar"][0, 1], fine.initial_theta()[0], atol=0.01
    )


def test_stages_must_lead_to_the_posterior(mock_survey, tmp_path):
    model, mock, survey = mock_survey

    def on(grid):
        other = mc.Survey(mock.catalogue, survey.selection, grid, model.cosmology)
        stages = [mc.Stage(mc.Posterior(model.replace(grid=grid), other), 0.5)]
        mc.sample(mc.Posterior(model, survey), tmp_path, PLAN, stages=stages)

    with pytest.raises(mc.InputError, match="finer than the next"):
        on(mc.Grid(20, model.grid.box))
    with pytest.raises(mc.InputError, match="and box"):
        on(mc.Grid(8, 150.0))


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [mc.HMC(30), mc.MCLMC()], ids=["hmc", "mclmc"])
def test_a_mocks_field_and_bias_are_recovered(sparse, sampler, tmp_path):
    (posterior, mock), survey = sparse, sparse[0].survey
    plan = mc.Plan(warmup=100, samples=150, parameter_trajectories=1)
    run = mc.sample(posterior, tmp_path, plan, sampler=sampler, truth=mock.truth, progress=False)

    theta = np.array(list(run.samples("theta")))
    errors = theta.mean(axis=0) - mock.truth["theta"][:, survey.active]
    assert (abs(errors) < 3.5 * theta.std(axis=0)).all()
    assert theta[:, 1].std(axis=0).max() < 0.2
    for name in ("initial_density", "density"):
        scores = ((mock.truth[name] - run.mean(name)) / run.std(name))[survey.observed]
        assert scores.std() == pytest.approx(1, abs=0.12)
    scores = mc.report.page.recovery(run)
    assert scores["posterior"] > scores["smoothed_counts"] > 0.3
