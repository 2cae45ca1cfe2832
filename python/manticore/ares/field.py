"""The messenger method for a Gaussian field (Elsner & Wandelt 2013), over the compiled core."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from manticore.arrays import Array, Field
from manticore.devices import Device
from manticore.parallel import ALONE, Ranks

if TYPE_CHECKING:
    from manticore.compiled.generic import _Messenger

_LARGEST_SHARE = 0.8
"""Of τq. At 1, an over-relaxed messenger would only flip the field in the best-observed voxels."""


class MessengerField:
    """A field s on a device, whose log-likelihood is Σ (j s − q s²/2).

    `terms` are three matrices of voxels by catalogues, with the same entries. With `weights` of
    shape (catalogues, 3), the first gives q and the others add up to j. Tables are indexed by k².
    """

    def __init__(
        self,
        n: int,
        terms: Sequence[sparse.csr_array],
        dtype: np.dtype[Any],
        device: Device,
        slabs: Ranks = ALONE,
    ) -> None:
        self._shape, self._dtype, self._device = slabs.shape(n), dtype, device
        compiled, catalogues = device.compiled("Messenger", dtype), terms[0].shape[1]
        first_entry, catalogue, values = _in_batches(terms, n, compiled.LANES, dtype)
        arrays = (device.expose(device.upload(x)) for x in (first_entry, catalogue, values))
        self._core: _Messenger = compiled(slabs, n, *arrays, len(catalogue), catalogues)
        self._unit = 1.0  # s over what the core holds

        self._totals = slabs.sum(terms[0].sum(axis=0))
        self._overlaps = slabs.sum((terms[0].T @ terms[0]).toarray())

    def load(self, signal: Field) -> None:
        """Sets s."""
        self._core.load(self._device.expose(signal))
        self._unit = 1.0

    def signal(self) -> Field:
        """A copy of s."""
        signal = self._device.empty(self._shape, self._dtype)
        self._core.store(self._device.expose(signal))
        signal *= self._unit
        return signal

    def gradient(self, weights: Array) -> Field:
        """The log-likelihood's gradient by s, which is j − q s."""
        gradient = self._device.empty(self._shape, self._dtype)
        self._core.store_gradient(self._weights(weights), self._device.expose(gradient))
        gradient /= self._unit
        return gradient

    def draw_messenger(self, rng: np.random.Generator) -> None:
        """Draws the messenger afresh, given s."""
        self._core.draw_residuals(_key(rng))

    def sweep(
        self,
        weights: Array,
        precision_bound: float,
        variance: Array,
        rng: np.random.Generator,
        overrelaxed: bool,
    ) -> None:
        """Reflects the messenger about its mean, and then draws the field given it.

        Where nothing is observed, a plain draw moves a mode of variance S ≫ τ by √τ, at random. An
        over-relaxed one swings, and crosses its range in √(S/τ) sweeps and not S/τ. Modes with
        S < τ are still drawn afresh.
        """
        tau = (_LARGEST_SHARE if overrelaxed else 1) / precision_bound
        gain, keep = variance / (variance + tau), np.zeros_like(variance)
        if overrelaxed:
            friction = 4 * np.maximum(gain, 0.5) * np.minimum(1 - gain, 0.5)
            keep = (friction - 1) / (friction + 1)
        tau /= self._unit**2
        tables = np.array([keep, (1 - keep) * gain, np.sqrt((1 - keep**2) * gain * tau)])
        self._core.sweep(self._weights(weights), tau, self._on_device(tables), _key(rng))

    def amplify(self, factor: float) -> None:
        """Multiplies s by a number, at no cost."""
        self._unit *= factor

    def rescale(self, factors: Array) -> None:
        """Multiplies the modes of s by a factor for each k²."""
        self._core.rescale(self._on_device(factors))

    def power(self) -> Array:
        """Σ |s|² over the modes of each k², for a unitary transform."""
        return self._core.power() * self._unit**2

    def slopes(self, weights: Array) -> Array:
        """The log-likelihood's derivative by a factor on the modes of each k²."""
        return self._core.slopes(self._weights(weights))

    def projections(self) -> Array:
        """For each catalogue, the sum of its first term times s², and of the others times s."""
        return np.asarray(self._core.projections().reshape(-1, 3) * self._powers_of_unit)

    def mean_precision(self, weights: Array) -> tuple[float, float]:
        """⟨q⟩ over the box, and the share of it that is in effect observed: ⟨q⟩²/⟨q²⟩."""
        own, size = weights[:, 0], self._shape[-1] ** 3
        mean = (self._totals * own).sum() / size
        return mean, mean**2 * size / np.einsum("c,cd,d", own, self._overlaps, own)

    @property
    def _powers_of_unit(self) -> Array:
        return np.array([self._unit**2, self._unit, self._unit])

    def _weights(self, weights: Array) -> object:
        return self._on_device(weights * self._powers_of_unit)

    def _on_device(self, values: Array) -> object:
        return self._device.expose(self._device.upload(values.astype(self._dtype)))


def _key(rng: np.random.Generator) -> list[int]:
    return [int(word) for word in rng.integers(2**32, size=2)]


def _in_batches(
    terms: Sequence[sparse.csr_array], n: int, lanes: int, dtype: np.dtype[Any]
) -> tuple[Array, Array, Array]:
    """For batches of neighbours along z: each one's first entry; and each entry's catalogue, and
    its values with shape (3, lanes)."""
    voxels, columns = terms[0].tocoo().coords
    row, z = np.divmod(voxels.astype(np.int64), n)
    per_row, catalogues = -(-n // lanes), terms[0].shape[1]
    keys, entry = np.unique(
        (row * per_row + z // lanes) * catalogues + columns, return_inverse=True
    )
    values = np.zeros((len(keys), 3, lanes), dtype)
    for index, term in enumerate(terms):
        values[entry, index, z % lanes] = term.data
    sizes = np.bincount(keys // catalogues, minlength=terms[0].shape[0] // n * per_row)
    return np.append(0, np.cumsum(sizes)), (keys % catalogues).astype(np.int32), values
