import numpy as np
import pytest

import manticore as mc
from manticore.sampling import MoveOptions, Phase, Place, Turn
from manticore.sampling.adaptation import pyramid
from manticore.sampling.adaptation.coordinates import Coordinates, Learnt
from manticore.sampling.parameter_moves import BlockState, BlockTrajectories
from manticore.terms import histogram
from support import noise, slope_along


class OwnPrior(mc.PowerPrior):
    """It is treated as any user's stiff prior is, in real space."""


def test_the_power_prior_is_the_same_through_fourier_space(mock_survey):
    model, _, survey = mock_survey
    recorder = pyramid.Pyramid(model.isotropic, pyramid.PyramidFit(), recording=True)
    for seed in range(30):
        recorder.adjoint(noise(16, seed) * np.exp(noise(16)))
    learnt = Learnt(pyramid.fit(recorder.recorded(pyramid.GradientRecord()), 0.5)[0])

    def coordinates(prior):
        posterior = mc.Posterior(model, survey, priors=[prior])
        place = Place(noise(16, 40), posterior.initial_values())
        turn = Turn(np.random.default_rng(0), Phase.SAMPLING)
        return Coordinates(posterior, MoveOptions(), place, learnt, turn)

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
    move = BlockTrajectories(posterior, "galaxies", MoveOptions(parameter_trajectories=1))
    values, columns = posterior.initial_values(), len(survey.active)
    draw = posterior.at(mock.truth["noise"], values)
    information = {"galaxies": 1e6 * np.tile(np.eye(2), (columns, 1, 1))}

    def moved(state):
        turn = Turn(np.random.default_rng(0), Phase.SETTLING)
        place, state, info = move(Place(None, values, draw, None, information), state, turn)
        return place.values["galaxies"], move.adapt(state, info, place, turn).steering_errors

    distrust = BlockState(steering_errors=np.ones(columns))
    expected, errors = moved(distrust)[0], moved(BlockState())[1]
    monkeypatch.setattr(histogram, "_COARSENING", 20)
    assert moved(BlockState())[1].max() > 3 * errors.max()
    np.testing.assert_array_equal(moved(distrust)[0], expected)
