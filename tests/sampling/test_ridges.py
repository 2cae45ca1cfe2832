import numpy as np
import pytest

import manticore as mc
from manticore.randomness import stream
from manticore.sampling import Phase
from manticore.sampling.adaptation.coordinates import Coordinates
from manticore.sampling.adaptation.ridge_learning import refined_ridges
from manticore.sampling.plain import Iteration, State
from support import COSMOLOGY, masked_survey, noise, relative_error

LAWS = {"bias": mc.PowerLaw(), "likelihood": mc.Poisson()}


@pytest.fixture(scope="module")
def posterior():
    survey = masked_survey(8, phi_star=0.0002)
    options = {"dtype": "float64", "scale_factor": 0.15}
    return mc.Posterior(
        mc.ForwardModel(survey.grid, COSMOLOGY, mc.Linear(), **options), survey, **LAWS
    )


def mode(posterior, theta):
    field = np.zeros(posterior.model.shape)
    for _ in range(300):
        field += 0.2 * posterior(field, theta).gradient
    return field


@pytest.mark.slow
def test_a_ridge_follows_the_mode_wherever_the_chain_is(posterior):
    plan, theta = mc.Plan(ridges=["alpha"]), posterior.initial_theta()
    stage, rng = mc.Stage(posterior, 1), stream(0, "test")
    iteration = Iteration(stage, mc.MCLMC(), plan, Phase.LEARNING, rng, lambda: None)
    state = State(3 * noise(8), theta, {})
    for _ in range(40):
        learnt = refined_ridges(iteration, state, Coordinates(iteration, state).ridges)[0]
        state = State(state.position, theta, state.memory | learnt)

    step = np.zeros_like(theta)
    step[1, 0] = 0.01
    expected = (mode(posterior, theta + step) - mode(posterior, theta - step)) / 0.02
    assert relative_error(learnt["ridges"]["fields"][0], expected.ravel()) < 0.2


def test_ridges_do_not_go_with_the_prior_on_power(posterior, tmp_path):
    model = posterior.model
    stiff = mc.Posterior(model, posterior.survey, priors=[mc.PowerPrior(model)], **LAWS)
    with pytest.raises(mc.InputError, match="Ridges do not go"):
        mc.sample(stiff, tmp_path, mc.Plan(ridges=["alpha"]))
