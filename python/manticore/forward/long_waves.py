"""Linear theory for the longest waves, those of a periodic box and those that it lacks.

A set of long waves is given by its potential φ: the amplitudes of Hartley waves, whose phases count
from the box's centre. At a = 1, the displacement is ∇φ and the density contrast is −∇²φ.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from manticore.arrays import Array, Field
from manticore.cosmology import Cosmology
from manticore.devices import Device
from manticore.grid import Grid
from manticore.separable import along_axes, waves

WIDENING = 4
"""The side of the wide box, over that of the periodic one."""
SOFTENING = 10.0
"""Within so many Mpc/h of the observer, long waves lose their shift to redshift space."""

_TAPER = 3  # fundamentals of the periodic box, at which the wide box's waves have faded out
_K = np.geomspace(1e-5, 1, 4000)
_PAIRS = list(combinations_with_replacement(range(3), 2))


class Waves(NamedTuple):
    """A `potential`, and the wavenumbers `k` [h/Mpc] along each of its axes."""

    k: Array
    potential: Array


class WideBox:
    """A box that is `WIDENING` times as wide as `grid`, and has the same white noise inside it.

    The periodic box's noise enters as `inner`: the amplitudes of `LongestModes` up to `reach`.
    The noise outside it enters as `outer`: unit normals of `outer_shape`. Each place thus has its
    noise once, and no mode is counted twice.

    k: the wavenumbers [h/Mpc] along each axis of a potential.
    """

    def __init__(self, grid: Grid, cosmology: Cosmology, reach: int) -> None:
        inner, last = np.arange(-reach, reach + 1), WIDENING * min(reach, _TAPER)
        numbers = np.union1d(np.arange(-last, last + 1), WIDENING * inner)
        self.k = numbers * grid.fundamental / WIDENING
        self._repeated = (numbers[:, None] == WIDENING * inner) * WIDENING**0.5

        # The integral of two Hartley waves over a centred interval has no term in k₁ + k₂.
        is_wide = abs(numbers) < last
        overlap = np.sinc(numbers[:, None] / WIDENING - inner) / WIDENING**0.5
        self._inside = overlap * is_wide[:, None]
        share, axes = np.linalg.eigh(overlap[is_wide] @ overlap[is_wide].T)
        self._outer_axes = np.eye(len(numbers))[:, is_wide] @ axes
        self._outer_share = np.sqrt(np.maximum(1 - np.einsum("i,j,k", share, share, share), 0))
        self.outer_shape = self._outer_share.shape

        def taper(k: Array) -> Array:
            past = np.clip(1.5 * k / (last * grid.fundamental / WIDENING) - 0.5, 0, 1)
            return np.asarray(np.sin(np.pi / 2 * (1 - past)) ** 2)

        k = np.sqrt(sum(np.ix_(*[self.k**2] * 3)))
        is_longest, k = np.isclose(k, abs(self.k[numbers == 1])), np.where(k > 0, k, np.inf)
        variances = cosmology.linear_power(np.minimum(k, 1e3)) / k**2 / (WIDENING * grid.box) ** 3
        self._to_potential = np.sqrt(variances) / k
        # The six longest waves stand in for all the flow that the wide box lacks in its turn.
        whole = np.trapezoid(cosmology.linear_power(_K) * taper(_K), _K) / (2 * np.pi**2)
        lacking = whole - (variances * taper(k)).sum()
        self._to_wide = np.sqrt(variances + is_longest * lacking / 6) / k * taper(k)

    def periodic(self, inner: Array) -> Array:
        """The potential that those modes have in the periodic box."""
        return np.asarray(self._to_potential * along_axes([self._repeated] * 3, inner))

    def periodic_adjoint(self, by_potential: Array) -> Array:
        """The gradient by `inner`, given that by the result of `periodic`."""
        return np.asarray(along_axes([self._repeated.T] * 3, self._to_potential * by_potential))

    def wide(self, inner: Array, outer: Array) -> Array:
        """The potential of the longest waves in the wide box. It holds beyond the faces too."""
        outside = along_axes([self._outer_axes] * 3, self._outer_share * outer)
        return np.asarray(self._to_wide * (along_axes([self._inside] * 3, inner) + outside))

    def correction(self, inner: Array, outer: Array) -> Array:
        """What the periodic box lacks: the potential of the true surroundings, less that of the
        box's own images."""
        images = self._to_wide * along_axes([self._repeated] * 3, inner)
        return np.asarray(self.wide(inner, outer) - images)

    def correction_adjoint(self, by_potential: Array) -> tuple[Array, Array]:
        """The gradients by `inner` and `outer`, given that by the result of `correction`."""
        inside, images, outside = (
            along_axes([matrix.T] * 3, self._to_wide * by_potential)
            for matrix in (self._inside, self._repeated, self._outer_axes)
        )
        return inside - images, self._outer_share * outside


