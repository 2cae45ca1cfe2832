"""The posterior of the white noise and the galaxy parameters, given a survey."""

from manticore.posterior.ares import Ares
from manticore.posterior.bias import BiasLaw, BrokenPowerLaw, PowerLaw, SigmoidDoublePowerLaw
from manticore.posterior.generalised_poisson import GeneralisedPoisson
from manticore.posterior.likelihood import Likelihood, Poisson
from manticore.posterior.mock import Mock, make_mock
from manticore.posterior.moment_prior import MomentPrior
from manticore.posterior.parameter import Parameter
from manticore.posterior.posterior import Posterior
from manticore.posterior.power_prior import PowerPrior
from manticore.posterior.target import Target
from manticore.posterior.terms import Contribution, FieldState, PriorTerm

__all__ = [
    "Ares",
    "BiasLaw",
    "BrokenPowerLaw",
    "Contribution",
    "FieldState",
    "GeneralisedPoisson",
    "Likelihood",
    "Mock",
    "MomentPrior",
    "Parameter",
    "Poisson",
    "Posterior",
    "PowerLaw",
    "PowerPrior",
    "PriorTerm",
    "SigmoidDoublePowerLaw",
    "Target",
    "make_mock",
]
