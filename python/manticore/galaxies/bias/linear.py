"""Linear bias, bent so that the galaxy density stays positive."""

from collections.abc import Sequence
from dataclasses import dataclass

from manticore.arrays import Field, namespace
from manticore.terms.histogram import DENSITY_FLOOR
from manticore.terms.parameter import Parameter

_BEND, _MEAN_RHO = 0.1, 1 + DENSITY_FLOOR


@dataclass(frozen=True)
class LinearBias:
    """B = (x + √(x² + 0.1²))/2, where x = 1 + bδ."""

    parameters: Sequence[Parameter] = (Parameter("b", centre=2.0, width=3.0, low=0.0, high=12.0),)

    def log_bias(self, log_rho: Field, theta: Field) -> Field:
        """ln B = asinh(x/0.1), up to a constant."""
        return namespace(log_rho).asinh((1 + theta[0] * _contrast(log_rho)) / _BEND)

    def slopes(self, log_rho: Field, theta: Field) -> Sequence[Field]:
        """The derivatives of ln B by ln ρ and by b."""
        contrast = _contrast(log_rho)
        by_x = 1 / namespace(log_rho).sqrt((1 + theta[0] * contrast) ** 2 + _BEND**2)
        return by_x * theta[0] * (contrast + _MEAN_RHO), by_x * contrast


def _contrast(log_rho: Field) -> Field:
    return namespace(log_rho).exp(log_rho) - _MEAN_RHO