@dataclass(frozen=True)
class Flow:
    """The linear fields of some long waves at a = 1, or their cotangents.

    displacement: its three components [Mpc/h].
    crowding: minus the divergence of its part along the line of sight. Times the growth rate, it is
        what redshift space adds to the `density` contrast.
    """

    density: Field
    displacement: list[Field]
    crowding: Field


class FlowOnNodes:
    """The `Flow` of potentials with wavenumbers `k`, on the product of three `axes`. Those are in
    Mpc/h from the box's `centre`."""

    def __init__(
        self, k: Array, axes: list[Array], centre: Array, device: Device, dtype: DTypeLike
    ) -> None:
        def upload(values: Array) -> Field:
            return device.upload(values.astype(dtype))

        self._upload, self._to_host = upload, device.to_host
        self._waves = [[upload(waves(axis, k, order)) for order in range(3)] for axis in axes]
        places = np.ix_(*(axis + offset for axis, offset in zip(axes, centre, strict=True)))
        self.positions = list(map(upload, places))
        """From the observer [Mpc/h], as three arrays that broadcast to the nodes."""
        inverse = np.asarray(1 / (sum(x**2 for x in places) + SOFTENING**2))
        self._inverse, self._spread = map(
            upload, (inverse, inverse * (2 + 2 * SOFTENING**2 * inverse))
        )

    def __call__(self, potential: Array) -> Flow:
        """The fields of that potential."""
        phi, x = self._upload(potential), self.positions
        displacement = self.displacement(potential)
        second = {pair: along_axes(self._derivative(*pair), phi) for pair in _PAIRS}
        stretch = sum((1 + (a != b)) * x[a] * x[b] * second[a, b] for a, b in _PAIRS)
        outflow = sum(x[a] * displacement[a] for a in range(3))
        crowding = -self._inverse * stretch - self._spread * outflow
        return Flow(-sum(second[a, a] for a in range(3)), displacement, crowding)

    def displacement(self, potential: Array) -> list[Field]:
        """That field alone."""
        return [along_axes(self._derivative(a), self._upload(potential)) for a in range(3)]

    def adjoint(self, by: Flow) -> Array:
        """The gradient by the potential, from these nodes alone."""
        x = self.positions
        by_stretch, by_outflow = -self._inverse * by.crowding, -self._spread * by.crowding
        parts: dict[tuple[int, ...], Field] = {
            (a, b): x[a] * x[a] * by_stretch - by.density
            if a == b
            else 2 * x[a] * x[b] * by_stretch
            for a, b in _PAIRS
        }
        parts |= {(a,): by.displacement[a] + x[a] * by_outflow for a in range(3)}
        total = sum(
            along_axes([matrix.T for matrix in self._derivative(*axes)], part)
            for axes, part in parts.items()
        )
        return self._to_host(total).astype(float)

    def _derivative(self, *axes: int) -> list[Field]:
        return [of_axis[axes.count(a)] for a, of_axis in enumerate(self._waves)]


def along_sightlines(vectors: list[Field], positions: list[Field]) -> list[Field]:
    """The part of each vector that lies along its line of sight, softened as in `Flow`."""
    outflow = sum(v * x for v, x in zip(vectors, positions, strict=True))
    stretch = outflow / (sum(x * x for x in positions) + SOFTENING**2)
    return [stretch * x for x in positions]
