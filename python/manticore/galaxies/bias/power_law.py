"""A power law of the density."""

from collections.abc import Sequence
from dataclasses import dataclass

from manticore.arrays import Field
from manticore.terms.parameter import Parameter

ALPHA = Parameter("alpha", centre=1.0, width=1.0, low=0.0, high=4.0)


@dataclass(frozen=True)
class PowerLaw:
    """B = ρ^α."""

    parameters: Sequence[Parameter] = (ALPHA,)

    def log_bias(self, log_rho: Field, theta: Field) -> Field:
        """ln B = α ln ρ."""
        return theta[0] * log_rho

    def slopes(self, log_rho: Field, theta: Field) -> Sequence[Field]:
        """The derivatives of ln B by ln ρ and by α."""
        return theta[0], log_rho
