"""Sampling a Gaussian field's spectrum, as a ratio to a fiducial one in each band of k."""

from dataclasses import dataclass

import numpy as np

from manticore.ares.field import MessengerField
from manticore.arrays import Array

_STEADY_MODES = 30
"""A band with fewer observed modes takes shorter steps: its curvature is far from the mean."""
_LONGEST_JUMP = 0.15  # of an amplitude, as a deviation


@dataclass(frozen=True)
class BandPowers:
    """The prior on a Gaussian field's spectrum, and the moves that sample it.

    of_entry, fiducial: the band, and the fiducial variance of a mode, for each k².
    modes: each band's real degrees of freedom.
    prior_modes: ν. Each ratio's prior is inverse-gamma, with shape and scale ν/2.
    """

    of_entry: Array
    modes: Array
    fiducial: Array
    prior_modes: float

    def variance(self, ratios: Array) -> Array:
        """The variance of a mode for each k², given each band's ratio to the fiducial one."""
        return np.asarray(self.fiducial * ratios[self.of_entry])

    def log_prior(self, ratios: Array) -> float:
        """The log-prior of the ratios, as a density in the ratios' logarithms."""
        return float(-self.prior_modes / 2 * (np.log(ratios) + 1 / ratios).sum())

    def whitened(self, power: Array) -> Array:
        """Σ |s|² over the fiducial variance in each band, from `MessengerField.power`."""
        return self._sums(np.append(0, power[1:] / self.fiducial[1:]))

    def draw(self, power: Array, rng: np.random.Generator) -> Array:
        """An exact draw of the ratios, given the field's `power`. Where its modes mostly follow the
        prior, this hardly moves."""
        total = self.prior_modes + self.whitened(power)
        return np.asarray(total / rng.chisquare(self.prior_modes + self.modes))

    def rescale(
        self,
        field: MessengerField,
        weights: Array,
        ratios: Array,
        power: Array,
        step: float,
        rng: np.random.Generator,
    ) -> tuple[Array, Array, float]:
        """Moves the ratios and the field together, keeping its white noise. Returns the ratios, the
        field's power, and minus the logarithm of the Metropolis ratio.

        The log-likelihood is quadratic in the bands' amplitudes. So a Newton step with its mean
        curvature is close to an exact draw, and the slopes at both ends give its change.
        """
        mean_precision, observed_share = field.mean_precision(weights)
        curvature = mean_precision * self._sums(power) / ratios
        steps = step / (1 + _STEADY_MODES / (observed_share * self.modes))

        def at(amplitudes: Array) -> tuple[Array, Array, Array]:
            """The log-likelihood's slopes, and a proposal's mean and deviation."""
            slopes = self._sums(field.slopes(weights)) / amplitudes
            of_prior = (self.prior_modes * (amplitudes**-2 - 1) - 1) / amplitudes
            precision = curvature + (_LONGEST_JUMP * amplitudes) ** -2
            mean = amplitudes + steps * (slopes + of_prior) / precision
            return slopes, mean, np.sqrt(steps * (2 - steps) / precision)

        def log_density(start: Array, end: Array, mean: Array, deviation: Array) -> float:
            """Of the prior at `start`, and of proposing `end` from there."""
            terms = 0.5 * ((end - mean) / deviation) ** 2 + np.log(deviation * start)
            return self.log_prior(start**2) - float(terms.sum())

        old = np.sqrt(ratios)
        old_slopes, *forwards = at(old)
        new = rng.normal(*forwards)
        if (new <= 0).any():
            return ratios, power, np.inf
        factors = (new / old)[self.of_entry]
        field.rescale(factors)
        new_slopes, *backwards = at(new)
        error = log_density(old, new, *forwards) - log_density(new, old, *backwards)
        error -= float(((new - old) * (old_slopes + new_slopes)).sum()) / 2
        if error < rng.exponential():
            return new**2, power * factors**2, error
        field.rescale(1 / factors)
        return ratios, power, error

    def _sums(self, table: Array) -> Array:
        return np.bincount(self.of_entry, table)
