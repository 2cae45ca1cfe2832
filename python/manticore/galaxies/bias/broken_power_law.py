"""A power law that is cut off in voids (Neyrinck et al. 2014)."""

from collections.abc import Sequence
from dataclasses import dataclass

from manticore.arrays import Field, namespace
from manticore.galaxies.bias.power_law import ALPHA
from manticore.terms.parameter import Parameter


@dataclass(frozen=True)
class BrokenPowerLaw:
    """B = ρ^α exp(−(ρ/ρ_g)^−ε)."""

    parameters: Sequence[Parameter] = (
        ALPHA,
        Parameter("epsilon", centre=1.0, width=1.0, low=0.0, high=3.0),
        Parameter("log_rho_g", centre=-2.0, width=1.5, low=-7.0, high=2.0),
    )

    def log_bias(self, log_rho: Field, theta: Field) -> Field:
        """ln B = α ln ρ − (ρ_g/ρ)^ε."""
        alpha, epsilon, log_rho_g = theta
        return alpha * log_rho - namespace(log_rho).exp(epsilon * (log_rho_g - log_rho))

    def slopes(self, log_rho: Field, theta: Field) -> Sequence[Field]:
        """The derivatives of ln B by ln ρ, α, ε and ln ρ_g."""
        alpha, epsilon, log_rho_g = theta
        depth = log_rho_g - log_rho
        cut = namespace(log_rho).exp(epsilon * depth)
        return alpha + epsilon * cut, log_rho, -depth * cut, -epsilon * cut
