"""The prior for a flat noise spectrum: equations 2 to 6 of McAlpine et al. (2025)."""

from typing import Any

import numpy as np

from manticore.arrays import Array, Field
from manticore.errors import require
from manticore.forward import ForwardModel
from manticore.forward.solver import Pullback
from manticore.fourier import mode_counts, wavenumbers
from manticore.posterior.terms import Contribution, FieldState

MIN_MODES = 100


class Shells:
    """Shells one fundamental thick, merged outwards until each holds `MIN_MODES` modes.

    They cover every mode, from k = 0 to the corners of the cube.
    """

    def __init__(self, model: ForwardModel) -> None:
        self._isotropic = model.isotropic
        k, counts = wavenumbers(model.grid.n), mode_counts(model.grid.n)
        thin = np.rint(k).astype(np.intp)
        merged, shell, held, remaining = [], 0, 0, model.grid.size
        for modes in np.bincount(thin, counts):
            if held >= MIN_MODES and remaining >= MIN_MODES:
                shell, held = shell + 1, 0
            merged.append(shell)
            held, remaining = held + modes, remaining - modes
        self._shell_of_entry = np.array(merged)[thin]

        self.modes = self._sum(counts)
        """N_i: real degrees of freedom, so k and −k both count."""
        self.k = self._sum(counts * k) / self.modes * model.grid.fundamental
        """The mean wavenumber [h/Mpc]."""
        self.variance = 2 * (1 / self.modes - 1 / model.grid.size)
        """Equation 2: the variance of P_i/P̄ for white noise."""

    def power(self, noise: Field, other: Field | None = None) -> Array:
        """Equation 4: the mean power in each shell, which is 1 for unit white noise. With `other`,
        the cross power."""
        return np.asarray(self._sum(self._isotropic.power(noise, other)) / self.modes)

    def power_adjoint(self, noise: Field, cotangent: Array) -> Field:
        return self.scaled(noise, 2 * cotangent / self.modes)

    def scaled(self, noise: Field, factors: Array) -> Field:
        return self._isotropic.filter(noise, factors[self._shell_of_entry])

    def _sum(self, table: Array) -> Array:
        return np.bincount(self._shell_of_entry, table)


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
