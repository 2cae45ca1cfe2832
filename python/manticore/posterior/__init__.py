"""The posterior of the white noise and the galaxy parameters, given a survey."""

from manticore.posterior.ares import Ares
from manticore.posterior.bias import (
    BiasLaw,
    BrokenPowerLaw,
    LinearBias,
    PowerLaw,
    SigmoidDoublePowerLaw,
)
from manticore.posterior.foregrounds import Foreground
from manticore.posterior.gaussian import Gaussian
from manticore.posterior.generalised_poisson import GeneralisedPoisson
from manticore.posterior.likelihood import Likelihood, Poisson, VoxelLikelihood
from manticore.posterior.mock import Mock, make_mock
from manticore.posterior.moment_prior import MomentPrior
from manticore.posterior.parameter import Parameter
from manticore.posterior.posterior import Posterior
from manticore.posterior.power_prior import PowerPrior
from manticore.posterior.primordial import Primordial
from manticore.posterior.target import Target
from manticore.posterior.terms import Contribution, FieldState, PriorTerm

__all__ = [
    "Ares",
    "BiasLaw",
    "BrokenPowerLaw",
    "Contribution",
    "FieldState",
    "Foreground",
    "Gaussian",
    "GeneralisedPoisson",
    "Likelihood",
    "LinearBias",
    "Mock",
    "MomentPrior",
    "Parameter",
    "Poisson",
    "Posterior",
    "PowerLaw",
    "PowerPrior",
    "Primordial",
    "PriorTerm",
    "SigmoidDoublePowerLaw",
    "Target",
    "VoxelLikelihood",
    "make_mock",
]
