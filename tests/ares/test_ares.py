"""ARES against dense linear algebra, on a small masked survey."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import manticore as mc
from ares.dense import OPTIONS, STORED_MARGINAL, Dense, Marginal
from manticore.ares import large_scales
from manticore.randomness import stream
from manticore.sampling import MoveOptions, Phase, Place, Turn
from manticore.sampling.move import iterate
from support import masked_survey, noise, relative_error, wavevectors


@pytest.fixture(autouse=True)
def _coarser_grid(monkeypatch):
    monkeypatch.setattr(large_scales, "COARSE_GRID", 8)


def chain(ares, sampler, iterations, sample_parameters=True):
    moves, rng = sampler.moves(ares, MoveOptions(sample_parameters)), stream(0, "test")
    place = Place(np.zeros(ares.model.grid.shape, ares.model.dtype), ares.initial_values())
    states = {move.name: move.begin(None, ares.model.grid.n) for move in moves}
    for index in range(-iterations // 10, iterations):
        phase = Phase.LEARNING if index < 0 else Phase.SAMPLING
        place, states = iterate(moves, place, states, Turn(rng, phase))
        if index >= 0:
            yield place.draw


def batch_errors(draws):
    return stats.sem(np.mean(np.array_split(draws, 20), axis=1))


@pytest.fixture(scope="module", params=[(9, "float64"), (10, "float32")], ids=str)
def problem(request):
    n, dtype = request.param
    ares = mc.Ares(masked_survey(n), dtype=dtype, **OPTIONS)
    ratios = np.ones(len(ares.shells.k))
    mean, covariance = Dense(ares).wiener(ares.initial_theta(), ratios)
    return SimpleNamespace(ares=ares, mean=mean, covariance=covariance)


@pytest.mark.slow
@pytest.mark.parametrize(("accelerated", "sweeps"), [(True, 5), (False, 20)])
def test_field_draws_match_the_dense_wiener_posterior(problem, accelerated, sweeps):
    draws = chain(problem.ares, mc.Messenger(sweeps, accelerated), 2000, sample_parameters=False)
    offsets = np.array([draw.state.density.ravel() for draw in draws]) - problem.mean
    variances, axes = np.linalg.eigh(problem.covariance)
    in_voxels = offsets / np.sqrt(np.diag(problem.covariance))
    along_axes = (offsets @ axes)[:, 1:] / np.sqrt(variances[1:])  # the first is the box's mean
    observed = problem.ares.survey.observed.ravel()
    assert 0.1 < observed.mean() < 0.5
    for scores in (in_voxels[:, observed], in_voxels[:, ~observed], along_axes):
        for excess in (scores, scores**2 - 1):
            errors = batch_errors(excess)
            assert np.median(errors) < 0.06
            assert np.sqrt(np.mean((excess.mean(axis=0) / errors) ** 2)) < 1.25
        assert np.mean(scores**2) == pytest.approx(1, abs=0.01)


@pytest.mark.slow
def test_the_wiener_mean_is_the_dense_one(problem):
    ares = problem.ares
    assert relative_error(ares.wiener_mean().ravel(), problem.mean) < 2e-3
    theta = ares.initial_theta() + np.array([[0.1, -0.2], [0.7, 0.0], [0.5, -0.3]])
    ratios = np.linspace(0.5, 3, len(ares.shells.k))
    expected = Dense(ares).wiener(theta, ratios)[0]
    assert relative_error(ares.wiener_mean(theta, ratios).ravel(), expected) < 2e-3


@pytest.fixture(scope="module")
def marginal():
    exact, stored = Marginal(), json.loads(STORED_MARGINAL.read_text())
    mean, deviation = np.array(stored["mean"]), np.array(stored["deviation"])
    np.testing.assert_allclose(
        exact.fingerprint(mean, deviation),
        stored["fingerprint"],
        rtol=0,
        atol=1e-3,
        err_msg="The problem has changed. tests/ares/dense.py says how to remake its answer.",
    )
    return exact.ares, mean, deviation


@pytest.mark.slow
@pytest.mark.parametrize("accelerated", [True, False])
def test_the_spectrum_and_biases_follow_their_exact_marginal(marginal, accelerated):
    ares, mean, deviation = marginal
    draws = list(chain(ares, mc.Messenger(2 if accelerated else 3, accelerated), 4000))
    assert all(draw.values["galaxies"][1, 1] == 1.1 for draw in draws)
    values = [
        [*np.delete(d.values["galaxies"], 3), *np.log(d.checks["power"] / ares.fiducial_power)]
        for d in draws
    ]
    scores = (np.array(values) - mean) / deviation
    for excess, of_reference in ((scores, 0.016), (scores**2 - 1, 0.025)):
        errors = np.hypot(batch_errors(excess), of_reference)
        assert errors.max() < 0.2
        assert abs(excess.mean(axis=0) / errors).max() < 3.5


@pytest.mark.slow
def test_the_coarse_sweeps_alone_draw_the_largest_modes_given_the_others(problem):
    ares, rng = problem.ares, stream(0, "coarse")
    n, ratios = ares.model.grid.n, np.ones(len(ares.shells.k))
    k = np.linalg.norm(wavevectors(ares.model.grid), axis=0) / ares.model.grid.fundamental
    units = np.eye(n**3).reshape(-1, n, n, n)
    projector = np.fft.ifftn(
        np.fft.fftn(units, axes=(1, 2, 3)) * (abs(k - 1) < 0.5), axes=(1, 2, 3)
    )
    basis = np.linalg.eigh(projector.real.reshape(n**3, -1))[1][:, -18:]
    start = ares.model.initial_density(noise(n))
    start -= start.mean()
    precision = np.linalg.pinv(problem.covariance, rtol=1e-9, hermitian=True)
    covariance = np.linalg.inv(basis.T @ precision @ basis)
    mean = covariance @ basis.T @ precision @ (problem.mean - start.ravel())

    ares.field.load(start)
    weights, moves = ares.likelihood.weights(ares.initial_theta()), []
    for _ in range(1000):
        ares.large_scales.sweep(ares.field, weights, ratios, 20, False, rng)
        moves.append((ares.field.signal() - start).ravel())
    assert relative_error(basis @ (basis.T @ moves[-1]), moves[-1]) < 2e-5
    scores = (np.array(moves) @ basis - mean) @ np.linalg.cholesky(np.linalg.inv(covariance))
    assert abs(scores.mean(axis=0)).max() < 0.15
    assert abs(np.cov(scores.T) - np.eye(18)).max() < 0.2


@pytest.mark.slow
def test_the_log_likelihood_is_the_direct_sum(problem):
    dense, draw = Dense(problem.ares), list(chain(problem.ares, mc.Messenger(4), 2))[-1]
    data, gain, _ = dense.data(draw.values["galaxies"], np.ones(len(dense.seen)))
    signal, uniform = gain * draw.state.density.ravel()[dense.voxel], dense.counts - data
    deviation = np.sqrt(uniform * np.exp(draw.values["galaxies"][2, dense.column]))
    expected = stats.norm.logpdf(data, signal, deviation).sum()
    assert draw.log_likelihood == pytest.approx(expected, abs=3e-4)
    means = np.concatenate(
        [
            mean
            for _, mean in problem.ares.counts.expected_counts(draw.state, draw.values["galaxies"])
        ]
    )
    by_column = np.argsort(dense.column, kind="stable")
    np.testing.assert_allclose(means, (uniform + signal)[by_column], atol=1e-6)


def test_the_messengers_variance_is_within_every_voxels_bound(problem):
    likelihood, rng = problem.ares.likelihood, np.random.default_rng(0)
    for theta in rng.uniform(0.1, 3, (10, 3, 2)):
        largest = likelihood.precision_and_source(theta)[0].max()
        assert largest * (1 - 1e-12) <= likelihood.precision_bound(theta) < 1.2 * largest


@pytest.mark.slow
def test_a_run_resumes_bit_for_bit_and_holds_linear_fields(tmp_path):
    ares = mc.Ares(masked_survey(12), free_noise=False)
    options = {"sampler": mc.Messenger(4), "progress": False}
    whole = mc.sample(ares, tmp_path / "a", mc.Plan(warmup=5, samples=9), **options)
    for samples in (4, 9):
        parts = mc.sample(ares, tmp_path / "b", mc.Plan(warmup=5, samples=samples), **options)
    np.testing.assert_array_equal(whole.mean("density"), parts.mean("density"))
    np.testing.assert_array_equal(whole.draws("power"), parts.draws("power"))

    density, white = (list(whole.samples(name))[-1] for name in ("density", "noise"))
    np.testing.assert_array_equal(list(whole.samples("initial_density"))[-1], density)
    probes = whole.read("survey/probe_voxels")
    np.testing.assert_allclose(
        density.ravel()[probes], whole.draws("voxel_density")[-1, -1], atol=1e-5
    )
    assert white.var() == pytest.approx(1, abs=0.15)
    assert whole.trace().posterior["power"].dims[-1] == "k"
    groups = {group["name"]: group for group in mc.run_status(whole)["mixing"]}
    assert groups["galaxy parameters"]["worst_rhat"] is not None
    assert "power spectrum" in groups


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": 3}, "with galaxies: 1, 2"),
        ({"reference": 0}, "reference"),
        ({"reference_bias": 0}, "positive"),
        ({"reference_bias": 11}, "between 0 and 10"),
        ({"prior_modes": 0}, "positive"),
        ({"shell_width": -1}, "shell_width"),
        ({"min_response": 1}, "min_response"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(mc.InputError, match=message):
        mc.Ares(masked_survey(6), **options)


def test_voxels_with_a_low_response_are_dropped_with_their_galaxies():
    survey = masked_survey(12)
    kept, high = survey.above(0.4), survey.response.toarray() > 0.4
    np.testing.assert_array_equal(kept.response.toarray(), survey.response.toarray() * high)
    np.testing.assert_array_equal(kept.counts.toarray(), survey.counts.toarray() * high)
    lost = len(survey.positions) - len(kept.positions)
    assert kept.dropped["where the response is below 0.4"] == lost > 0
    assert "where the response is below 0.4" not in survey.dropped
