"""Laws for the scatter of a voxel's count N about its mean λ."""

from manticore.galaxies.scatter.gaussian import Gaussian
from manticore.galaxies.scatter.generalised_poisson import GeneralisedPoisson
from manticore.galaxies.scatter.law import Likelihood, VoxelLikelihood, VoxelTerms
from manticore.galaxies.scatter.poisson import Poisson

LIKELIHOODS: dict[str, Likelihood | VoxelLikelihood] = {
    "generalised-poisson": GeneralisedPoisson(),
    "poisson": Poisson(),
    "gaussian": Gaussian(),
}

__all__ = [
    "LIKELIHOODS",
    "Gaussian",
    "GeneralisedPoisson",
    "Likelihood",
    "Poisson",
    "VoxelLikelihood",
    "VoxelTerms",
]
