"""Runs the chains of a plan, taking turns, and keeps their directory up to date."""

from __future__ import annotations

import json
import time
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import require
from manticore.posterior import Ares, Posterior, Target
from manticore.randomness import stream
from manticore.runs import cost, files
from manticore.runs.chain import Chain
from manticore.runs.convergence import is_checked, mixing
from manticore.runs.directory import locked, require_same_run, require_space
from manticore.runs.iteration import Iteration
from manticore.runs.observables import Observables
from manticore.runs.plan import Plan, Stage
from manticore.runs.run import Run
from manticore.runs.watch import Display, Stop, Stopper, next_checkpoint
from manticore.sampling import MCLMC, Messenger, Sampler
from manticore.storage import describe


def sample(
    posterior: Target,
    directory: str | Path,
    plan: Plan | None = None,
    *,
    sampler: Sampler | Messenger | None = None,
    stages: Sequence[Stage] | None = None,
    max_time: float | None = None,
    progress: bool = True,
    truth: Mapping[str, Array] | None = None,
    config: str = "",
    inputs: Mapping[str, str] | None = None,
) -> Run:
    """Starts a run in `directory`, or resumes the same run there, bit for bit.

    stages: the first parts of the warm-up. By default, the galaxy parameters are held for a fifth.
    max_time: seconds after which to save and return, finished or not.
    truth: a mock's true fields, for the report.
    config, inputs: text, and file names with their hashes, to store as the run's provenance.
    """
    directory, plan, is_ares = Path(directory), plan or Plan(), isinstance(posterior, Ares)
    sampler = sampler or (Messenger() if is_ares else MCLMC())
    require(
        isinstance(sampler, Messenger) == is_ares, "Ares and Messenger go only with each other."
    )
    stages = [Stage(posterior, 0.2, sample_parameters=False)] if stages is None else list(stages)
    _require_compatible([stage.posterior for stage in stages], posterior)
    ridges = plan.ridge_count(posterior)
    settings = describe(
        {**posterior.describe(), "plan": plan, "sampler": sampler, "stages": stages}
    )
    driver = _Driver(
        posterior, directory, plan, sampler, stages, Stopper(max_time), Display(progress)
    )
    cost.require_memory([stage.posterior.model for stage in driver.stages], plan, ridges)
    require_same_run(directory, settings)
    require_space(directory, cost.disk_bytes(posterior.model, plan, ridges))

    with locked(directory):
        require_same_run(directory, settings)  # again, in case another process got there first
        provenance = {
            "manticore_version": version("manticore-cosmo"),
            "config": config,
            "input_sha256": json.dumps(dict(inputs or {})),
        }
        if not files.header_path(directory).exists():
            driver.write_header(provenance | {"settings": json.dumps(settings)}, truth)
        driver.run(provenance)
    return Run(directory)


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
            and grid.box == final.model.grid.box,
            "Every stage must have the posterior's laws, parameters, dtype, device and box.",
        )
        require(grid.n <= following.model.grid.n, "No stage's grid may be finer than the next's.")
        require(
            np.array_equal(stage.survey.active, final.survey.active),
            f"The stage on a grid of {grid.n}³ has galaxies in other sub-catalogues than the final "
            "posterior. Give it the same catalogue and selection, or a finer grid.",
        )


