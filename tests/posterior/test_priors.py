from dataclasses import replace

import numpy as np
import pytest

import manticore as mc
from manticore.posterior import Contribution, FieldState
from manticore.posterior.priors.moments import Moments
from manticore.randomness import stream, white_noise
from manticore.shells import MIN_MODES, Shells
from manticore.terms.histogram import Histogrammer
from support import COSMOLOGY, noise, slope_along


def state_of(model, survey, w):
    density = model(w)
    return FieldState(w, density, Histogrammer(survey.active_response, model)(density))


def direct_moments(density, response):
    """Equations 7 to 10."""
    rows = []
    for weights in response.toarray().T.astype(float):
        mean = np.average(density.ravel(), weights=weights)
        second, third, fourth = (
            np.average((density.ravel() - mean) ** p, weights=weights) for p in (2, 3, 4)
        )
        rows.append([mean, second, third / second**1.5, fourth / second**2 - 3])
    return np.transpose(rows)


@pytest.mark.slow
@pytest.mark.parametrize("n", [9, 16])
def test_shell_power_has_the_variance_of_equation_2(n):
    shells = Shells(mc.ForwardModel(mc.Grid(n, 100.0), COSMOLOGY, mc.Linear(), dtype="float64"))
    assert shells.modes.sum() == n**3
    assert shells.modes.min() >= MIN_MODES
    ratios = np.array(
        [shells.power(w) / np.mean(w**2) for w in (noise(n, seed) for seed in range(3000))]
    )
    np.testing.assert_allclose(ratios.mean(axis=0), 1, atol=0.012)
    np.testing.assert_allclose(ratios.var(axis=0), shells.variance, rtol=0.1)


def test_power_prior_averages_half_its_strength_for_each_shell(mock_survey):
    model = mock_survey[0]
    prior, shells = mc.PowerPrior(model, strength=100), len(Shells(model).modes)
    values = [prior(FieldState(noise(16, seed), None, None)).value for seed in range(500)]
    assert np.mean(values) == pytest.approx(-50 * shells, rel=0.08)


def test_loosened_coordinates_keep_volume_and_have_the_right_pullback():
    model = mc.ForwardModel(mc.Grid(8, 100.0), COSMOLOGY, mc.Linear(), dtype="float64")
    prior = mc.PowerPrior(model)
    loosening = np.linspace(0, 0.9, len(Shells(model).modes))
    units = np.eye(512).reshape(-1, 8, 8, 8)

    def jacobian(position):
        rows = [slope_along(lambda y: prior.loosened(y, loosening)[0], position, u) for u in units]
        return np.reshape(rows, (512, 512))

    first, second = noise(8, 1), np.cumsum(noise(8, 2), axis=0)
    volumes = [np.linalg.slogdet(jacobian(position))[1] for position in (first, second)]
    assert volumes[0] == pytest.approx(volumes[1], abs=1e-5)
    pulled = prior.loosened(second, loosening)[1](first)
    np.testing.assert_allclose(pulled.ravel(), jacobian(second) @ first.ravel(), atol=1e-6)


def test_loosening_leaves_the_prior_as_wide_as_white_noise(mock_survey):
    prior, shells = mc.PowerPrior(mock_survey[0]), len(Shells(mock_survey[0]).modes)
    assert not prior.loosening(0.03 * noise(16)).any()
    loosening = prior.loosening(noise(16))
    fields = (prior.loosened(noise(16, seed), loosening)[0] for seed in range(300))
    values = [prior(FieldState(field, None, None)).value for field in fields]
    assert np.mean(values) == pytest.approx(-0.5 * shells, rel=0.15)


def test_moments_match_the_direct_sums(mock_survey):
    model, _, survey = mock_survey
    state = state_of(model, survey, noise(16))
    expected = direct_moments(state.density, survey.active_response)
    np.testing.assert_allclose(Moments(state.histogram).values, expected, rtol=1e-5, atol=1e-7)


def test_moment_prior_is_equation_12_on_its_ensemble(mock_survey):
    model, _, survey = mock_survey
    noises = (white_noise(stream(0, "calibration", i), (16, 16, 16), np.float64) for i in range(12))
    ensemble = np.array([direct_moments(model(w), survey.active_response) for w in noises])
    state = state_of(model, survey, noise(16))
    scores = (
        direct_moments(state.density, survey.active_response) - ensemble.mean(0)
    ) / ensemble.std(0, ddof=1)
    result = mc.MomentPrior(model, survey, gamma=0.5, simulations=12)(state)
    assert result.value == pytest.approx(-0.5 * ((scores[:3] / 0.5) ** 2).sum(), rel=1e-4)
    np.testing.assert_allclose(result.checks["moment_scores"], scores, atol=1e-3)


def test_calibration_is_cached_for_one_model_and_carries_on(mock_survey):
    model, _, survey = mock_survey
    model = model.replace(gravity=mc.COLA(2))

    def simulations_made(model, size):
        made = []
        mc.MomentPrior(model, survey, simulations=size).prepare(
            lambda done, total: made.append(done)
        )
        return made

    assert simulations_made(model, 10) == list(range(10))
    assert simulations_made(model, 12) == [10, 11]
    assert simulations_made(model, 11) == []
    assert len(simulations_made(model.replace(rsd=False), 10)) == 10


def test_a_users_changed_gravity_is_calibrated_afresh(mock_survey):
    class Stretched(mc.forward.ParticleGravity):
        def __init__(self, stretch):
            self.stretch = stretch

        def schedule(self, growth, a_end):
            plain = mc.LPT(1).schedule(growth, a_end)
            return replace(plain, position=self.stretch * plain.position)

    model, _, survey = mock_survey
    weak, strong = (
        mc.MomentPrior(
            model.replace(gravity=Stretched(s), rsd=False), survey, simulations=10
        ).prepare()[0]
        for s in (0.01, 0.02)
    )
    np.testing.assert_allclose(strong[1] / weak[1], 4, rtol=0.02)


def test_each_prior_term_has_the_right_gradient(mock_survey):
    def users_term(state):
        value = (state.density**3).sum() + state.noise[1, 2, 3]
        by_noise = np.zeros_like(state.noise)
        by_noise[1, 2, 3] = 1
        return Contribution(value, by_noise=by_noise, by_density=3 * state.density**2)

    model, _, survey = mock_survey
    plain, w, direction = mc.Posterior(model, survey), noise(16, 1), noise(16, 2)
    theta = plain.initial_theta()
    for term in (mc.PowerPrior(model), mc.MomentPrior(model, survey, simulations=20), users_term):
        gradient = (
            mc.Posterior(model, survey, priors=[term])(w, theta).gradient - plain(w, theta).gradient
        )
        expected = slope_along(
            lambda x, term=term: term(state_of(model, survey, x)).value, w, direction, 1e-7
        )
        assert (gradient * direction).sum() == pytest.approx(expected, rel=1e-5)
