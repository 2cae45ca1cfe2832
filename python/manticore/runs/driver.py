"""Starts or resumes a run, once it is known to fit."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import numpy as np

from manticore.arrays import Array
from manticore.errors import require
from manticore.parallel import Teams
from manticore.posterior import Target
from manticore.runs import cost, files
from manticore.runs.directory import require_same_run, require_space
from manticore.runs.locking import locked
from manticore.runs.plan import Plan, Stage
from manticore.runs.run import Run
from manticore.runs.runner import Runner
from manticore.runs.stopping import Stopper
from manticore.runs.watch import Display
from manticore.sampling import MCLMC, Sampler, Scheme
from manticore.storage import describe


def sample(
    posterior: Target,
    directory: str | Path,
    plan: Plan | None = None,
    *,
    sampler: Sampler | Scheme | None = None,
    stages: Sequence[Stage] | None = None,
    starts: Sequence[Array] = (),
    max_time: float | None = None,
    progress: bool = True,
    truth: Mapping[str, Array] | None = None,
    config: str = "",
    inputs: Mapping[str, str] | None = None,
    teams: Teams | None = None,
) -> Run:
    """Starts a run in `directory`, or resumes the same run there, bit for bit.

    sampler: by default `MCLMC`, unless the posterior has a sampler of its own.
    stages: the first parts of the warm-up. By default, the parameters are held for a fifth.
    starts: whole fields of noise from which the chains start, in turn.
    max_time: seconds after which to save and return, finished or not.
    truth: a mock's true fields, for the report.
    config, inputs: text, and file names with their hashes, to store as the run's provenance.
    teams: they share the chains. The posterior must be on their `slabs`, and so must `truth`.
    """
    directory, plan = Path(directory), plan or Plan()
    sampler = sampler or posterior.default_sampler() or MCLMC()
    stages = [Stage(posterior, 0.2, sample_parameters=False)] if stages is None else list(stages)
    teams = teams or Teams(posterior.model.slabs)
    require(teams.slabs is posterior.model.slabs, "The posterior must be on the teams' slabs.")
    require(teams.count <= plan.chains, "There cannot be more teams than chains.")
    _require_compatible([stage.posterior for stage in stages], posterior)
    ridges = plan.ridge_count(posterior)
    settings = describe(
        {
            **posterior.describe(),
            "plan": plan,
            "sampler": sampler,
            "stages": stages,
            "starts": [*starts],
        }
    )
    stopper, display = Stopper(max_time, teams), Display(progress and teams.everyone.is_root)
    runner = Runner(posterior, directory, plan, sampler, stages, teams, stopper, display)
    first = runner.first_posterior.model.grid
    require(
        all(np.shape(noise) == first.shape for noise in starts),
        f"A chain's start must be on the first stage's grid, of {first.n}³. Remove any coarser "
        "stages.",
    )
    models = [stage.posterior.model for stage in runner.stages]
    cost.require_memory(models, plan, ridges, teams, posterior.needs)
    on_root = teams.everyone.on_root
    if not on_root(files.header_path(directory).exists):
        posterior.require_fit_to_start()
    on_root(lambda: require_space(directory, cost.disk_bytes(posterior, plan, ridges)))

    with stopper.deferring_signals(), locked(directory, ranks=teams.everyone):
        on_root(lambda: require_same_run(directory, settings, inputs))
        provenance = {
            "manticore_version": version("manticore-cosmo"),
            "config": config,
            "input_sha256": json.dumps(dict(inputs or {})),
        }
        if not on_root(files.header_path(directory).exists) and teams.index == 0:
            runner.write_header(provenance | {"settings": json.dumps(settings)}, truth)
        runner.run(provenance, starts)
    return Run(directory)


def _require_compatible(stages: Sequence[Target], final: Target) -> None:
    for stage, following in pairwise([*stages, final]):
        final.require_as_stage(stage)
        is_coarser = stage.model.grid.n <= following.model.grid.n
        require(is_coarser, "No stage's grid may be finer than the next's.")
