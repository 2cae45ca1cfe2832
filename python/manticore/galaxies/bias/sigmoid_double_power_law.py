"""The bias law of Manticore-Local: equations 13 to 16 of McAlpine et al. (2025).

Its formula and derivatives are in `cpp/posterior/sigmoid_double_power_law.hpp`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array
from manticore.galaxies.bias.power_law import ALPHA
from manticore.galaxies.compiled_laws import compiled_law
from manticore.terms.parameter import Parameter


@dataclass(frozen=True)
class SigmoidDoublePowerLaw:
    """B = ρ^α / (1 + exp[(γ_t − ln ρ)/γ_s]) / (1 + exp[β (ln ρ − β₀)])^β."""

    parameters: Sequence[Parameter] = (
        ALPHA,
        Parameter("gamma_t", centre=-1.5, width=1.5, low=-7.0, high=4.0),
        Parameter("gamma_s", centre=0.7, width=0.7, low=0.1, high=3.0),
        Parameter("beta", centre=0.3, width=0.7, low=0.0, high=2.5),
        Parameter("beta_0", centre=3.0, width=2.0, low=-3.0, high=9.0),
    )

    def terms(self, log_rho: Array, theta: Array) -> Array:
        """`log_bias` and then `slopes`, along the first axis, from one pass."""
        return compiled_law("sigmoid_double_power_law", theta, log_rho)

    def log_bias(self, log_rho: Array, theta: Array) -> Array:
        """ln B."""
        return np.asarray(self.terms(log_rho, theta)[0])

    def slopes(self, log_rho: Array, theta: Array) -> Sequence[Array]:
        """The derivatives of ln B by ln ρ, α, γ_t, γ_s, β and β₀."""
        return list(self.terms(log_rho, theta)[1:])
