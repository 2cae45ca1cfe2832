"""What the tests of devices share."""

import os

import numpy as np
import pytest

import emulated  # noqa: F401
import manticore as mc
from manticore import devices

DUST = mc.Foreground("dust", mc.SkyMap(np.arange(48.0)))
SAMPLERS = {
    "hmc": mc.HMC(4, initial_step_size=0.002),
    "mclmc": mc.MCLMC(False, 10, 0.85, 0.002),
    "adjusted": mc.MCLMC(True, 6, 0.7, 0.002),
}


def gpu_problem():
    try:
        devices.get_device("cuda")
    except mc.InputError as error:
        return str(error)
    return None


def need_gpu():
    if gpu_problem() and not os.environ.get("MANTICORE_REQUIRE_GPU"):
        pytest.skip(gpu_problem())


def posterior_on(device, mock_survey, dtype, **options):
    model, survey = mock_survey[0].replace(device=device, dtype=dtype), mock_survey[2]
    priors = [mc.PowerPrior(model), mc.MomentPrior(model, survey, simulations=10)]
    return mc.Posterior(model, survey, priors=priors, **options)
