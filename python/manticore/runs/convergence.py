"""Whether chains have converged, and whether their parameters press against their priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from manticore.arrays import Array
from manticore.galaxies.model import GALAXIES
from manticore.posterior import Parameter
from manticore.runs.plan import Plan
from manticore.sampling.diagnostics import MIN_DRAWS, remembered_rhat_and_ess
from manticore.terms.parameter import NormalScores
from manticore.terms.primordial import PRIMORDIAL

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
        """Whether 95% of the group have R-hat within the limit, and 95% have at least this ESS."""
        return self.worst_rhat <= MAX_RHAT and self.worst_ess >= ess

    def shortfall(self, ess: float) -> float:
        """About how many times as many draws it needs before it `reaches` that ESS."""
        return max(ess / self.worst_ess, (self.worst_rhat**2 - 1) / (MAX_RHAT**2 - 1))

    @property
    def converged(self) -> bool:
        """Whether it `reaches` the least ESS that counts as converged."""
        return self.reaches(MIN_ESS)


def next_check(plan: Plan, iteration: int) -> int:
    """The first iteration, from this one on, at which to look for convergence; or else the plan's
    end. There are about eight in each doubling, so that looking stays cheap."""
    if plan.target_ess is None:
        return plan.iterations
    samples = -(-max(iteration - plan.warmup, _FIRST_CHECK) // plan.thin)
    interval = 2 ** max(samples.bit_length() - 4, 0)
    return min(plan.warmup + -(-samples // interval) * interval * plan.thin, plan.iterations)


def mixing(
    draws: Mapping[str, Array],
    blocks: Mapping[str, Sequence[Parameter]],
    pinned: Mapping[str, Sequence[int]],
) -> list[Mixing]:
    """R-hat and ESS for each group of quantities in a run's trace, after the warm-up.

    blocks: the sampled parameters of each block, which form a group.
    pinned: the columns in which a parameter never moves, which are left out.
    """

    def moving(name: str) -> Array:
        columns = draws[name].reshape(*draws[name].shape[:2], -1)
        return np.delete(columns, list(pinned.get(name, [])), axis=-1)

    groups = {
        "log-likelihood": draws["log_likelihood"],
        "density in observed voxels": draws["voxel_density"],
        "white-noise power": draws["noise_power"],
        **_large_scales(draws),
    }
    for name, parameters in blocks.items():
        if name == PRIMORDIAL:
            groups |= {p.name: draws[p.name] for p in parameters}
        else:
            title = f"{'galaxy' if name == GALAXIES else name} parameters"
            groups[title] = np.concatenate([moving(p.name) for p in parameters], axis=-1)
    groups |= {"power spectrum": draws["power"]} if "power" in draws else {}
    return [Mixing.of(name, values) for name, values in groups.items()]


def flow_mixing(draws: Mapping[str, Array]) -> list[Mixing]:
    """Those groups of `mixing` on which velocities depend most."""
    return [Mixing.of(name, values) for name, values in _large_scales(draws).items()]


def _large_scales(draws: Mapping[str, Array]) -> dict[str, Array]:
    groups = {"largest modes": draws["largest_modes"]}
    for name in sorted(draws.keys() & {"bulk_flow", "mean_density"}):
        # A run from an earlier release has them only since it was resumed.
        known = np.isfinite(draws[name]).reshape(*draws[name].shape[:2], -1).all(axis=(0, 2))
        if known.sum() >= MIN_DRAWS:
            groups[name.replace("_", " ")] = draws[name][:, known]
    return groups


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
