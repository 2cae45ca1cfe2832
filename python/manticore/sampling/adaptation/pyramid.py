"""A preconditioner for fields that depends on both position and scale, and its learning.

It is C = D B. The symmetric B = Σ_b h_b ∗ (s_b · (h_b ∗ ·)) scales each octave band h_b by a map
s_b. The symmetric D shrinks the stiffest combinations of the largest modes, which reach across the
box and so fit no map.

Both come from the gradients that a warm-up meets, whose covariance is the mean Hessian. They assume
that no direction is wider than a unit Gaussian. A part that would do little is left out, to save
its transforms.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from scipy.ndimage import gaussian_filter

from manticore.arrays import Array, Field
from manticore.devices import beside, on_host
from manticore.fourier import Band, Isotropic, Modes, mode_counts, wavenumbers
from manticore.parallel import ALONE, Ranks
from manticore.sampling.algebra import principal_axes
from manticore.sampling.states import IN_SLABS

_SMOOTHING, _SMOOTHING_REACH = 1.2, 5  # cells of a band's own grid
_LARGEST_MODE = 5  # in fundamentals, along each axis, that D reaches
_LEVEL = 0.35  # of the last band's curvature, so that each fit leaves B less to do
_MILD_PEAK, _MILD_SQUARE = 4.0, 1.5  # of a curvature that shortens steps by under a tenth
_MOST_SAMPLES, _THINNING = 1024, 2


@cache
def octave_bands(n: int) -> list[Band]:
    """Smooth bands whose squares sum to one, each on the coarsest grid that holds it."""
    k, bands = np.maximum(wavenumbers(n), 1e-9), []
    peak, size, remaining = n / 2, n, np.ones_like(k)
    while True:
        rise = np.clip(np.log2(2 * k / peak), 0, 1)
        below = np.sin(np.pi / 2 * (1 - rise)) ** 2 if peak >= 2 else np.zeros_like(k)
        bands.append(Band(size, np.sqrt(remaining - below)[: len(wavenumbers(size))]))
        if peak < 2:
            return bands
        peak, size, remaining = peak / 2, min(2 * int(np.ceil(peak)), n), below


def _largest_modes(n: int) -> Band:
    return Band.whole(2 * min(n // 5, _LARGEST_MODE) + 1)


def _no_rows() -> Array:
    return np.zeros(0)


@dataclass(frozen=True)
class PyramidFit:
    """The fitted values. By default there are none, and C is the identity.

    scales: the map s_b of each band that has one, by the band's number.
    axes, shrinkage: D's directions among the largest modes, and the share that it takes off each.
    """

    scales: dict[str, Field] = field(default_factory=dict, metadata=IN_SLABS)
    axes: Array = field(default_factory=_no_rows)
    shrinkage: Array = field(default_factory=_no_rows)


@dataclass(frozen=True)
class GradientRecord:
    """What `fit` needs of `count` gradients.

    power: the sum of their squares in each band, by the band's number.
    samples, new_samples: their largest modes, from before the last fit and since it.
    """

    count: float = 0.0
    power: dict[str, Field] = field(default_factory=dict, metadata=IN_SLABS)
    samples: Array = field(default_factory=_no_rows)
    new_samples: Array = field(default_factory=_no_rows)


class Pyramid:
    """The preconditioner C, with the values that were `fitted`.

    If it is `recording`, it keeps what `fit` needs of each gradient that `adjoint` is given.
    """

    def __init__(self, isotropic: Isotropic, fitted: PyramidFit, recording: bool = False) -> None:
        self._isotropic, self._device, self._recording = isotropic, isotropic.device, recording
        self._bands, self._largest = octave_bands(isotropic.n), _largest_modes(isotropic.n)
        self._excess: dict[int, Field] = {
            int(b): self._device.upload(scale) - 1 for b, scale in fitted.scales.items()
        }
        self._axes, self._shrinkage = fitted.axes, fitted.shrinkage
        self._power: list[Field] = [0.0] * len(self._bands)
        self._samples: list[Array] = []

    def hold(self, n: int) -> None:
        """Stops the bands that fit on a grid of n³ from moving."""
        self._excess |= {b: -1.0 for b, band in enumerate(self._bands) if band.n <= n}

    def apply(self, move: Field) -> Field:
        """C: from a move in the isotropic coordinates to one of the field."""
        if self._is_identity:
            return move
        return self._isotropic.field(self.apply_to(self._isotropic.modes(move)))

    def adjoint(self, gradient: Field) -> Field:
        """Cᵀ: from a gradient by the field to one by the isotropic coordinates."""
        if self._is_identity and not self._recording:
            return gradient
        modes = self.adjoint_to(self._isotropic.modes(gradient))
        return gradient if self._is_identity else self._isotropic.field(modes)

    def apply_to(self, move: Modes) -> Modes:
        """`apply` in Fourier space, in place."""
        self._scale(move)
        self._shrink(move)
        return move

    def adjoint_to(self, gradient: Modes) -> Modes:
        """`adjoint` in Fourier space, in place."""
        if not self._recording:
            self._shrink(gradient)
            self._scale(gradient)
            return gradient
        self._samples.append(self._coarse(gradient))
        self._shrink(gradient, self._samples[-1])
        parts = self._isotropic.split(gradient, self._bands)
        self._power = [sum + part * part for sum, part in zip(self._power, parts, strict=True)]
        self._scale(gradient, parts)
        return gradient

    def recorded(self, earlier: GradientRecord) -> GradientRecord:
        """The `earlier` record, with this one's gradients added."""
        power = earlier.power
        return replace(
            earlier,
            count=earlier.count + len(self._samples),
            power={
                str(b): beside(total, power[str(b)]) + total if power else total
                for b, total in enumerate(self._power)
            },
            new_samples=np.array([*earlier.new_samples, *self._samples]),
        )

    @property
    def _is_identity(self) -> bool:
        return not (self._excess or len(self._axes))

    def _scale(self, modes: Modes, in_every_band: list[Field] | None = None) -> None:
        """B, as the identity plus what each map adds to it."""
        scaled = sorted(self._excess)
        bands = [self._bands[b] for b in scaled]
        parts = (
            [in_every_band[b] for b in scaled]
            if in_every_band
            else self._isotropic.split(modes, bands)
        )
        for b, part in zip(scaled, parts, strict=True):
            part *= self._excess[b]
        self._isotropic.merge_into(modes, parts, bands)

    def _coarse(self, modes: Modes) -> Array:
        return self._isotropic.coarse(modes, self._largest).ravel()

    def _shrink(self, modes: Modes, coarse: Array | None = None) -> None:
        """D."""
        if not len(self._axes):
            return
        coarse = self._coarse(modes) if coarse is None else coarse
        along = np.einsum("am,m->a", self._axes, coarse) * self._shrinkage
        change = np.einsum("am,a->m", self._axes, -along).reshape((self._largest.n,) * 3)
        self._isotropic.merge_into(modes, [self._isotropic.own_part(change)], [self._largest])


