"""The defaults that follow from a config's grid, if it has the pooled galaxy model."""

from __future__ import annotations

import math
from typing import Any

from manticore.config.laws import is_pooled
from manticore.config.quantities import length
from manticore.config.schema import Config
from manticore.runs.convergence import MIN_ESS

COARSEST_GRID = 32
"""On a coarser grid the largest modes settle elsewhere, and are slow to come back."""

_UNTIL_CONVERGED = {"target_ess": float(MIN_ESS), "samples": 1000, "thin": 5}
_TYPICAL_H = 0.68
_FEWEST_STEPS, _MOST_STEPS = 3, 10
_STEPS_AT_1_MPC = 75.0  # they fall as the square of the particles' spacing


def derived_defaults(config: Config, has_length: bool) -> dict[str, dict[str, Any]]:
    """The values, by section and key, that stand in for the schema's defaults.

    has_length: whether the config gives `sampler.samples`.
    """
    if not is_pooled(config):
        return {}
    n, gravity = config.grid.n, {}
    if config.gravity.kind == "bullfrog":
        per_mpc = n * config.forward.particle_factor / length(config.grid.box, _TYPICAL_H)
        steps = math.ceil(min(_STEPS_AT_1_MPC * per_mpc**2, _MOST_STEPS))
        gravity["steps"] = max(steps, _FEWEST_STEPS)

    # A given start is on the final grid. Otherwise each stage's grid is half of the next one's.
    halvings = 0 if config.sampler.start else min(int(math.log2(max(n / COARSEST_GRID, 1))), 3)
    coarsenings = [2**level for level in range(halvings, 0, -1)]
    first = {"fraction": 0.05, "sample_parameters": False, "coarsening": 2**halvings}
    stages = [first | {"gravity": {"kind": "lpt"}}]
    share = 0.35 if halvings == 1 else 0.5 / max(halvings, 1)
    stages += [{"fraction": share, "coarsening": factor} for factor in coarsenings]
    return {
        "gravity": gravity,
        "forward": {"assignment": "tsc", "map_assignment": "cic"},
        "sampler": {"stages": stages, **({} if has_length else _UNTIL_CONVERGED)},
    }
