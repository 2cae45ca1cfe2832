"""The prior for a flat noise spectrum: equations 2 to 6 of McAlpine et al. (2025)."""

from typing import Any

import numpy as np

from manticore.arrays import Array, Field
from manticore.errors import require
from manticore.forward import ForwardModel
from manticore.forward.solver import Pullback
from manticore.posterior.shells import Shells
from manticore.posterior.terms import Contribution, FieldState


class PowerPrior:
    """ln p = −(strength/2) Σ_i (P_i/P̄ − 1)²/σ_i², where `strength` is λ_ps."""

    def __init__(self, model: ForwardModel, strength: float = 100.0) -> None:
        require(
            0 < strength < np.inf, f"The power prior's strength must be positive, not {strength}."
        )
        self.strength, self._shells = strength, Shells(model)
        require(len(self._shells.modes) > 1, "The grid is too small for the power prior.")

    def __call__(self, state: FieldState) -> Contribution:
        shells = self._shells
        power, share = shells.power(state.noise), shells.modes / shells.modes.sum()
        mean = (share * power).sum()
        if mean == 0:
            return Contribution(0.0)
        ratio = power / mean
        by_ratio = -self.strength * (ratio - 1) / shells.variance
        by_power = (by_ratio - share * (by_ratio * ratio).sum()) / mean
        value = 0.5 * float((by_ratio * (ratio - 1)).sum())
        return Contribution(value, by_noise=shells.power_adjoint(state.noise, by_power))

    def loosening(self, typical_move: Field) -> Array:
        """How far `loosened` should relax each shell, for a sampler whose steps are like
        `typical_move`: just enough that the prior is no stiffer along them than a unit Gaussian."""
        stiffness = np.sqrt((1 + self.strength) * self._shells.power(typical_move))
        return np.asarray(1 - 1 / np.maximum(stiffness, 1))

    def loosened(self, position: Field, loosening: Array) -> tuple[Field, Pullback]:
        """Coordinates in which this prior is not stiff: the noise at `position`, and the pullback.

        Each shell is rescaled, so that its ln P moves that share of the way to a mean of ln P. The
        mean's weights are such that the map keeps volume.
        """
        shells, power = self._shells, self._shells.power(position)
        share = shells.modes * loosening / max((shells.modes * loosening).sum(), 1e-300)
        factors = np.exp(-loosening / 2 * (np.log(power) - (share * np.log(power)).sum()))
        noise = shells.scaled(position, factors)

        def pullback(gradient: Field) -> Field:
            by_excess = -loosening / 2 * shells.power(noise, gradient) * shells.modes
            by_power = (by_excess - share * by_excess.sum()) / power
            return shells.scaled(gradient, factors) + shells.power_adjoint(position, by_power)

        return noise, pullback

    def describe(self) -> dict[str, Any]:
        return {"power_strength": self.strength}
