"""Bias laws: the galaxy density B, up to a factor, as a function of the matter density ρ."""

from manticore.galaxies.bias.broken_power_law import BrokenPowerLaw
from manticore.galaxies.bias.law import BiasLaw
from manticore.galaxies.bias.linear import LinearBias
from manticore.galaxies.bias.power_law import PowerLaw
from manticore.galaxies.bias.sigmoid_double_power_law import SigmoidDoublePowerLaw

BIAS_LAWS: dict[str, BiasLaw] = {
    "sigmoid-double-power-law": SigmoidDoublePowerLaw(),
    "power-law": PowerLaw(),
    "broken-power-law": BrokenPowerLaw(),
    "linear": LinearBias(),
}

__all__ = [
    "BIAS_LAWS",
    "BiasLaw",
    "BrokenPowerLaw",
    "LinearBias",
    "PowerLaw",
    "SigmoidDoublePowerLaw",
]
