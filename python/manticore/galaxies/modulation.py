"""What the mean counts depend on beside the density: ln λ gains Σ amplitude · template, and
b_φ f_NL φ, which is the scale-dependent bias of local non-Gaussianity."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array
from manticore.galaxies.model import GalaxyModel
from manticore.terms.histogram import log_density
from manticore.terms.primordial import COLLAPSE_THRESHOLD

_STEP = 0.05  # in δ, on either side of the mean, across which b₁ is the slope of ln B


@dataclass(frozen=True)
class Modulation:
    """The factors on λ from foregrounds and f_NL. `templates` are from `voxel_templates`, and `p`
    is that of `Primordial`."""

    galaxies: GalaxyModel
    templates: Sequence[Array]
    p: float

    def response(self, theta: Array) -> tuple[Array, Array]:
        """b_φ = 2 δ_c (b₁ − p) for each sub-catalogue, and its slopes by the bias law's rows."""
        law, of_bias = self.galaxies.bias, self.galaxies.split(theta[..., None])[1]
        ends = np.broadcast_to(log_density(np.array([-_STEP, _STEP])), (theta.shape[1], 2))
        values = np.array([law.log_bias(ends, of_bias), *law.slopes(ends, of_bias)[1:]])
        slopes = (values[..., 1] - values[..., 0]) / (2 * _STEP)
        return 2 * COLLAPSE_THRESHOLD * (slopes[0] - self.p), 2 * COLLAPSE_THRESHOLD * slopes[1:]

    def applied(
        self, expected: Iterator[tuple[Array, Array]], theta: Array, potential: Array | None
    ) -> Iterator[tuple[Array, Array]]:
        """The result of `GalaxyModel.expected_counts`, times those factors."""
        amplitudes, responses = self.galaxies.amplitudes(theta), self.response(theta)[0]
        for c, (voxels, mean) in enumerate(expected):
            exponent = np.einsum("t,tv->v", amplitudes[:, c], self.templates[c])
            if potential is not None:
                exponent += responses[c] * potential.ravel()[voxels]
            yield voxels, mean * np.exp(exponent)