def fit(
    record: GradientRecord, fading: float, slabs: Ranks = ALONE
) -> tuple[PyramidFit, GradientRecord]:
    """The fitted values, and the record to go on with, whose maps are weighted by `fading`."""
    power, scales = [record.power[str(b)] for b in range(len(record.power))], {}
    smoothed = partial(gaussian_filter, sigma=_SMOOTHING, mode="wrap", radius=_SMOOTHING_REACH)
    for b, (band, total) in enumerate(zip(octave_bands(power[0].shape[-1]), power, strict=True)):
        white = float(np.average(band.table**2, weights=mode_counts(band.n)) * record.count)
        curvature = np.maximum(
            slabs.periodic(smoothed, on_host(total) / white, _SMOOTHING_REACH), 1
        )
        mean, square = slabs.sum([curvature.sum(), np.square(curvature).sum()]) / band.n**3
        if slabs.any((curvature > _MILD_PEAK).any()) or square > _MILD_SQUARE:
            scales[str(b)] = beside(total, curvature**-0.5)

    # Samples are centred, or D would take a steady pull for stiffness, and then never yield to it.
    new = (record.new_samples - record.new_samples.mean(axis=0))[::_THINNING]
    samples = np.array([*record.samples, *new][-_MOST_SAMPLES:])
    fitted = PyramidFit(scales, *_stiff_axes(samples, level=max(_LEVEL * float(mean), 1)))
    faded = {name: fading * total for name, total in record.power.items()}
    return fitted, GradientRecord(fading * record.count, faded, samples[len(samples) // 20 :])


def _stiff_axes(samples: Array, level: float) -> tuple[Array, Array]:
    """D brings the axes that are stiffer than `level` down to it.

    The older samples give the axes and the newer ones their stiffness, because the samples that
    chose an axis overrate it.
    """
    older, newer = np.split(samples, [2 * len(samples) // 3])
    axes = principal_axes(older)[: min(len(older) // 2, samples.shape[1] // 5)]
    variances = np.square(np.einsum("am,sm->as", axes, newer)).mean(axis=1)
    stiff = (variances > level) & (variances.max(initial=0) > _MILD_PEAK)
    return axes[stiff], 1 - np.sqrt(level / variances[stiff])
