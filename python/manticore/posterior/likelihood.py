"""What a user's own likelihood of the counts implements, and what it returns."""

from manticore.galaxies.scatter import Likelihood, VoxelLikelihood, VoxelTerms

__all__ = ["Likelihood", "VoxelLikelihood", "VoxelTerms"]
