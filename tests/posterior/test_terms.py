"""The posterior as a sum of terms, each with blocks of parameters of its own shape."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import ndimage

import manticore as mc
from manticore.ares.counts import LinearCounts
from manticore.forward import OBSERVED_DENSITY
from support import COSMOLOGY, masked_survey, noise, relative_error
from velocity_example import velocity_term

LAWS = {"bias": mc.PowerLaw(), "likelihood": mc.Poisson()}


def normal(name, width=3.0):
    return mc.Parameter(name, centre=0.0, width=width, low=-50.0, high=50.0)


@dataclass
class Offsets(mc.Term):
    """Each of `data` is normal about its own offset plus a shared level, with a unit variance."""

    data: np.ndarray
    name: str = "offset"

    def __post_init__(self):
        own = mc.Block([normal(self.name), normal("unused")], self.data.shape, held={"unused": 1})
        self.blocks = {"offsets": own, "shared": mc.Block([normal("level", 1.0)])}

    def __call__(self, state, values):
        pull = self.data - values["offsets"][0] - values["shared"][0]
        by_blocks = {"offsets": np.array([pull, 0 * pull]), "shared": np.array([pull.sum()])}
        return mc.Contribution(-0.5 * (pull**2).sum(), by_blocks=by_blocks)

    def records(self, state, values):
        return {"fit": values["offsets"][0] + values["shared"][0]}


@pytest.fixture(scope="module")
def model():
    return mc.ForwardModel(mc.Grid(4, 100.0), COSMOLOGY, mc.Linear(), dtype="float64")


def test_terms_add_up_over_one_simulation(mock_survey, monkeypatch):
    model, _, survey = mock_survey
    w, term, flow = noise(16), velocity_term(model), np.array([10.0, 20, -30, 150])
    counts = mc.Posterior(model, survey, **LAWS)
    theta = counts.initial_theta()
    parts = counts(w, theta), mc.Posterior(model, data=[term])(w, flow=flow)
    calls, paint = [], model.paint
    monkeypatch.setattr(model, "paint", lambda *x: calls.append(x[1]) or paint(*x))
    both = mc.Posterior(model, survey, data=[term], **LAWS)(w, theta, flow=flow)

    assert calls == [{OBSERVED_DENSITY, mc.Painted("velocity")}]
    assert both.log_likelihood == pytest.approx(sum(x.log_likelihood for x in parts), rel=1e-13)
    expected = sum(x.log_density for x in parts) + 0.5 * (w**2).sum()
    assert both.log_density == pytest.approx(expected, rel=1e-13)
    assert relative_error(both.gradient, parts[0].gradient + parts[1].gradient + w) < 1e-12
    np.testing.assert_allclose(both.by_values["flow"], parts[1].by_values["flow"], rtol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sampler", [mc.MCLMC(True, 6, 0.7), mc.HMC(2)], ids=["preconditioned", "plain"]
)
def test_coupled_blocks_of_any_shape_follow_their_closed_form(model, sampler, tmp_path):
    data = np.array([[4.0, -1.0], [7.0, 2.0]])
    plan = mc.Plan(chains=1, warmup=60, samples=5, thin=120, parameter_trajectories=1)
    posterior = mc.Posterior(model, data=[Offsets(data)])
    run = mc.sample(posterior, tmp_path, plan, sampler=sampler, progress=False)
    offsets, level = run.draws("offset")[0], run.draws("level")[0]
    assert offsets.shape == (600, 2, 2)
    np.testing.assert_allclose(next(run.samples("fit")), offsets[119] + level[119])

    response = np.hstack([np.eye(4), np.ones((4, 1))])
    covariance = np.linalg.inv(np.diag([1 / 9] * 4 + [1]) + response.T @ response)
    draws = (
        np.column_stack([offsets.reshape(-1, 4), level]) - covariance @ response.T @ data.ravel()
    )
    scores = draws @ np.linalg.cholesky(np.linalg.inv(covariance))
    assert abs(scores.mean(axis=0)).max() < 0.3
    assert abs(np.cov(scores.T) - np.eye(5)).max() < 0.3


@pytest.mark.parametrize("sampler", [mc.MCLMC(max_steps=4), mc.HMC(3)], ids=["mclmc", "hmc"])
def test_a_run_with_more_terms_resumes_exactly_through_a_change_of_grid(sampler, tmp_path):
    def posterior(n, seed=0):
        survey = masked_survey(n, phi_star=0.001)
        model = mc.ForwardModel(survey.grid, COSMOLOGY, mc.LPT(1))
        data = [velocity_term(model, 30, seed), Offsets(np.ones(2))]
        return mc.Posterior(model, survey, data=data, **LAWS)

    stages, final = [mc.Stage(posterior(6), 0.3)], posterior(8)

    def run(name, samples, final=final):
        plan = mc.Plan(
            chains=1, warmup=7, samples=samples, ridges=["bulk_x"], parameter_trajectories=1
        )
        options = {"sampler": sampler, "stages": stages, "progress": False}
        return mc.sample(final, tmp_path / name, plan, **options).iterations()

    run("resumed", 1)
    resumed = run("resumed", 3)
    np.testing.assert_equal(resumed, run("whole", 3))
    assert all(np.ptp(resumed[name][0, 7:], axis=0).all() for name in ("sigma_v", "level", "alpha"))
    with pytest.raises(mc.InputError, match=r"differs in data\.0\.positions"):
        run("whole", 4, posterior(8, seed=1))


def test_the_counts_of_ares_are_a_term_whose_peak_is_the_wiener_mean():
    ares = mc.Ares(masked_survey(8), dtype="float64")
    model = ares.model
    posterior = mc.Posterior(model, data=[LinearCounts(model, ares.survey)])
    assert max(mc.check_gradient(posterior).values()) < 1e-5
    peak = model.isotropic.filter(ares.wiener_mean(), np.append(0, 1 / model.amplitude[1:]))
    there, at_zero = (posterior(w, ares.initial_theta()).gradient for w in (peak, 0 * peak))
    assert np.linalg.norm(there) < 2e-3 * np.linalg.norm(at_zero)


def test_interpolation_is_scipys_and_has_its_adjoint():
    model = mc.ForwardModel(mc.Grid(7, 70.0, (3, 0, -20)), COSMOLOGY, mc.Linear(), dtype="float64")
    rng, field = np.random.default_rng(0), noise(7)
    positions = np.vstack([rng.uniform(-35, 35, (50, 3)), [35, -35, 35]]) + model.grid.centre
    reader, cells = mc.Interpolation(model, positions), model.grid.in_cells(positions).T
    expected = ndimage.map_coordinates(field, cells, order=1, mode="grid-wrap")
    np.testing.assert_allclose(reader.of(field), [expected], atol=1e-13)
    cotangent = rng.standard_normal((1, 51))
    assert np.vdot(reader.adjoint(cotangent, field), field) == pytest.approx(
        cotangent[0] @ expected
    )
    with pytest.raises(mc.InputError, match="1 of the 1 positions are not in the box"):
        mc.Interpolation(model, [[40.0, 0, 0]])


def test_mistakes_in_a_term_are_named(model, tmp_path):
    term, w = Offsets(np.ones(2)), noise(4)
    with pytest.raises(mc.InputError, match="blocks are named 'offsets'"):
        mc.Posterior(model, data=[term, term])
    with pytest.raises(mc.InputError, match="parameters are named 'level'"):
        mc.Posterior(model, data=[Offsets(np.ones(2), "level")])
    with pytest.raises(mc.InputError, match="need a survey"):
        mc.Posterior(model, data=[term], **LAWS)
    with pytest.raises(mc.InputError, match="also needs values for: shared"):
        mc.Posterior(model, data=[term])(w, offsets=np.ones((1, 2)))
    with pytest.raises(mc.InputError, match=r"offsets must have shape \(1, 2\)"):
        mc.Posterior(model, data=[term])(w, offsets=np.ones((2, 2)), shared=[0])
    with pytest.raises(mc.InputError, match="already records 'step_size'"):
        mc.sample(mc.Posterior(model, data=[Offsets(np.ones(2), "step_size")]), tmp_path / "run")

    forgetful = velocity_term(model)
    forgetful.needs = set()
    with pytest.raises(mc.InputError, match="velocity in real space must list it in its needs"):
        mc.check_gradient(mc.Posterior(model, data=[forgetful]))
