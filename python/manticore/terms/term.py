"""The interface of the terms that add up to the log-posterior."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from manticore.arrays import Array, Field
from manticore.terms.histogram import Histogram

Progress = Callable[[int, int], None]
"""Is told how many of how many units of a long job are done. It may raise, to stop the job."""


@dataclass(frozen=True)
class FieldState:
    """A noise field, and the contrast that the survey sees: in redshift space, if the model is.

    `potential` is f_NL φ, if f_NL is sampled. The fields are on the model's device, and the
    histogram is on the host.
    """

    noise: Field
    density: Field
    histogram: Histogram
    potential: Field | None = None


@dataclass(frozen=True)
class Contribution:
    """A log-density, with its gradient by each part of `FieldState` that it depends on."""

    value: float
    by_noise: Field | None = None
    by_density: Field | None = None
    by_weights: Array | None = None
    by_theta: Array | None = None
    by_potential: Field | None = None
    checks: dict[str, Array] = field(default_factory=dict)
    """Arrays to record in the trace."""


class Conditional(Protocol):
    """The log-posterior of each sub-catalogue's parameters, for one field."""

    def __call__(self, theta: Array, subcatalogues: Array) -> Array:
        """Up to a constant. `subcatalogues` is increasing, and `theta` has a column for each."""

    def gradient(self, theta: Array) -> Array:
        """For all sub-catalogues."""

    def approximation(self) -> "Conditional":
        """One that may cost much less, and is close enough to steer proposals."""
