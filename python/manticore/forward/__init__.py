"""From white noise to today's density and velocity, with gradients."""

from manticore.forward.gravity.integrators import (
    COLA,
    LPT,
    BullFrog,
    Leapfrog,
    ParticleGravity,
)
from manticore.forward.gravity.linear import Linear
from manticore.forward.gravity.particles import Schedule
from manticore.forward.model import ForwardModel
from manticore.forward.painted import OBSERVED_DENSITY, Painted
from manticore.forward.solver import DensitySolver, Gravity, Setup, Solver

__all__ = [
    "COLA",
    "LPT",
    "OBSERVED_DENSITY",
    "BullFrog",
    "DensitySolver",
    "ForwardModel",
    "Gravity",
    "Leapfrog",
    "Linear",
    "Painted",
    "ParticleGravity",
    "Schedule",
    "Setup",
    "Solver",
]
