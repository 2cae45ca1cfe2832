"""Bias laws: the galaxy density B, up to a factor, as a function of the matter density ρ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.posterior.compiled_laws import compiled_law
from manticore.posterior.histogram import DENSITY_FLOOR
from manticore.posterior.parameter import Parameter


class BiasLaw(Protocol):
    """`theta` holds one array for each of `parameters`, and each broadcasts against `log_rho`.

    The arrays may be float32 or float64.
    """

    @property
    def parameters(self) -> Sequence[Parameter]: ...

    def log_bias(self, log_rho: Array, theta: Array) -> Array:
        """ln B."""

    def slopes(self, log_rho: Array, theta: Array) -> Sequence[Array]:
        """The derivatives of ln B: by ln ρ, and then by each parameter."""


_ALPHA = Parameter("alpha", centre=1.0, width=1.0, low=0.0, high=4.0)
_BEND, _MEAN_RHO = 0.1, 1 + DENSITY_FLOOR


@dataclass(frozen=True)
class PowerLaw:
    """B = ρ^α."""

    parameters: Sequence[Parameter] = (_ALPHA,)

    def log_bias(self, log_rho: Field, theta: Field) -> Field:
        return theta[0] * log_rho

    def slopes(self, log_rho: Field, theta: Field) -> Sequence[Field]:
        return theta[0], log_rho


@dataclass(frozen=True)
class LinearBias:
    """B = 1 + bδ, bent so that it stays positive: with x for that, B = (x + √(x² + 0.1²))/2."""

    parameters: Sequence[Parameter] = (Parameter("b", centre=2.0, width=3.0, low=0.0, high=12.0),)

    def log_bias(self, log_rho: Field, theta: Field) -> Field:
        return namespace(log_rho).asinh((1 + theta[0] * _contrast(log_rho)) / _BEND)

    def slopes(self, log_rho: Field, theta: Field) -> Sequence[Field]:
        contrast = _contrast(log_rho)
        by_x = 1 / namespace(log_rho).sqrt((1 + theta[0] * contrast) ** 2 + _BEND**2)
        return by_x * theta[0] * (contrast + _MEAN_RHO), by_x * contrast


def _contrast(log_rho: Field) -> Field:
    return namespace(log_rho).exp(log_rho) - _MEAN_RHO


@dataclass(frozen=True)
class BrokenPowerLaw:
    """B = ρ^α exp(−(ρ/ρ_g)^−ε), after Neyrinck et al. (2014)."""

    parameters: Sequence[Parameter] = (
        _ALPHA,
        Parameter("epsilon", centre=1.0, width=1.0, low=0.0, high=3.0),
        Parameter("log_rho_g", centre=-2.0, width=1.5, low=-7.0, high=2.0),
    )

    def log_bias(self, log_rho: Field, theta: Field) -> Field:
        alpha, epsilon, log_rho_g = theta
        return alpha * log_rho - namespace(log_rho).exp(epsilon * (log_rho_g - log_rho))

    def slopes(self, log_rho: Field, theta: Field) -> Sequence[Field]:
        alpha, epsilon, log_rho_g = theta
        depth = log_rho_g - log_rho
        cut = namespace(log_rho).exp(epsilon * depth)
        return alpha + epsilon * cut, log_rho, -depth * cut, -epsilon * cut


@dataclass(frozen=True)
class SigmoidDoublePowerLaw:
    """Equations 13 to 16 of McAlpine et al. (2025):

    B = ρ^α / (1 + exp[(γ_t − ln ρ)/γ_s]) / (1 + exp[β (ln ρ − β₀)])^β
    """

    parameters: Sequence[Parameter] = (
        _ALPHA,
        Parameter("gamma_t", centre=-1.5, width=1.5, low=-7.0, high=4.0),
        Parameter("gamma_s", centre=0.7, width=0.7, low=0.1, high=3.0),
        Parameter("beta", centre=0.3, width=0.7, low=0.0, high=2.5),
        Parameter("beta_0", centre=3.0, width=2.0, low=-3.0, high=9.0),
    )

    def terms(self, log_rho: Array, theta: Array) -> Array:
        return compiled_law("sigmoid_double_power_law", theta, log_rho)

    def log_bias(self, log_rho: Array, theta: Array) -> Array:
        return np.asarray(self.terms(log_rho, theta)[0])

    def slopes(self, log_rho: Array, theta: Array) -> Sequence[Array]:
        return list(self.terms(log_rho, theta)[1:])


BIAS_LAWS: dict[str, BiasLaw] = {
    "sigmoid-double-power-law": SigmoidDoublePowerLaw(),
    "power-law": PowerLaw(),
    "broken-power-law": BrokenPowerLaw(),
    "linear": LinearBias(),
}
