"""The prior for a flat noise spectrum: equations 2 to 6 of McAlpine et al. (2025)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from manticore.arrays import Array, Field
from manticore.errors import require
from manticore.forward import ForwardModel
from manticore.forward.solver import Pullback
from manticore.fourier import Modes
from manticore.shells import Shells
from manticore.terms.term import Contribution, FieldState


class PowerPrior:
    """ln p = −(strength/2) Σ_i (P_i/P̄ − 1)²/σ_i², where `strength` is λ_ps.

    P_i is the noise's power in shell i, P̄ its mean over all modes, and σ_i² the variance of that
    ratio for white noise.
    """

    def __init__(self, model: ForwardModel, strength: float = 100.0) -> None:
        require(
            0 < strength < np.inf, f"The power prior's strength must be positive, not {strength}."
        )
        self.strength, self._shells, self._isotropic = strength, Shells(model), model.isotropic
        require(len(self._shells.modes) > 1, "The grid is too small for the power prior.")

    def __call__(self, state: FieldState) -> Contribution:
        """The log-prior, and its gradient by the noise."""
        shells, modes = self._shells, self._isotropic.modes(state.noise)
        value, by_power = self._of_power(shells.power(modes))
        table = (2 * by_power / shells.modes)[shells.of_entry]
        return Contribution(value, by_noise=self._isotropic.field(modes, table))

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
        isotropic = self._isotropic
        noise, _, pullback = self.loosened_modes(isotropic.modes(position), loosening, False)
        return noise, lambda gradient: isotropic.field(pullback(gradient))

    def loosened_modes(
        self, position: Modes, loosening: Array, with_prior: bool = True
    ) -> tuple[Field, float, Callable[[Field], Modes]]:
        """`loosened`, with this prior's value at the noise, which then needs no transform.

        The pullback adds the prior's own gradient.
        """
        shells, isotropic, power = self._shells, self._isotropic, self._shells.power(position)
        share = shells.modes * loosening / max((shells.modes * loosening).sum(), 1e-300)
        factors = np.exp(-loosening / 2 * (np.log(power) - (share * np.log(power)).sum()))
        value, by_new_power = self._of_power(factors**2 * power) if with_prior else (0.0, 0 * power)

        def pullback(by_noise: Field) -> Modes:
            gradient, by_power = isotropic.modes(by_noise), factors**2 * by_new_power
            by_log_factors = factors * shells.power(position, gradient) * shells.modes
            by_excess = -loosening / 2 * (by_log_factors + 2 * power * by_power)
            by_power += (by_excess - share * by_excess.sum()) / power
            tables = np.array([factors, 2 * by_power / shells.modes]).take(shells.of_entry, axis=1)
            isotropic.combine(gradient, position, tables)
            return gradient

        return isotropic.field(position, factors[shells.of_entry]), value, pullback

    def _of_power(self, power: Array) -> tuple[float, Array]:
        """ln p, and its gradient by the power in each shell."""
        share = self._shells.modes / self._shells.modes.sum()
        mean = (share * power).sum()
        if mean == 0:
            return 0.0, np.zeros_like(power)
        ratio = power / mean
        by_ratio = -self.strength * (ratio - 1) / self._shells.variance
        by_power = (by_ratio - share * (by_ratio * ratio).sum()) / mean
        return 0.5 * float((by_ratio * (ratio - 1)).sum()), by_power

    def describe(self) -> dict[str, Any]:
        """The settings that a resumed run must share."""
        return {"power_strength": self.strength}
