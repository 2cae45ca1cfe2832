import numpy as np
import pytest

import manticore as mc
from manticore.randomness import stream
from manticore.sampling import MoveOptions, Phase, Place, Turn
from manticore.sampling.adaptation.coordinates import Coordinates, Learnt
from manticore.sampling.adaptation.ridge_learning import with_refined_ridges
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
    options, theta = MoveOptions(ridges=["alpha"]), posterior.initial_theta()
    place, turn = Place(3 * noise(8), {"galaxies": theta}), Turn(stream(0, "test"), Phase.LEARNING)
    learnt = Learnt(ridges=Coordinates(posterior, options, place, Learnt(), turn).ridges)
    for _ in range(40):
        learnt = with_refined_ridges(posterior, options, place, learnt, turn)

    step = np.zeros_like(theta)
    step[1, 0] = 0.01
    expected = (mode(posterior, theta + step) - mode(posterior, theta - step)) / 0.02
    assert relative_error(learnt.ridges.fields[0], expected.ravel()) < 0.2


def test_ridges_do_not_go_with_the_prior_on_power(posterior, tmp_path):
    model = posterior.model
    stiff = mc.Posterior(model, posterior.survey, priors=[mc.PowerPrior(model)], **LAWS)
    with pytest.raises(mc.InputError, match="Ridges do not go"):
        mc.sample(stiff, tmp_path, mc.Plan(ridges=["alpha"]))
