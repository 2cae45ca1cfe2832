"""Whether chains have converged, and whether their parameters press against their priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from manticore.arrays import Array
from manticore.posterior import Parameter
from manticore.runs.plan import Plan
from manticore.sampling.diagnostics import remembered_rhat_and_ess
from manticore.terms.parameter import NormalScores
from manticore.terms.primordial import PRIORS

MAX_RHAT = 1.05
MIN_ESS = 100
_PRIOR_TAIL = 0.005
_FIRST_CHECK = 32  # iterations


@dataclass(frozen=True)
class Mixing:
    """R-hat and ESS over a group of quantities."""

    name: str
    median_rhat: float
    worst_rhat: float
    median_ess: float
    worst_ess: float

    @classmethod
    def of(cls, name: str, draws: Array) -> "Mixing":
        """`draws` has shape (chains, draws, ...). "Worst" is the 95th percentile, so that chance
        alone does not fail a large group."""
        rhat, ess = remembered_rhat_and_ess(draws)
        rhats = np.quantile(rhat, [0.5, 0.95], method="higher")
        return cls(name, *rhats.tolist(), *np.quantile(ess, [0.5, 0.05], method="lower").tolist())

    def reaches(self, ess: float) -> bool:
        return self.worst_rhat <= MAX_RHAT and self.worst_ess >= ess

    @property
    def converged(self) -> bool:
        return self.reaches(MIN_ESS)


def next_check(plan: Plan, iteration: int) -> int:
    """The first iteration, from this one on, at which to look for convergence; or else the plan's
    end. There are about eight in each doubling, so that looking stays cheap."""
    if plan.target_ess is None:
        return plan.iterations
    samples = -(-max(iteration - plan.warmup, _FIRST_CHECK) // plan.thin)
    interval = 2 ** max(samples.bit_length() - 4, 0)
    return min(plan.warmup + -(-samples // interval) * interval * plan.thin, plan.iterations)


def mixing(draws: Mapping[str, Array], parameters: Sequence[Parameter]) -> list[Mixing]:
    """For the groups that a run's trace holds, after the warm-up."""
    galaxies = np.concatenate([draws[p.name] for p in parameters], axis=-1)
    groups = {
        "log-likelihood": draws["log_likelihood"],
        "density in observed voxels": draws["voxel_density"],
        "white-noise power": draws["noise_power"],
        "largest modes": draws["largest_modes"],
        "galaxy parameters": galaxies,
    }
    groups |= {name: draws[name] for name in PRIORS if name in draws}
    if "power" in draws:  # ARES, which holds one bias
        groups["galaxy parameters"] = galaxies[..., np.ptp(galaxies, axis=(0, 1)) > 0]
        groups["power spectrum"] = draws["power"]
    return [Mixing.of(name, values) for name, values in groups.items()]


def pressed_parameters(
    draws: Mapping[str, Array], parameters: Sequence[Parameter]
) -> list[tuple[str, int]]:
    """The name and sub-catalogue of each parameter whose median, in any chain, lies in the outer
    0.5% of its prior: at a bound, or far out in a tail."""
    pressed = []
    for parameter in parameters:
        medians = np.median(draws[parameter.name], axis=1)
        scores = NormalScores([parameter]).of(medians.reshape(len(medians), -1))
        outside = (ndtr(-abs(scores)) < _PRIOR_TAIL).any(axis=0)
        pressed += [(parameter.name, int(column)) for column in np.flatnonzero(outside)]
    return pressed
