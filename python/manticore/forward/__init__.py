"""From white noise to today's density and velocity, with gradients."""

from manticore.forward.gravity.integrators import (
    COLA,
    LPT,
    BullFrog,
    Leapfrog,
    ParticleGravity,
    Schedule,
)
from manticore.forward.gravity.linear import Linear
from manticore.forward.model import ForwardModel
from manticore.forward.solver import Gravity, Solver

__all__ = [
    "COLA",
    "LPT",
    "BullFrog",
    "ForwardModel",
    "Gravity",
    "Leapfrog",
    "Linear",
    "ParticleGravity",
    "Schedule",
    "Solver",
]
