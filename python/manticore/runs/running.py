"""Running means and variances of fields."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array


@dataclass
class RunningMoments:
    """The `mean` of `count` fields, and the sum of their squared departures from it, in float64."""

    count: int
    mean: Array
    squares: Array

    @classmethod
    def of(cls, field: Array) -> RunningMoments:
        """The moments of a single field."""
        return cls(1, field.astype(np.float64), np.zeros(field.shape))

    def merge(self, other: RunningMoments) -> None:
        """Adds the fields that `other` has seen, by the update of Chan, Golub & LeVeque."""
        count, difference = self.count + other.count, other.mean - self.mean
        self.squares += other.squares + difference**2 * (self.count * other.count / count)
        self.mean += difference * (other.count / count)
        self.count = count

    @property
    def std(self) -> Array:
        """The standard deviation, with count − 1 degrees of freedom; NaN for a single field."""
        if self.count < 2:
            return np.full(self.mean.shape, np.nan)
        return np.sqrt(self.squares / (self.count - 1))
