"""Markov chain kernels, and the moves that apply them to a posterior. They know no cosmology."""

from manticore.sampling.hmc import HMC
from manticore.sampling.kernel import Memory, Phase, Point, Sampler, Transition
from manticore.sampling.microcanonical import MCLMC
from manticore.sampling.move import Move, MoveOptions, Place, Scheme, Turn
from manticore.sampling.slice import slice_sweep

__all__ = [
    "HMC",
    "MCLMC",
    "Memory",
    "Move",
    "MoveOptions",
    "Phase",
    "Place",
    "Point",
    "Sampler",
    "Scheme",
    "Transition",
    "Turn",
    "slice_sweep",
]
