"""Many cheap sweeps of a Gaussian field's largest scales and their power, given all the rest.

Below a quarter of a coarse grid's sampling frequency, that grid holds the likelihood exactly.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from manticore.ares.band_powers import BandPowers
from manticore.ares.field import MessengerField
from manticore.arrays import Array
from manticore.devices import get_device
from manticore.fourier import Band, Isotropic, wavenumbers

COARSE_GRID = 32


class LargeScales:
    """`precisions` is the first of a `MessengerField`'s terms. The sweeps are on the CPU."""

    def __init__(
        self, isotropic: Isotropic, precisions: sparse.csr_array, bands: BandPowers
    ) -> None:
        self._isotropic, self._grid = isotropic, Band.whole(min(isotropic.n, COARSE_GRID))
        n, entries = self._grid.n, len(self._grid.table)
        self._count = int(bands.of_entry[:entries][wavenumbers(n) >= n / 4][0])
        of_entry = np.minimum(bands.of_entry[:entries], self._count)
        self._moved = Band(n, (of_entry < self._count).astype(float))
        self._bands = replace(
            bands,
            of_entry=of_entry,
            modes=bands.modes[: self._count + 1],
            fiducial=bands.fiducial[:entries],
        )

        columns, shape = (
            precisions.astype(isotropic.dtype).tocsc(),
            isotropic.slabs.shape(isotropic.n),
        )
        fields = (columns[:, [c]].toarray().reshape(shape) for c in range(columns.shape[1]))
        coarse = [isotropic.coarse(isotropic.device.upload(field), self._grid) for field in fields]
        self._precisions = np.array(coarse) * (n / isotropic.n) ** 1.5

    def sweep(
        self,
        field: MessengerField,
        weights: Array,
        ratios: Array,
        sweeps: int,
        sample_power: bool,
        rng: np.random.Generator,
    ) -> Array:
        """Changes `field`, and returns the new ratios."""
        if not self._count:
            return ratios
        signal, n = field.signal(), self._grid.n
        start = self._isotropic.coarse(signal, self._moved)
        precision = np.einsum("c,cxyz->xyz", weights[:, 0], self._precisions)
        source = self._isotropic.coarse(field.gradient(weights), self._moved) + precision * start
        layout = np.zeros(n**3, np.int32), np.arange(n**3 + 1)
        terms = [sparse.csr_array((x.ravel(), *layout)) for x in (precision, source, 0 * source)]

        coarse = MessengerField(n, terms, start.dtype, get_device("cpu"))
        coarse.load(start)
        coarse.draw_messenger(rng)
        own, ones, bound = np.append(ratios[: self._count], 0), np.ones((1, 3)), precision.max()
        for _ in range(sweeps):
            coarse.sweep(ones, bound, self._bands.variance(own), rng, overrelaxed=True)
            if sample_power:
                own[:-1] = self._bands.draw(coarse.power(), rng)[:-1]

        change = self._isotropic.own_part(coarse.signal() - start)
        signal += self._isotropic.merge([change], [self._moved])
        field.load(signal)
        return np.append(own[:-1], ratios[self._count :])
