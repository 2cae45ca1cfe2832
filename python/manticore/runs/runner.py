"""A team's turn at a run: its chains take turns, and it keeps their files up to date."""

from __future__ import annotations

import time
from bisect import bisect_right
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.parallel import Teams
from manticore.posterior import Target
from manticore.randomness import stream
from manticore.runs import files
from manticore.runs.chain import Chain
from manticore.runs.convergence import mixing, next_check
from manticore.runs.observables import Observables
from manticore.runs.plan import Plan, Stage
from manticore.runs.stopping import Stop, Stopper
from manticore.runs.watch import Display, next_checkpoint
from manticore.sampling import Sampler, Scheme, Turn
from manticore.sampling.schemes import moves_of


class Runner:
    """Runs one team's share of the chains. Teams meet only to calibrate, to look for
    convergence, and at the end."""

    def __init__(
        self,
        posterior: Target,
        directory: Path,
        plan: Plan,
        sampler: Sampler | Scheme,
        stages: Sequence[Stage],
        teams: Teams,
        stopper: Stopper,
        display: Display,
    ) -> None:
        self.posterior, self.directory = posterior, directory
        self.plan = plan
        self.stages = [*stages, Stage(posterior, 1.0)]
        self.ends = plan.stage_ends([stage.fraction for stage in stages])
        self.first_posterior = self.stages[bisect_right(self.ends, 0)].posterior
        self.moves = [moves_of(sampler, s.posterior, plan.move_options(s)) for s in self.stages]
        self.work = np.array([sum(move.work() for move in moves) for moves in self.moves])
        self.stopper, self.display, self.observables = stopper, display, Observables(posterior)
        self.teams, self.seconds_per_work = teams, 0.0
        self._unsaved: dict[int, Chain] = {}
        self._checkpoint_due = 0.0
        self._expected_end = plan.warmup + plan.first_goal * plan.thin
        self._live_stage: int | None = None

    def write_header(self, attributes: dict[str, Any], truth: Mapping[str, Array] | None) -> None:
        """Writes run.h5, with the given attributes and any true fields of a mock."""
        tree, descriptions = self.observables.of_run()
        tree |= {"truth": truth} if truth else {}
        descriptions["planned_samples"] = self.plan.samples
        files.write(
            files.header_path(self.directory), tree, attributes | descriptions, self.teams.slabs
        )

    def run(self, provenance: dict[str, Any], starts: Sequence[Array]) -> None:
        """Starts or resumes this team's chains, and returns once they are saved and stopped."""
        chains = [self._chain(index, starts) for index in self.teams.share(range(self.plan.chains))]
        with self.display.bars:
            stopped = not self._calibrate(chains)
            while goal := self._next_meeting(chains, stopped):
                try:
                    self._advance(chains, goal, provenance)
                except Stop:
                    stopped = True
                if stopped or goal == self.ends[-1]:
                    self._checkpoint()  # now, because the other teams may take long
            self._checkpoint()

    def _chain(self, index: int, starts: Sequence[Array]) -> Chain:
        if self.teams.slabs.on_root(partial(Chain.recover, self.directory, index)):
            return Chain.load(self.directory, index, self.posterior, self.moves[-1])
        return Chain.start(index, self.first_posterior, self.plan, starts)

    def _calibrate(self, chains: list[Chain]) -> bool:
        """For every stage that a chain has still to go through. It is false if that was stopped."""
        earliest = min(self.teams.gather(min(chain.iteration for chain in chains)))
        try:
            for index, (start, end) in enumerate(pairwise([0, *self.ends])):
                if end > max(start, earliest):
                    self._enter(index)
                    progress = partial(self._show_calibration, index, [])
                    self.stages[index].posterior.prepare(progress, self.teams)
        except Stop:
            return False
        return True

    def _next_meeting(self, chains: list[Chain], stopped: bool) -> int | None:
        """The iteration to which all the chains go next, or None if they go no further.

        Convergence is judged only at fixed iterations, so that a resumed run stops at the same one.
        """
        reports = self.teams.gather((stopped, [chain.iteration for chain in chains]))
        iterations = [iteration for _, own in reports for iteration in own]
        if any(stopped for stopped, _ in reports) or min(iterations) >= self.ends[-1]:
            return None
        goal = next_check(self.plan, max(iterations))
        if min(iterations) < goal:
            return goal
        if not self._has_converged(chains):
            return next_check(self.plan, goal + 1)
        self.plan, self.ends[-1] = replace(self.plan, samples=self.plan.samples_after(goal)), goal
        self._unsaved |= {chain.index: chain for chain in chains}
        return None

    def _has_converged(self, chains: list[Chain]) -> bool:
        plan, own = self.plan, {}
        for chain in chains:
            own[chain.index] = {k: np.array(rows[plan.warmup :]) for k, rows in chain.trace.items()}
        traces = ChainMap(*self.teams.gather(own))

        def judge() -> tuple[bool, float]:
            draws = {k: np.array([traces[i][k] for i in range(plan.chains)]) for k in traces[0]}
            blocks = {name: block.free for name, block in self.posterior.blocks.items()}
            groups = mixing(draws, blocks, self.posterior.pinned)
            ess = plan.target_ess or np.inf
            return all(x.reaches(ess) for x in groups), max(x.shortfall(ess) for x in groups)

        has_converged, shortfall = self.teams.everyone.on_root(judge)
        drawn = chains[0].iteration - plan.warmup
        needed = int(min(drawn * shortfall, plan.iterations)) + 1
        self._expected_end = next_check(plan, plan.warmup + max(needed, drawn + 1))
        return has_converged

    def _advance(self, chains: list[Chain], goal: int, provenance: dict[str, Any]) -> None:
        while (chain := min(chains, key=lambda c: c.iteration)).iteration < goal:
            stage = bisect_right(self.ends, chain.iteration)
            self._enter(stage)
            self.stopper.check(self.work[stage] * self.seconds_per_work)
            self._iterate(chain, stage, provenance)
            self._unsaved[chain.index] = chain
            self._show(chains)
            if self.teams.slabs.any(time.monotonic() >= self._checkpoint_due):
                self._checkpoint()

    def _checkpoint(self) -> None:
        started = time.monotonic()
        for chain in self._unsaved.values():
            seconds_left = self._work_left(chain) * self.seconds_per_work / self.teams.count
            outlook = {"planned_samples": self.plan.samples, "seconds_left": seconds_left}
            chain.save(self.directory, outlook, self.teams.slabs)
        self._unsaved.clear()
        # The root does the writing, so only it knows how long that took.
        self._checkpoint_due = next_checkpoint(started) if self.teams.slabs.is_root else np.inf

    def _enter(self, index: int) -> None:
        """Frees the other stages' memory."""
        if index == self._live_stage:
            return
        self._live_stage, posterior = index, self.stages[index].posterior
        for stage in self.stages:
            if stage.posterior is not posterior:
                stage.posterior.release()
            if stage.posterior.model is not posterior.model:
                stage.posterior.model.release()

    def _show_calibration(
        self, stage: int, first: list[tuple[int, float]], done: int, total: int
    ) -> None:
        self.stopper.check(among=self.teams.everyone)
        first[:] = first or [(done, time.monotonic())]
        made, seconds = done - first[0][0], time.monotonic() - first[0][1]
        left = seconds / made * (total - done) if made else None
        job = f"Calibrating stage {stage + 1}"
        self.display.show(job, (done + 1) / total, f"simulation {done + 1}/{total}", left)

    def _iterate(self, chain: Chain, stage: int, provenance: dict[str, Any]) -> None:
        plan, started = self.plan, time.monotonic()
        saved = plan.samples_after(chain.iteration)
        phase = plan.phase(chain.iteration, [0, *self.ends][-2])
        rng = stream(plan.seed, "iteration", chain.index, chain.iteration)
        turn = Turn(rng, phase, self.stopper.check_signal, chain.index, chain.iteration)
        posterior, moves = self.stages[stage].posterior, self.moves[stage]
        end = chain.advance(stage, posterior, moves, turn, self.observables)
        if plan.samples_after(chain.iteration) > saved:
            arrays, fields = self.observables.of_sample(end, rng)
            place = {"chain": chain.index, "iteration": chain.iteration - 1}
            path = files.sample_path(self.directory, chain.index, saved)
            files.write(path, arrays, provenance | place, self.teams.slabs)
            chain.accumulate(fields)
        seconds = time.monotonic() - started
        chain.seconds += seconds / self.teams.count  # so that they add up to the time that passed
        change = seconds / self.work[stage] - self.seconds_per_work
        self.seconds_per_work += 0.1 * change if self.seconds_per_work else change

    def _work_left(self, chain: Chain) -> float:
        end = min(max(self._expected_end, chain.iteration + 1), self.ends[-1])
        return self._work_between(chain.iteration, end)

    def _work_between(self, start: int, end: int) -> float:
        return float((np.diff(np.clip([0, *self.ends], start, end)) * self.work).sum())

    def _show(self, chains: list[Chain]) -> None:
        left = sum(self._work_left(chain) for chain in chains)
        share = 1 - left / (len(chains) * self._work_between(0, self._expected_end))
        done = min(chain.iteration for chain in chains)
        if done < self.plan.warmup:
            note = f"warm-up {done}/{self.plan.warmup}"
        else:
            goal = self.plan.samples_after(self._expected_end)
            about = " of about " if self.plan.target_ess else "/"
            note = f"sample {self.plan.samples_after(done)}{about}{goal}"
        recent = [rate for chain in chains for rate in chain.trace.get("acceptance", [])[-10:]]
        note += f", acceptance {np.mean(recent):.2f}"
        self.display.show("Sampling", share, note, left * self.seconds_per_work)
