"""Shells of wavenumber, and the power in them."""

import numpy as np

from manticore.arrays import Array, Field
from manticore.forward import ForwardModel
from manticore.fourier import Modes, mode_counts, wavenumbers

MIN_MODES = 100


class Shells:
    """Shells one fundamental thick, merged outwards until each holds `fewest` modes and is `width`
    thick in ln k. They cover every mode, out to the corners of the cube.

    with_mean: whether k = 0 counts as a mode.
    """

    def __init__(
        self,
        model: ForwardModel,
        fewest: int = MIN_MODES,
        width: float = 0.0,
        with_mean: bool = True,
    ) -> None:
        self._isotropic = model.isotropic
        k, self._counts = wavenumbers(model.grid.n), mode_counts(model.grid.n)
        self._counts[0] = with_mean
        thin = np.rint(k).astype(np.intp)
        merged, shell, start, held, remaining = [], 0, 0, 0, self._counts.sum()
        for radius, modes in enumerate(np.bincount(thin, self._counts)):
            if min(held, remaining) >= fewest and radius - start >= width * start:
                shell, start, held = shell + 1, radius, 0
            merged.append(shell)
            held, remaining = held + modes, remaining - modes
        self.of_entry = np.array(merged)[thin]
        """The shell of each entry in a table for `Isotropic`."""

        self.modes = self.sum(self._counts)
        """N_i: real degrees of freedom, so k and −k both count."""
        self.k = self.mean(k) * model.grid.fundamental
        """The mean wavenumber [h/Mpc]."""
        self.variance = 2 * (1 / self.modes - 1 / model.grid.size)
        """That of P_i/P̄ for white noise: equation 2 of McAlpine et al. (2025)."""

    def power(self, noise: Field | Modes, other: Modes | None = None) -> Array:
        """The mean power in each shell, which is 1 for unit white noise. With `other`, the cross
        power."""
        return np.asarray(self.sum(self._isotropic.power(noise, other)) / self.modes)

    def scaled(self, noise: Field, factors: Array) -> Field:
        return self._isotropic.filter(noise, factors[self.of_entry])

    def sum(self, table: Array) -> Array:
        return np.bincount(self.of_entry, table)

    def mean(self, table: Array) -> Array:
        """Over each shell's modes."""
        return np.asarray(self.sum(self._counts * table) / self.modes)
