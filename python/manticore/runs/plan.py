"""How long the chains are, and the stages of their warm-up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from manticore.errors import require, require_choice, require_count
from manticore.posterior import Posterior, Target
from manticore.posterior.terms import StiffPrior
from manticore.sampling import Phase

MAX_CHAINS = 1024
MAX_RIDGES = 128
MAX_ITERATIONS = 10_000_000
_SETTLING = 0.3  # of the final posterior's share of the warm-up


@dataclass(frozen=True)
class Stage:
    """A `fraction` of the warm-up, spent on a cheaper or looser posterior. Its grid may be coarser.

    Hold the galaxy parameters (`sample_parameters=False`) at first: while the field does not yet
    follow the galaxies, their best bias is none at all.
    """

    posterior: Target
    fraction: float
    sample_parameters: bool = True


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Each chain makes `warmup` iterations, then saves `samples` samples, one in every `thin`.

    An iteration is one trajectory of the field, and then one update of the galaxy parameters. For a
    preconditioned sampler, that is `parameter_trajectories` of their own. Chains start from white
    noise times `start_amplitude`.

    `ridges` names galaxy parameters that carry the field along when they move, as f_NL and σ₈
    always do. Each costs a field of memory for every sub-catalogue.

    With `target_ess`, the run stops sooner if it has converged with that effective sample size.
    """

    seed: int = 0
    chains: int = 2
    warmup: int = 200
    samples: int = 100
    thin: int = 1
    start_amplitude: float = 0.1
    parameter_trajectories: int = 4
    ridges: Sequence[str] = ()
    target_ess: float | None = None

    def __post_init__(self) -> None:
        for name, minimum in {"seed": 0, "chains": 1, "warmup": 0, "samples": 1, "thin": 1}.items():
            require_count(name, getattr(self, name), minimum)
        require_count("parameter_trajectories", self.parameter_trajectories, 0)
        object.__setattr__(self, "ridges", tuple(self.ridges))
        require(self.target_ess is None or self.target_ess > 0, "target_ess must be positive.")
        require(self.chains <= MAX_CHAINS, f"There cannot be more than {MAX_CHAINS} chains.")
        require(
            self.iterations <= MAX_ITERATIONS,
            f"A chain cannot have more than {MAX_ITERATIONS:,} iterations.",
        )
        require(0 < self.start_amplitude <= 1, "start_amplitude must lie in (0, 1].")

    @property
    def iterations(self) -> int:
        return self.warmup + self.samples * self.thin

    def samples_after(self, iterations: int) -> int:
        return max(iterations - self.warmup, 0) // self.thin

    def stage_ends(self, fractions: Sequence[float]) -> list[int]:
        """The iteration at which each stage ends, and then the end of the chain."""
        require(
            all(fraction > 0 for fraction in fractions) and sum(fractions) <= 0.9 + 1e-9,
            "The stages' fractions must be positive, and leave at least a tenth of the warm-up "
            "for the final posterior.",
        )
        return [*(int(end * self.warmup + 1e-9) for end in np.cumsum(fractions)), self.iterations]

    def phase(self, iteration: int, last_stage_start: int) -> Phase:
        if iteration >= self.warmup:
            return Phase.SAMPLING
        settling = iteration >= self.warmup - _SETTLING * (self.warmup - last_stage_start)
        return Phase.SETTLING if settling else Phase.LEARNING

    def ridge_count(self, posterior: Target) -> int:
        """It also checks that the plan moves every parameter of `posterior`."""
        names = [parameter.name for parameter in posterior.parameters]
        for name in self.ridges:
            require_choice("parameter for a ridge", name, names)
        rows = len(set(self.ridges))
        require(
            self.parameter_trajectories or len(names) - rows <= joint_axes(posterior),
            "With so many galaxy parameters, parameter_trajectories must be at least 1.",
        )
        count = rows * len(posterior.survey.active) + len(posterior.primordial.parameters)
        require(count <= MAX_RIDGES, f"That makes {count} ridges; the limit is {MAX_RIDGES}.")
        require(
            not (count and any(isinstance(prior, StiffPrior) for prior in posterior.priors)),
            "Ridges do not go with the prior on power.",
        )
        return count

    def describe(self) -> dict[str, Any]:
        """All but `samples` and `target_ess`, which may change when a run is resumed."""
        return {k: value for k, value in vars(self).items() if k not in ("samples", "target_ess")}


def joint_axes(posterior: Target) -> int:
    """So many of each sub-catalogue's stiffest parameter combinations move along with the field.
    They are tied to it. The softer ones have funnels, which would upset its trajectories."""
    return 3 + (len(posterior.galaxies.foregrounds) if isinstance(posterior, Posterior) else 0)