class _Driver:
    def __init__(
        self,
        posterior: Target,
        directory: Path,
        plan: Plan,
        sampler: Sampler | Messenger,
        stages: Sequence[Stage],
        stopper: Stopper,
        display: Display,
    ) -> None:
        self.posterior, self.directory = posterior, directory
        self.plan, self.sampler = plan, sampler
        self.stages = [*stages, Stage(posterior, 1.0)]
        self.ends = plan.stage_ends([stage.fraction for stage in stages])
        self.work = np.array([cost.iteration_work(s.posterior, sampler, plan) for s in self.stages])
        self.stopper, self.display, self.observables = stopper, display, Observables(posterior)
        self.seconds_per_work = 0.0

    def write_header(self, attributes: dict[str, Any], truth: Mapping[str, Array] | None) -> None:
        descriptions = {
            "survey": json.dumps(self.posterior.survey.summary()),
            "parameters": json.dumps([vars(p) for p in self.posterior.parameters]),
            "planned_samples": self.plan.samples,
        }
        tree = self.observables.of_run() | ({"truth": truth} if truth else {})
        files.write(files.header_path(self.directory), tree, attributes | descriptions)

    def run(self, provenance: dict[str, Any]) -> None:
        chains = [
            Chain.load(self.directory, index)
            if files.checkpoint_path(self.directory, index).exists()
            else Chain.start(index, self.stages[bisect_right(self.ends, 0)].posterior, self.plan)
            for index in range(self.plan.chains)
        ]
        unsaved: dict[int, Chain] = {}

        def checkpoint() -> float:
            """Returns the time at which the next one is due."""
            started = time.monotonic()
            for chain in unsaved.values():
                seconds_left = self._work_left(chain) * self.seconds_per_work
                outlook = {"planned_samples": self.plan.samples, "seconds_left": seconds_left}
                chain.save(self.directory, outlook)
            unsaved.clear()
            return next_checkpoint(started)

        with self.stopper.deferring_signals(), self.display.bars:
            due, current = 0.0, None
            with suppress(Stop):
                while (chain := min(chains, key=lambda c: c.iteration)).iteration < self.ends[-1]:
                    if self._has_converged(chains):
                        self.plan = replace(
                            self.plan, samples=self.plan.samples_after(chain.iteration)
                        )
                        unsaved |= {each.index: each for each in chains}
                        self.ends[-1] = chain.iteration
                        break
                    stage = bisect_right(self.ends, chain.iteration)
                    if stage != current:
                        self._enter(stage)
                        current = stage
                    self.stopper.check(self.work[stage] * self.seconds_per_work)
                    self._iterate(chain, stage, provenance)
                    unsaved[chain.index] = chain
                    self._show(chains)
                    if time.monotonic() >= due:
                        due = checkpoint()
            checkpoint()

    def _has_converged(self, chains: list[Chain]) -> bool:
        """Looks only at fixed iterations, so that a resumed run stops at the same one."""
        plan, (iteration, *others) = self.plan, {chain.iteration for chain in chains}
        samples = plan.samples_after(iteration)
        at_sample = not others and iteration == plan.warmup + samples * plan.thin
        if plan.target_ess is None or not at_sample or not is_checked(samples, plan.thin):
            return False
        draws = {
            name: np.array([chain.trace[name][plan.warmup :] for chain in chains])
            for name in chains[0].trace
        }
        groups = mixing(draws, self.posterior.parameters)
        return all(group.reaches(plan.target_ess) for group in groups)

    def _enter(self, index: int) -> None:
        """Frees the other stages' memory, and calibrates this one's priors."""
        posterior = self.stages[index].posterior
        for stage in self.stages:
            if stage.posterior is not posterior:
                stage.posterior.release()
            if stage.posterior.model is not posterior.model:
                stage.posterior.model.release()
        first: list[tuple[int, float]] = []

        def progress(done: int, total: int) -> None:
            self.stopper.check()
            first[:] = first or [(done, time.monotonic())]
            made, seconds = done - first[0][0], time.monotonic() - first[0][1]
            left = seconds / made * (total - done) if made else None
            job = f"Calibrating stage {index + 1}"
            self.display.show(job, (done + 1) / total, f"simulation {done + 1}/{total}", left)

        posterior.prepare(progress)

    def _iterate(self, chain: Chain, stage: int, provenance: dict[str, Any]) -> None:
        plan, started = self.plan, time.monotonic()
        saved = plan.samples_after(chain.iteration)
        phase = plan.phase(chain.iteration, [0, *self.ends][-2])
        rng = stream(plan.seed, "iteration", chain.index, chain.iteration)
        iteration = Iteration(
            self.stages[stage], self.sampler, plan, phase, rng, self.stopper.check_signal
        )
        end = chain.advance(stage, iteration, self.observables)
        if plan.samples_after(chain.iteration) > saved:
            arrays, fields = self.observables.of_sample(end)
            place = {"chain": chain.index, "iteration": chain.iteration - 1}
            path = files.sample_path(self.directory, chain.index, saved)
            files.write(path, arrays | {"box": self.posterior.model.grid.box}, provenance | place)
            chain.accumulate(fields)
        seconds = time.monotonic() - started
        chain.seconds += seconds
        change = seconds / self.work[stage] - self.seconds_per_work
        self.seconds_per_work += 0.1 * change if self.seconds_per_work else change

    def _work_left(self, chain: Chain) -> float:
        return self._work_between(chain.iteration, self.ends[-1])

    def _work_between(self, start: int, end: int) -> float:
        return float((np.diff(np.clip([0, *self.ends], start, end)) * self.work).sum())

    def _show(self, chains: list[Chain]) -> None:
        left = sum(self._work_left(chain) for chain in chains)
        share = 1 - left / (len(chains) * self._work_between(0, self.ends[-1]))
        done = min(chain.iteration for chain in chains)
        if done < self.plan.warmup:
            note = f"warm-up {done}/{self.plan.warmup}"
        else:
            note = f"sample {self.plan.samples_after(done)}/{self.plan.samples}"
        recent = [rate for chain in chains for rate in chain.trace.get("acceptance", [])[-10:]]
        note += f", acceptance {np.mean(recent):.2f}"
        self.display.show("Sampling", share, note, left * self.seconds_per_work)
