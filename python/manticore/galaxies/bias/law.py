"""The interface of a bias law."""

from collections.abc import Sequence
from typing import Protocol

from manticore.arrays import Array
from manticore.terms.parameter import Parameter


class BiasLaw(Protocol):
    """The galaxy density B, up to a factor, as a function of the matter density ρ = 1 + δ.

    `theta` holds one array for each of `parameters`, and each broadcasts against `log_rho`. The
    arrays may be float32 or float64.
    """

    @property
    def parameters(self) -> Sequence[Parameter]:
        """The law's parameters with their priors. Each sub-catalogue has its own values."""

    def log_bias(self, log_rho: Array, theta: Array) -> Array:
        """ln B."""

    def slopes(self, log_rho: Array, theta: Array) -> Sequence[Array]:
        """The derivatives of ln B: by ln ρ, and then by each parameter."""
