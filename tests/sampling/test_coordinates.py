import numpy as np
import pytest

import manticore as mc
from manticore.sampling import Phase
from manticore.sampling.adaptation import pyramid
from manticore.sampling.adaptation.coordinates import Coordinates
from manticore.sampling.joint import _moved_parameters
from manticore.sampling.plain import Iteration, State
from manticore.terms import histogram
from support import noise, slope_along


class OwnPrior(mc.PowerPrior):
    """It is treated as any user's stiff prior is, in real space."""


def test_the_power_prior_is_the_same_through_fourier_space(mock_survey):
    model, _, survey = mock_survey
    recorder = pyramid.Pyramid(model.isotropic, {}, recording=True)
    for seed in range(30):
        recorder.adjoint(noise(16, seed) * np.exp(noise(16)))
    memory = {"pyramid": pyramid.fit(recorder.recorded({}), 0.5)[0]}

    def coordinates(prior):
        posterior, rng = mc.Posterior(model, survey, priors=[prior]), np.random.default_rng(0)
        settings = mc.MCLMC(), mc.Plan(), Phase.SAMPLING, rng, lambda: None
        state = State(noise(16, 40), posterior.initial_theta(), memory)
        return Coordinates(Iteration(mc.Stage(posterior, 1.0), *settings), state)

    fast, plain = coordinates(mc.PowerPrior(model)), coordinates(OwnPrior(model))
    move, direction = np.random.default_rng(1).standard_normal((2, fast.origin.size))
    found, expected = fast(move), plain(move)
    assert found.log_density == pytest.approx(expected.log_density, rel=1e-12)
    np.testing.assert_allclose(found.evaluation.position, expected.evaluation.position, atol=1e-12)
    np.testing.assert_allclose(found.gradient, expected.gradient, atol=1e-9)
    slope = slope_along(lambda x: fast(x).log_density, move, direction, 1e-7)
    assert (found.gradient * direction).sum() == pytest.approx(slope, rel=1e-5)


def test_a_poor_approximation_stops_steering_the_galaxy_parameters(mock_survey, monkeypatch):
    model, mock, survey = mock_survey
    posterior = mc.Posterior(model, survey, bias=mc.LinearBias(), likelihood=mc.Poisson())
    plan, rng = mc.Plan(parameter_trajectories=1), np.random.default_rng(0)
    iteration = Iteration(
        mc.Stage(posterior, 1.0), mc.MCLMC(), plan, Phase.SETTLING, rng, lambda: None
    )
    coordinates = Coordinates(iteration, State(mock.truth["noise"], posterior.initial_theta(), {}))
    at = coordinates(coordinates.origin).evaluation

    def moved(memory):
        rng.bit_generator.state = np.random.default_rng(0).bit_generator.state
        return _moved_parameters(iteration, coordinates, at, memory)

    distrust = {"steering_errors": np.ones(len(survey.active))}
    expected, errors = moved(distrust)[0], moved({})[1]["steering_errors"]
    monkeypatch.setattr(histogram, "_COARSENING", 20)
    assert moved({})[1]["steering_errors"].max() > 3 * errors.max()
    np.testing.assert_array_equal(moved(distrust)[0], expected)
