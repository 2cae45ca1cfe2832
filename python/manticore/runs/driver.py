"""Starts or resumes a run, once it is known to fit."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import numpy as np

from manticore.ares.messenger import Messenger
from manticore.ares.posterior import Ares
from manticore.arrays import Array
from manticore.errors import require
from manticore.parallel import Teams
from manticore.posterior import Posterior, Target
from manticore.runs import cost, files
from manticore.runs.directory import require_same_run, require_space
from manticore.runs.locking import locked
from manticore.runs.plan import Plan, Stage
from manticore.runs.run import Run
from manticore.runs.runner import Runner
from manticore.runs.stopping import Stopper
from manticore.runs.watch import Display
from manticore.sampling import MCLMC, Sampler
from manticore.storage import describe


def sample(
    posterior: Target,
    directory: str | Path,
    plan: Plan | None = None,
    *,
    sampler: Sampler | Messenger | None = None,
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

    stages: the first parts of the warm-up. By default, the galaxy parameters are held for a fifth.
    starts: whole fields of noise from which the chains start, in turn.
    max_time: seconds after which to save and return, finished or not.
    truth: a mock's true fields, for the report.
    config, inputs: text, and file names with their hashes, to store as the run's provenance.
    teams: they share the chains. The posterior must be on their `slabs`, and so must `truth`.
    """
    directory, plan, is_ares = Path(directory), plan or Plan(), isinstance(posterior, Ares)
    sampler = sampler or (Messenger() if is_ares else MCLMC())
    require(
        isinstance(sampler, Messenger) == is_ares, "Ares and Messenger go only with each other."
    )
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
    cost.require_memory([stage.posterior.model for stage in runner.stages], plan, ridges, teams)
    on_root = teams.everyone.on_root
    if not on_root(files.header_path(directory).exists):
        _require_fit_to_start(posterior)
    on_root(lambda: require_space(directory, cost.disk_bytes(posterior.model, plan, ridges)))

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


def _require_fit_to_start(posterior: Target) -> None:
    model, survey = posterior.model, posterior.survey
    survey.require_sound()
    if isinstance(posterior, Ares) or model.on_light_cone or model.given_scale_factor:
        return
    a = survey.selection.scale_factor(model.grid, model.cosmology)
    require(
        a == 1,
        f"The survey is at redshift {1 / a - 1:.3g}, but the model gives today's field. Build it "
        "with scale_factor=selection.scale_factor(grid, cosmology), or with a light cone.",
    )


def _require_compatible(stages: Sequence[Target], final: Target) -> None:
    if not isinstance(final, Posterior):
        require(
            all(stage is final for stage in stages), "ARES has no other posterior in its stages."
        )
        return
    for stage, following in pairwise([*stages, final]):
        grid = stage.model.grid
        require(
            isinstance(stage, Posterior)
            and (stage.galaxies, stage.parameters) == (final.galaxies, final.parameters)
            and stage.primordial == final.primordial
            and stage.model.dtype == final.model.dtype
            and stage.model.device is final.model.device
            and stage.model.slabs is final.model.slabs
            and (grid.box, grid.centre) == (final.model.grid.box, final.model.grid.centre),
            "Every stage must have the posterior's laws, parameters, dtype, device, slabs and box.",
        )
        require(grid.n <= following.model.grid.n, "No stage's grid may be finer than the next's.")
        require(
            np.array_equal(stage.survey.active, final.survey.active),
            f"The stage on a grid of {grid.n}³ has galaxies in other sub-catalogues than the final "
            "posterior. Give it the same catalogue and selection, or a finer grid.",
        )
