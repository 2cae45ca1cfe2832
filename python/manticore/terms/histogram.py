"""Sums over voxels of response·f(ρ), for any smooth f, from one histogram in ln ρ."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.ndimage import convolve1d

from manticore.arrays import Array, Field, namespace
from manticore.forward import ForwardModel

if TYPE_CHECKING:
    from manticore.compiled.generic import _Histogram

DENSITY_FLOOR = 0.01
"""Added to ρ wherever a bias law or likelihood sees it, because a painted voxel can be empty."""

_SPACING, _COARSENING = 0.04, 5
# Undoes the cubic spline's smoothing to sixth order: 1 − δ²/6 + 7δ⁴/240 in central differences.
_SHARPEN = np.array([7, -68, 362, -68, 7]) / 240


def log_density(contrast: Field, dtype: Any = np.float64) -> Field:
    """ln(ρ + floor). A negative density, as in linear theory, counts as zero."""
    xp = namespace(contrast)
    return xp.log(xp.maximum(1 + xp.astype(contrast, dtype), 0.0) + DENSITY_FLOOR)


def log_density_slope(contrast: Field) -> Field:
    """The derivative of `log_density` by the contrast."""
    slope = 1 / (abs(1 + contrast) + DENSITY_FLOOR)
    slope[contrast < -1] = 0
    return slope


@dataclass(frozen=True)
class Histogram:
    """Σ_voxels response·f(ln ρ) = Σ_nodes weights·f(`log_rho`).

    `weights` has a row for each sub-catalogue, and then one for the whole box with response 1.
    """

    log_rho: Array
    weights: Array

    @cached_property
    def box_shares(self) -> Array:
        """The whole box's weights, scaled to sum to 1, so that they give means over the box."""
        return np.asarray(self.weights[-1] / self.weights[-1].sum())

    def coarsened(self, dtype: DTypeLike) -> Histogram:
        """The histogram on a fifth as many nodes, between which f is interpolated by quintics."""
        cell, place = np.divmod(np.arange(len(self.log_rho)), _COARSENING)
        stencil, fraction = np.arange(-2, 4), place / _COARSENING
        lagrange = [
            np.prod([(fraction - other) / (node - other) for other in stencil if other != node], 0)
            for node in stencil
        ]
        weights = np.zeros((len(self.weights), cell[-1] + len(stencil)))
        for first, shares in enumerate(lagrange):
            sums = np.add.reduceat(self.weights * shares, np.flatnonzero(place == 0), axis=1)
            weights[:, first : first + cell[-1] + 1] += sums
        log_rho = self.log_rho[0] + _SPACING * _COARSENING * (np.arange(weights.shape[1]) - 2)
        return Histogram(log_rho.astype(dtype), weights.astype(dtype))


class Histogrammer:
    """Makes the `Histogram` of a density on the model's device, by cubic splines in ln ρ.

    `response` has a row for each of the model's voxels, and a column for each sub-catalogue.
    """

    def __init__(self, response: sparse.csr_array, model: ForwardModel) -> None:
        device, self._dtype = model.device, model.dtype
        self._device, margin = device, device.core.HISTOGRAM_MARGIN
        voxels, count = response.shape
        # No voxel can hold more than all of the mass.
        origin = margin + int(np.ceil(-np.log(DENSITY_FLOOR) / _SPACING))
        nodes = np.arange(origin + int(np.log(max(model.grid.size, 1000)) / _SPACING) + margin + 2)
        self._log_rho = (nodes - origin) * _SPACING

        def on_device(values: Array, dtype: DTypeLike) -> object:
            return device.expose(device.upload(values.astype(dtype, copy=False)))

        self._core: _Histogram = device.compiled("Histogram", model.dtype)(
            model.slabs,
            row_start=on_device(response.indptr, np.int64),
            window=on_device(response.indices, np.int32),
            response=on_device(response.data, np.float32),
            voxels=voxels,
            entries=response.nnz,
            count=count,
            floor=DENSITY_FLOOR,
            spacing=_SPACING,
            origin=origin,
            nodes=len(nodes),
        )

    def __call__(self, contrast: Field) -> Histogram:
        """The histogram of the whole box, given this rank's slab of the contrast."""
        smoothed = self._core.forward(self._device.expose(contrast))
        used = np.flatnonzero(smoothed[-1])[-1] + len(_SHARPEN)
        return Histogram(self._log_rho[:used], _sharpened(smoothed[:, :used]))

    def adjoint(self, contrast: Field, cotangent: Array) -> Field:
        """From the cotangent of `Histogram.weights` to that of the contrast."""
        device, table = self._device, np.zeros((len(cotangent), len(self._log_rho)))
        table[:, : cotangent.shape[1]] = _sharpened(cotangent)
        gradient = device.empty(contrast.shape, self._dtype)
        self._core.adjoint(*map(device.expose, (contrast, device.upload(table), gradient)))
        return gradient


def _sharpened(table: Array) -> Array:
    return np.asarray(convolve1d(table, _SHARPEN, axis=1, mode="constant"))
