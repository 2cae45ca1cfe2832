"""How long the chains are, and the stages of their warm-up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from manticore.errors import require, require_count
from manticore.posterior import Target
from manticore.sampling import MoveOptions, Phase
from manticore.sampling.schemes import ridge_count

MAX_CHAINS = 1024
MAX_ITERATIONS = 10_000_000
_ITERATIONS_PER_EFFECTIVE = 15  # sample of the slowest quantity, in a typical run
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

    An iteration is one trajectory of the field, and then one update of each block of parameters.
    For a preconditioned sampler, that is `parameter_trajectories` of their own. Chains start from
    white noise times `start_amplitude`.

    `ridges` names parameters that carry the field along when they move, as f_NL and σ₈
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
        """The length of each chain, warm-up included."""
        return self.warmup + self.samples * self.thin

    @property
    def first_goal(self) -> int:
        """The samples that a chain is expected to save, until its mixing has been measured."""
        if self.target_ess is None:
            return self.samples
        draws = _ITERATIONS_PER_EFFECTIVE * self.target_ess / self.chains
        return min(self.samples, int(draws / self.thin) + 1)

    def samples_after(self, iterations: int) -> int:
        """How many samples a chain has saved after so many iterations."""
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
        """The phase of an iteration, if the final posterior takes over at `last_stage_start`."""
        if iteration >= self.warmup:
            return Phase.SAMPLING
        settling = iteration >= self.warmup - _SETTLING * (self.warmup - last_stage_start)
        return Phase.SETTLING if settling else Phase.LEARNING

    def move_options(self, stage: Stage) -> MoveOptions:
        """What this plan asks of the moves in a stage."""
        return MoveOptions(stage.sample_parameters, self.parameter_trajectories, self.ridges)

    def ridge_count(self, posterior: Target) -> int:
        """How many ridges a run learns. It also checks that the plan moves every parameter."""
        return ridge_count(posterior, self.move_options(Stage(posterior, 1.0)))

    def describe(self) -> dict[str, Any]:
        """All but `samples` and `target_ess`, which may change when a run is resumed."""
        return {k: value for k, value in vars(self).items() if k not in ("samples", "target_ess")}
