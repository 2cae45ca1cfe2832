"""The likelihood against the paper's equations, summed voxel by voxel."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

import manticore as mc
from manticore.galaxies.bias import BIAS_LAWS
from manticore.sampling import slice_sweep
from manticore.terms.histogram import DENSITY_FLOOR
from manticore.terms.parameter import NormalScores
from support import noise, slope_along, small_mock

LIKELIHOODS = [mc.GeneralisedPoisson(), mc.Poisson()]


def bias_as_printed(law, rho, theta):
    if isinstance(law, mc.PowerLaw):
        return rho ** theta[0]
    if isinstance(law, mc.LinearBias):
        x = 1 + theta[0] * (rho - 1 - DENSITY_FLOOR)
        return (x + np.hypot(x, 0.1)) / 2
    if isinstance(law, mc.BrokenPowerLaw):
        return rho ** theta[0] * np.exp(-((rho / np.exp(theta[2])) ** -theta[1]))
    alpha, gamma_t, gamma_s, beta, beta_0 = theta[:5]
    sigmoid = 1 / (1 + np.exp((gamma_t - np.log(rho)) / gamma_s))
    return sigmoid * rho**alpha * (1 + np.exp(beta * (np.log(rho) - beta_0))) ** -beta


def equation_22(counts, mean, b):
    mu = mean * (1 - b)
    return (
        np.log(mu) + (counts - 1) * np.log(mu + counts * b) - mu - counts * b - gammaln(counts + 1)
    )


def direct_log_likelihoods(posterior, density, theta):
    survey, rho = posterior.survey, 1 + density.ravel().astype(float) + DENSITY_FLOOR
    values = []
    for column, own in zip(survey.active, theta.T, strict=True):
        response, counts = (
            m[:, [column]].toarray().ravel() for m in (survey.response, survey.counts)
        )
        bias, b = bias_as_printed(posterior.counts.galaxies.bias, rho, own[1:]), np.zeros_like(rho)
        if posterior.counts.galaxies.likelihood.parameters:
            b = (np.exp(own[-2]) ** -2 * rho ** (-2 * own[-1]) + 0.95**-2) ** -0.5
        seen, mean = response > 0, np.exp(own[0]) * response * bias / bias.mean()
        values.append(equation_22(counts[seen], mean[seen] + 1e-300, b[seen]).sum())
    return np.array(values)


def varied_theta(posterior, seed=0):
    theta, rng = posterior.initial_theta(), np.random.default_rng(seed)
    for row, p in zip(theta, posterior.counts.galaxies.parameters, strict=True):
        row[:] = np.clip(row + 0.4 * min(p.width, 1) * rng.standard_normal(len(row)), p.low, p.high)
    return theta


@pytest.mark.parametrize("likelihood", LIKELIHOODS, ids=["generalised", "poisson"])
@pytest.mark.parametrize("bias", BIAS_LAWS)
def test_histogram_matches_the_direct_sum(mock_survey, bias, likelihood):
    model, mock, survey = mock_survey
    posterior = mc.Posterior(
        model.replace(assignment="cic"), survey, bias=BIAS_LAWS[bias], likelihood=likelihood
    )
    theta = varied_theta(posterior)
    result = posterior(mock.truth["noise"], theta)
    expected = direct_log_likelihoods(posterior, result.state.density, theta).sum()
    assert result.log_likelihood == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_histogram_holds_on_the_real_survey_with_the_steepest_law(data_folder):
    from manticore.config import Job, load_config

    posterior = Job(load_config("manticore-quick", ["priors.moments=false"])).posterior
    theta = varied_theta(posterior)
    theta[3] = 0.1  # γ_s
    result = posterior(noise(64), theta)
    expected = direct_log_likelihoods(posterior, result.state.density, theta).sum()
    assert result.log_likelihood == pytest.approx(expected, abs=0.01)


def test_conditional_gives_each_subcatalogues_share(mock_survey):
    model, mock, survey = mock_survey
    posterior, w = mc.Posterior(model, survey), mock.truth["noise"]
    first, second = varied_theta(posterior, 1), varied_theta(posterior, 2)
    changed = first.copy()
    changed[:, [0, 2]] = second[:, [0, 2]]
    conditional, columns = posterior.conditional(posterior(w, first)), np.array([0, 2])
    difference = conditional(second[:, columns], columns) - conditional(first[:, columns], columns)
    assert difference.sum() == pytest.approx(
        posterior(w, changed).log_density - posterior(w, first).log_density
    )


@pytest.mark.parametrize("likelihood", LIKELIHOODS, ids=["generalised", "poisson"])
@pytest.mark.parametrize("bias", BIAS_LAWS)
def test_the_whole_gradient_matches_finite_differences(mock_survey, bias, likelihood):
    model, _, survey = mock_survey
    priors = [mc.PowerPrior(model), mc.MomentPrior(model, survey, simulations=20)]
    posterior = mc.Posterior(
        model, survey, bias=BIAS_LAWS[bias], likelihood=likelihood, priors=priors
    )
    w, direction = noise(16, 1), noise(16, 2)
    theta = 0.9 * varied_theta(posterior) + 0.1 * posterior.initial_theta()  # off the bounds
    expected = slope_along(lambda x: posterior(x, theta).log_density, w, direction, 1e-7)
    result = posterior(w, theta)
    assert (result.gradient * direction).sum() == pytest.approx(expected, rel=1e-6)

    conditional, columns = posterior.conditional(result), np.arange(theta.shape[1])
    rows = np.eye(len(theta))[..., None]
    expected = [slope_along(lambda t: conditional(t, columns), theta, row) for row in rows]
    np.testing.assert_allclose(result.theta_gradient, expected, rtol=1e-5, atol=1e-4)
    np.testing.assert_allclose(conditional.gradient(theta), expected, rtol=1e-3, atol=0.02)


def test_the_approximate_conditional_follows_the_direct_sum(mock_survey):
    model, mock, survey = mock_survey
    posterior, truth = mc.Posterior(model, survey), mock.truth["theta"][:, survey.active]
    draw, columns = posterior(mock.truth["noise"], truth), np.arange(truth.shape[1])
    exact = posterior.conditional(draw)
    rough = exact.approximation()
    assert rough.of_term.occupied.weights.sum() == pytest.approx(survey.counts.nnz)
    assert np.count_nonzero(rough.of_term.occupied.weights) < survey.counts.nnz

    def expected(theta):
        direct = direct_log_likelihoods(posterior, draw.state.density, theta)
        return direct + posterior.counts.block.priors.log_prior(theta)

    # About a posterior deviation of the stiffest parameters, over which errors set the acceptance.
    moved = truth + 0.03 * np.random.default_rng(0).standard_normal(truth.shape)
    change = rough(moved, columns) - rough(truth, columns)
    np.testing.assert_allclose(change, expected(moved) - expected(truth), atol=0.03)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-12)])
@pytest.mark.parametrize(
    ("of_theta", "of_rho"),
    [
        ((), ()),
        ((), (3, 5)),
        ((9,), (9,)),
        ((4, 1), (11,)),
        ((200, 1), (200, 67)),
        ((1, 1), (2, 3)),
    ],
)
def test_the_compiled_laws_broadcast(dtype, tolerance, of_theta, of_rho):
    rng, law = np.random.default_rng(0), mc.SigmoidDoublePowerLaw()
    theta = rng.uniform(0.3, 1.5, (5, *of_theta)).astype(dtype)
    log_rho, log_mean = (np.asarray(rng.uniform(-4, 5, of_rho), dtype) for _ in range(2))
    rho, mean, exact = (
        np.exp(log_rho, dtype=float),
        np.exp(log_mean, dtype=float),
        theta.astype(float),
    )
    found = law.log_bias(log_rho, theta)
    assert found.dtype == dtype
    close = {"rtol": tolerance, "atol": 10 * tolerance, "strict": True}
    np.testing.assert_allclose(
        found.astype(float), np.log(bias_as_printed(law, rho, exact)), **close
    )

    b = (np.exp(-exact[0]) ** -2 * rho ** (2 * exact[1]) + 0.95**-2) ** -0.5
    found = mc.GeneralisedPoisson().occupied(dtype(3), log_mean, log_rho, -theta[:2])
    expected = equation_22(3, mean, b) + np.log(6) + mean * (1 - b)
    np.testing.assert_allclose(found.astype(float), expected, **close)


def test_a_subclass_of_a_compiled_law_has_its_own_methods_called(mock_survey):
    class Linear(mc.SigmoidDoublePowerLaw):
        def log_bias(self, log_rho, theta):
            return theta[0] * log_rho

    model, mock, survey = mock_survey
    posteriors = (mc.Posterior(model, survey, bias=law) for law in (Linear(), mc.PowerLaw()))
    found, expected = (p(mock.truth["noise"], p.initial_theta()) for p in posteriors)
    assert found.log_likelihood == pytest.approx(expected.log_likelihood)


def test_normal_scores_give_each_parameter_its_prior():
    parameters = [
        *mc.SigmoidDoublePowerLaw().parameters,
        mc.Parameter("free", 1, 2, -np.inf, np.inf),
    ]
    scores, z = NormalScores(parameters), np.tile(np.linspace(-4, 4, 9), (len(parameters), 1))
    theta, stretch, stretch_slope = scores.values(z)
    for p, row in zip(parameters, theta, strict=True):
        cuts = (p.low - p.centre) / p.width, (p.high - p.centre) / p.width
        np.testing.assert_allclose(
            row, stats.truncnorm.ppf(stats.norm.cdf(z[0]), *cuts, p.centre, p.width)
        )
    np.testing.assert_allclose(scores.of(theta), z, atol=1e-9)
    np.testing.assert_allclose(
        slope_along(lambda x: scores.values(x)[0], z, 1, 1e-4), stretch, rtol=1e-5
    )
    expected = slope_along(lambda x: np.log(scores.values(x)[1]), z, 1)
    np.testing.assert_allclose(stretch_slope, expected, atol=1e-6)

    far, far_stretch, _ = scores.values(np.full_like(z, 20.0))
    assert far[-1] == pytest.approx(41)
    assert not far_stretch[:-1].any()
    assert (scores.values(scores.of(far))[1] > 0).all()


@pytest.mark.parametrize("bias", BIAS_LAWS)
def test_a_galaxy_in_an_empty_voxel_leaves_everything_finite(mock_survey, bias):
    model, _, survey = mock_survey
    posterior = mc.Posterior(
        model.replace(assignment="cic", dtype="float32"), survey, bias=BIAS_LAWS[bias]
    )
    result = posterior(4 * noise(16), posterior.initial_theta())
    assert (result.state.density.ravel()[survey.counts.indices] == -1).any()
    assert np.isfinite(result.log_density)
    assert np.isfinite(result.gradient).all()


def test_an_overflowing_field_has_no_probability(mock_survey):
    model, _, survey = mock_survey
    posterior = mc.Posterior(model.replace(dtype="float32"), survey)
    assert posterior(1e30 * noise(16), posterior.initial_theta()).log_density == -np.inf


def test_generalised_poisson_is_a_distribution_with_the_stated_moments():
    law, theta, counts = mc.GeneralisedPoisson(), np.array([np.log(0.1), 0.7]), np.arange(3000.0)
    log_rho, mean = np.log(np.full(400_000, 9.0)), 2.5
    b = law.dispersion(log_rho[0], theta)
    excess = law.occupied(counts, np.log(mean), log_rho[0], theta) - gammaln(counts + 1)
    p = np.exp(np.where(counts > 0, excess, 0) - mean * law.empty_rate(log_rho[0], theta))
    np.testing.assert_allclose(
        [p.sum(), p @ counts, p @ (counts - mean) ** 2], [1, mean, mean / (1 - b) ** 2]
    )
    drawn = law.draw(np.random.default_rng(0), np.full(len(log_rho), mean), log_rho, theta)
    np.testing.assert_allclose(np.bincount(drawn)[:15] / len(drawn), p[:15], atol=0.002)


def test_dispersion_follows_equation_25_and_stays_below_one():
    b = mc.GeneralisedPoisson().dispersion(np.log([0.5, 1e6]), np.array([np.log(0.05), 1.0]))
    assert b[0] == pytest.approx(0.025, rel=1e-3)
    assert 0.9 < b[1] < 1


def test_a_mock_has_the_counts_that_its_truth_predicts():
    model, mock, survey = small_mock(mc.PowerLaw(), mc.Poisson(), {"alpha": 1.3})
    assert len(survey.positions) >= 0.999 * len(mock.catalogue)
    posterior = mc.Posterior(model, survey, bias=mc.PowerLaw(), likelihood=mc.Poisson())
    theta = mock.truth["theta"][:, survey.active]
    expected = posterior.counts.expected_counts(posterior(mock.truth["noise"], theta).state, theta)
    for column, (voxels, mean) in zip(survey.active, expected, strict=True):
        counts, filled = survey.counts[:, [column]].toarray().ravel()[voxels], mean > 0.3
        assert abs(counts.sum() - mean.sum()) < 4 * mean.sum() ** 0.5
        chi_squared = ((counts - mean) ** 2 / mean)[filled]
        assert abs(chi_squared.sum() - filled.sum()) < 4 * (2 + 1 / mean[filled]).sum() ** 0.5


@pytest.mark.slow
def test_the_true_field_gives_back_every_true_galaxy_parameter(mock_survey):
    model, mock, survey = mock_survey
    posterior, rng = mc.Posterior(model, survey), np.random.default_rng(0)
    theta = varied_theta(posterior)
    conditional = posterior.conditional(posterior(mock.truth["noise"], theta))
    bounds = np.array([(p.low, p.high) for p in posterior.counts.galaxies.parameters])
    draws = [
        theta := slice_sweep(conditional, theta, np.ones_like(theta), bounds, rng)
        for _ in range(500)
    ]
    mean, std = np.mean(draws[100:], axis=0), np.std(draws[100:], axis=0)
    assert (abs(mean - mock.truth["theta"][:, survey.active]) < 3.5 * std).all()
    assert std[0].max() < 0.05


def test_held_parameters_leave_the_rest_of_the_posterior_as_it_was(mock_survey):
    model, mock, survey = mock_survey
    theta, free = mock.truth["theta"][:, survey.active], [0, 2, 3, 4, 5, 6]
    theta[1] += 0.1 * np.arange(theta.shape[1])
    whole = mc.Posterior(model, survey)
    part = mc.Posterior(model, survey, held={"alpha": theta[1], "b_beta": theta[7, 0]})
    expected, found = whole(mock.truth["noise"], theta), part(mock.truth["noise"], theta[free])
    assert found.log_density == expected.log_density
    np.testing.assert_array_equal(found.gradient, expected.gradient)
    np.testing.assert_array_equal(found.theta_gradient, expected.theta_gradient[free])
    some = np.array([0, 2])
    np.testing.assert_array_equal(
        part.conditional(found)(theta[free][:, some], some),
        whole.conditional(expected)(theta[:, some], some),
    )
    with pytest.raises(mc.InputError, match="parameter to hold"):
        mc.Posterior(model, survey, held={"log_nbar": 0})
