"""A run's progress and health."""

from dataclasses import asdict
from typing import Any

import numpy as np

from manticore.ares.spectrum import is_ares
from manticore.runs import Run
from manticore.runs.convergence import MAX_RHAT, MIN_ESS, mixing, pressed_parameters
from manticore.sampling.diagnostics import MIN_DRAWS
from manticore.sampling.microcanonical import bias_bound


def run_status(run: Run) -> dict[str, Any]:
    """A run's progress, the verdict on its convergence, and the numbers behind that.

    It is ready for JSON. What cannot be known yet, or is infinite, is None."""
    plan, chains, trace = run.plan, run.progress(), run.iterations()
    draws = {name: values[:, plan.warmup :] for name, values in trace.items()}
    sampled = draws["acceptance"].shape[1] if draws else 0
    recent = draws if sampled else {name: values[:, -20:] for name, values in trace.items()}
    groups = mixing(draws, run.blocks, run.pinned) if sampled >= MIN_DRAWS else []
    shared = run.primordial if sampled else []
    parameters = [parameter for block in run.blocks.values() for parameter in block]
    pressed = pressed_parameters(draws, parameters) if sampled else []
    of_galaxies = {parameter.name for parameter in run.parameters if not run.is_pooled}

    failing = [group.name for group in groups if not group.converged]
    if not groups:
        verdict = "Not converged: there are too few iterations after the warm-up to judge."
    elif failing:
        verdict = (
            f"Not converged: R-hat is above {MAX_RHAT}, or ESS is below {MIN_ESS}, for: "
            f"{', '.join(failing)}. Means are provisional, and errors may be too small."
        )
    else:
        verdict = f"Converged: R-hat is at most {MAX_RHAT}, and ESS at least {MIN_ESS}."

    unadjusted = run.settings["sampler"].get("adjusted") is False
    errors = draws["energy_error"][draws["diverging"] == 0] if sampled else np.zeros(0)
    left = [chain.seconds_left for chain in chains if chain.seconds_left is not None]
    return {
        "finished": all(chain.iteration >= plan.iterations for chain in chains),
        "converged": bool(groups) and not failing,
        "verdict": verdict,
        "warmup": plan.warmup,
        "planned_iterations": plan.iterations,
        "planned_samples": plan.samples,
        "chains": [{"iterations": c.iteration, "samples": c.samples} for c in chains],
        "samples": sum(chain.samples for chain in chains),
        "seconds": sum(chain.seconds for chain in chains),
        "seconds_left": sum(left) if len(left) == len(chains) else None,
        "work": "sweep" if is_ares(run) else "gradient",
        "gradients": int(trace["gradients"].sum()) if trace else 0,
        "acceptance": float(recent["acceptance"].mean()) if trace else None,
        "step_size": float(recent["step_size"].mean()) if trace else None,
        "divergences": int(draws["diverging"].sum()) if draws else 0,
        "bias_bound": bias_bound(errors) if unadjusted and len(errors) else None,
        "mixing": [
            {key: None if value == np.inf else value for key, value in asdict(group).items()}
            | {"converged": group.converged}
            for group in groups
        ],
        "primordial": {
            p.name: {"mean": float(draws[p.name].mean()), "std": float(draws[p.name].std())}
            for p in shared
        },
        "parameters_at_prior_edge": [
            {
                "parameter": name,
                "subcatalogue": run.subcatalogues[column]["name"] if name in of_galaxies else "all",
            }
            for name, column in pressed
        ],
    }
