"""Markov chain kernels. They see a log-density and its gradient, and know no cosmology."""

from manticore.sampling.hmc import HMC
from manticore.sampling.kernel import Memory, Phase, Point, Sampler, Transition
from manticore.sampling.microcanonical import MCLMC
from manticore.sampling.slice import slice_sweep

__all__ = [
    "HMC",
    "MCLMC",
    "Memory",
    "Phase",
    "Point",
    "Sampler",
    "Transition",
    "slice_sweep",
]
