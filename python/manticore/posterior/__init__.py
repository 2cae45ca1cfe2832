"""The posterior of the white noise and the galaxy parameters, given a survey."""

from manticore.galaxies.bias import (
    BiasLaw,
    BrokenPowerLaw,
    LinearBias,
    PowerLaw,
    SigmoidDoublePowerLaw,
)
from manticore.galaxies.foregrounds import Foreground
from manticore.galaxies.mock import Mock, make_mock
from manticore.galaxies.pooled.intensity import PooledModel
from manticore.galaxies.scatter import (
    Gaussian,
    GeneralisedPoisson,
    Likelihood,
    Poisson,
    VoxelLikelihood,
)
from manticore.posterior.posterior import Posterior
from manticore.posterior.priors.moments import MomentPrior
from manticore.posterior.priors.power import PowerPrior
from manticore.posterior.surroundings.modes import Surroundings
from manticore.posterior.target import Target
from manticore.posterior.terms import PriorTerm
from manticore.terms.parameter import Parameter
from manticore.terms.primordial import Primordial
from manticore.terms.term import Contribution, FieldState

__all__ = [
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
    "PooledModel",
    "Posterior",
    "PowerLaw",
    "PowerPrior",
    "Primordial",
    "PriorTerm",
    "SigmoidDoublePowerLaw",
    "Surroundings",
    "Target",
    "VoxelLikelihood",
    "make_mock",
]
