"""Shells of wavenumber, and the power in them.

A "table" has one entry for each integer k² = kx² + ky² + kz², in units of the fundamental, as in
`fourier.Isotropic`.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array, Field
from manticore.forward import ForwardModel
from manticore.fourier import Modes, mode_counts, wavenumbers

MIN_MODES = 100


class ShellBins:
    """Sorts the modes of an n³ grid into shells, with edges[i] ≤ |k| < edges[i + 1] in shell i.

    edges: rising, in units of the fundamental. Modes beyond the outer two are in no shell.
    with_mean: whether k = 0 counts among the `modes`, if a shell holds it.
    """

    def __init__(self, n: int, edges: ArrayLike, with_mean: bool = True) -> None:
        self._n, self._count, self._with_mean = n, np.size(edges) - 1, with_mean
        self.of_entry = np.digitize(wavenumbers(n), np.asarray(edges)) - 1
        """The shell of each entry of a table: −1 below the first edge, and the number of shells
        from the last edge on."""

    @cached_property
    def modes(self) -> Array:
        """The number N_i of real degrees of freedom in each shell, so k and −k both count."""
        return self.sum(self._mode_counts)

    def sum(self, table: Array) -> Array:
        """The sum of a table's entries in each shell, shape (shells,)."""
        return np.bincount(self.of_entry + 1, table, self._count + 2)[1:-1]

    def mean(self, table: Array) -> Array:
        """The mean over each shell's modes of a function of k², which is given as a table."""
        return np.asarray(self.sum(self._mode_counts * table) / self.modes)

    @cached_property
    def _mode_counts(self) -> Array:
        counts = mode_counts(self._n)
        counts[0] = self._with_mean
        return counts


class Shells(ShellBins):
    """The shells in which a run measures and constrains the power of its fields.

    They start one fundamental thick and centred on whole numbers of fundamentals. They are then
    merged outwards until each holds `fewest` modes, and is at least `width` times as thick as its
    inner radius. They cover every mode, out to the corners of the cube.

    with_mean: whether k = 0 counts as a mode.
    """

    def __init__(
        self,
        model: ForwardModel,
        fewest: int = MIN_MODES,
        width: float = 0.0,
        with_mean: bool = True,
    ) -> None:
        grid, self._isotropic = model.grid, model.isotropic
        k = wavenumbers(grid.n)
        thin = ShellBins(grid.n, np.arange(round(k[-1]) + 2) - 0.5, with_mean).modes
        starts, held, remaining = [0], 0, thin.sum()
        for radius, modes in enumerate(thin):
            if min(held, remaining) >= fewest and radius - starts[-1] >= width * starts[-1]:
                starts.append(radius)
                held = 0
            held, remaining = held + modes, remaining - modes
        super().__init__(grid.n, np.append(starts, np.inf) - 0.5, with_mean)
        self.k = self.mean(k) * grid.fundamental
        """The mean wavenumber of each shell's modes [h/Mpc]."""
        self.variance = 2 * (1 / self.modes - 1 / grid.size)
        """The variance of P_i/P̄ for white noise: equation 2 of McAlpine et al. (2025)."""

    def power(self, noise: Field | Modes, other: Modes | None = None) -> Array:
        """The mean of |fftn(noise)|²/n³ in each shell, which is 1 for unit white noise.

        With `other`, it is the cross power of the two fields.
        """
        return np.asarray(self.sum(self._isotropic.power(noise, other)) / self.modes)

    def scaled(self, noise: Field, factors: Array) -> Field:
        """The field with the modes of each shell multiplied by that shell's entry of `factors`."""
        return self._isotropic.filter(noise, factors[self.of_entry])
