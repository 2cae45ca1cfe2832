"""A Gaussian field with a free spectrum, seen through linear counts: what ARES's moves work on."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from manticore.ares.band_powers import BandPowers
from manticore.ares.counts import LinearCounts, LinearLikelihood
from manticore.ares.field import MessengerField
from manticore.ares.large_scales import LargeScales
from manticore.ares.wiener import wiener_mean
from manticore.arrays import Array, Field
from manticore.errors import require
from manticore.posterior.target import Draw, Target
from manticore.shells import Shells

_FEWEST_MODES = 6


class FreeSpectrum(Target):
    """The parts of the posterior that `Ares` describes.

    reference: the column of `theta` whose bias is held at `reference_bias`.
    """

    counts: LinearCounts
    has_initial_conditions = False

    def __init__(
        self,
        counts: LinearCounts,
        reference: int,
        reference_bias: float,
        shell_width: float,
        prior_modes: float,
    ) -> None:
        super().__init__(counts.model, counts, [counts])
        self.reference, self.reference_bias = reference, reference_bias
        self.pinned = {self.parameters[1].name: [reference]}
        self.shells = Shells(self.model, _FEWEST_MODES, shell_width, with_mean=False)
        self.bands = BandPowers(
            self.shells.of_entry, self.shells.modes, self.model.amplitude**2, prior_modes
        )

    @property
    def likelihood(self) -> LinearLikelihood:
        """The sums over the survey, from which the sweeps find each conditional."""
        return self.counts.likelihood

    @cached_property
    def field(self) -> MessengerField:
        """The field that the sweeps work on, on the device."""
        model = self.model
        return MessengerField(
            model.grid.n, self.likelihood.terms, model.dtype, model.device, model.slabs
        )

    @cached_property
    def large_scales(self) -> LargeScales:
        """The sweeps of the largest scales, on a coarse grid."""
        return LargeScales(self.model.isotropic, self.likelihood.terms[0], self.bands)

    @cached_property
    def mean_template(self) -> Field:
        """The field that best explains a doubling of every galaxy count."""
        theta = self.initial_theta()
        source = self.likelihood.terms[1] @ -self.likelihood.weights(theta)[:, 1]
        precision = self.likelihood.precision_and_source(theta)[0]
        return self.solve(self.bands.fiducial, precision, source, tolerance=0.01)

    def release(self) -> None:
        """Frees the device's copies of the survey."""
        for name in ("field", "mean_template"):
            vars(self).pop(name, None)

    def log_prior(self, theta: Array) -> Array:
        """The log-prior of each sub-catalogue's galaxy parameters."""
        return self.counts.block.priors.log_prior(theta)

    def solve(self, variance: Array, precision: Array, source: Array, tolerance: float) -> Field:
        """The Wiener mean for a prior `variance` of each k², and each voxel's q and j."""
        model, shape = self.model, self.model.shape
        q, j = (
            model.device.as_field("theta", x.reshape(shape), shape, model.dtype)
            for x in (precision, source)
        )
        return wiener_mean(model.isotropic, variance, q, j, tolerance)

    def fields(self, draw: Draw) -> dict[str, Field]:
        """The four fields of a sample. Its `noise` is white: the sampled spectrum is divided
        out."""
        return super().fields(draw) | {"noise": draw.state.noise}

    def seed_noise(self, draw: Draw) -> Field:
        """The draw's noise, scaled in each shell to the sampled spectrum."""
        amplitudes = np.sqrt(draw.checks["power"] / self.fiducial_power)
        return self.shells.scaled(draw.state.noise, amplitudes)

    def require_as_stage(self, stage: Target) -> None:
        """A stage can only hold the galaxy parameters and the spectrum."""
        require(stage is self, "ARES has no other posterior in its stages.")
