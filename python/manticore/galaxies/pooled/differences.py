"""Derivatives of a field from its neighbouring voxels, on any device and on slabs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from manticore.arrays import Field, namespace
from manticore.forward import ForwardModel


class Derivatives(NamedTuple):
    """Those of one field, per voxel: its `slopes` along the three axes, its `laplacian`, and its
    second derivative along the line of sight."""

    slopes: list[Field]
    laplacian: Field
    radial: Field


class Differences:
    """Central differences in a model's periodic box.

    outward: the three components of each voxel's unit vector from the observer.
    distance: that of each voxel [Mpc/h], and at least half a voxel.
    """

    def __init__(self, model: ForwardModel) -> None:
        grid, (x, y, z) = model.grid, model.grid.axes
        distance = np.maximum(grid.radii(model.planes), grid.spacing / 2)
        fields = [distance, *(a / distance for a in np.ix_(x[model.planes], y, z))]
        self.distance, *self.outward = (model.device.upload(f.astype(model.dtype)) for f in fields)
        self._slabs = model.slabs

    def __call__(self, field: Field) -> Derivatives:
        """The derivatives of `field`."""
        e, seconds = self.outward, [self._second(field, a) for a in range(3)]
        slopes = [self._slope(field, a) for a in range(3)]
        radial = sum(e[a] * e[a] * seconds[a] for a in range(3))
        for a in (1, 2):
            radial += 2 * e[a] * sum(e[b] * self._slope(slopes[a], b) for b in range(a))
        return Derivatives(slopes, seconds[0] + seconds[1] + seconds[2], radial)

    def adjoint(self, cotangents: Derivatives) -> Field:
        """The gradient by the field, given that by each of its derivatives."""
        e, (by_slopes, by_laplacian, by_radial) = self.outward, cotangents
        along = [x * by_radial for x in e]
        total = sum(self._second(by_laplacian + e[a] * along[a], a) for a in range(3))
        for a, by_slope in enumerate(by_slopes):
            mixed = sum(self._slope(2 * e[a] * along[b], b) for b in range(a))
            total -= self._slope(by_slope - mixed, a)
        return total

    def _second(self, field: Field, axis: int) -> Field:
        return self._neighbours(field, axis, 1) - 2 * field

    def _slope(self, field: Field, axis: int) -> Field:
        return 0.5 * self._neighbours(field, axis, -1)

    def _neighbours(self, field: Field, axis: int, sign: int) -> Field:
        """The value ahead, plus or minus the value behind."""

        def combined(values: Field) -> Field:
            ahead, behind = (namespace(values).roll(values, step, axis=axis) for step in (-1, 1))
            return ahead + behind if sign > 0 else ahead - behind

        return combined(field) if axis else self._slabs.periodic(combined, field, 1)
