"""One Markov chain: its state, one iteration of it, and its checkpoint."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from manticore.ares.messenger import Messenger
from manticore.ares.sweeps import gibbs_iteration
from manticore.arrays import Array
from manticore.devices import Device
from manticore.fourier import Band
from manticore.parallel import ALONE, Ranks
from manticore.posterior.target import Draw, Target
from manticore.randomness import stream
from manticore.runs import files
from manticore.runs.observables import Observables
from manticore.runs.plan import Plan
from manticore.runs.running import RunningMoments
from manticore.sampling import Sampler, Transition
from manticore.sampling.adaptation.coordinates import for_a_new_stage
from manticore.sampling.joint import preconditioned_iteration
from manticore.sampling.plain import Iteration, State, plain_iteration, replayed_iteration
from manticore.sampling.replay import Replay


@dataclass
class Chain:
    """Random numbers follow from the seed, the chain's index and the iteration, so this is all
    that resuming needs."""

    index: int
    iteration: int
    stage: int
    state: State
    trace: dict[str, list[Array]] = field(default_factory=dict)
    moments: dict[str, RunningMoments] = field(default_factory=dict)
    seconds: float = 0.0

    @classmethod
    def start(
        cls, index: int, posterior: Target, plan: Plan, starts: Sequence[Array] = ()
    ) -> Chain:
        model = posterior.model
        if starts:
            noise = starts[index % len(starts)][model.planes].astype(model.dtype)
        else:
            noise = plan.start_amplitude * model.white_noise(stream(plan.seed, "start", index))
        centres = np.array([p.centre for p in posterior.primordial.parameters], float)
        state = State(model.device.upload(noise), posterior.initial_theta(), {}, centres)
        return cls(index, 0, -1, state)

    def advance(self, stage: int, iteration: Iteration, observables: Observables) -> Draw:
        """If the iteration raises, the chain stays as it was."""
        state = self.state if stage == self.stage else _entering(iteration, self.state)
        self.state, end, transition = _kind_of(iteration.sampler)(iteration, state)
        self._record(observables.of_iteration(iteration.stage.posterior.model, end, transition))
        self.iteration, self.stage = self.iteration + 1, stage
        return end

    def accumulate(self, fields: dict[str, Array]) -> None:
        for name, values in fields.items():
            if name in self.moments:
                self.moments[name].merge(RunningMoments.of(values))
            else:
                self.moments[name] = RunningMoments.of(values)

    def save(self, directory: Path, attributes: dict[str, Any], slabs: Ranks) -> None:
        tree = {
            "state": vars(self.state),
            "trace": {name: np.array(rows) for name, rows in self.trace.items()},
            "moments": {
                name: {"mean": m.mean, "squares": m.squares} for name, m in self.moments.items()
            },
        }
        samples = self.moments["noise"].count if self.moments else 0
        counters = {"iteration": self.iteration, "stage": self.stage, "seconds": self.seconds}
        path = files.checkpoint_path(directory, self.index)
        previous = files.previous_checkpoint_path(directory, self.index)
        files.write(path, tree, attributes | counters | {"samples": samples}, slabs, previous)

    @staticmethod
    def recover(directory: Path, index: int) -> bool:
        """Whether there is a checkpoint to load. A damaged one is set aside for the one before."""
        newest = files.checkpoint_path(directory, index)
        whole = files.whole_checkpoint(directory, index)
        if whole != newest and newest.exists():
            newest.replace(newest.with_suffix(".damaged"))
            fallback = "the one before it" if whole else "the start"
            print(f"{newest} is damaged. That chain goes on from {fallback}.", file=sys.stderr)
        if whole and whole != newest:
            whole.replace(newest)
        return bool(whole)

    @classmethod
    def load(
        cls, directory: Path, index: int, slabs: Ranks = ALONE, device: Device | None = None
    ) -> Chain:
        with files.reading(files.checkpoint_path(directory, index)) as file:
            tree, counters = files.read_tree(file, slabs, device), dict(file.attrs)
        tree["trace"] = {name: list(rows) for name, rows in tree["trace"].items()}
        tree["moments"] = {
            name: RunningMoments(int(counters["samples"]), **arrays)
            for name, arrays in tree["moments"].items()
        }
        tree["state"] = State(**tree["state"])
        iteration, stage = int(counters["iteration"]), int(counters["stage"])
        return cls(index, iteration, stage, **tree, seconds=float(counters["seconds"]))

    def _record(self, row: dict[str, Array]) -> None:
        """A quantity that a stage lacks is NaN for that stage's iterations."""
        for name in row.keys() - self.trace.keys():
            self.trace[name] = [np.full_like(row[name], np.nan)] * self.iteration
        for name, rows in self.trace.items():
            rows.append(row[name] if name in row else np.full_like(rows[-1], np.nan))


def _kind_of(
    sampler: Sampler | Messenger,
) -> Callable[[Iteration, State], tuple[State, Draw, Transition]]:
    if isinstance(sampler, Messenger):
        return gibbs_iteration
    if isinstance(sampler, Replay):
        return replayed_iteration
    return preconditioned_iteration if sampler.preconditioned else plain_iteration


def _entering(iteration: Iteration, state: State) -> State:
    """The state with which a stage begins. A finer grid gets random modes beyond the old one's."""
    model, sampler = iteration.stage.posterior.model, iteration.sampler
    coarse = [Band.whole(state.position.shape[-1])]
    same_grid = coarse[0].n == model.grid.n
    memory = for_a_new_stage(state.memory, coarse[0].n, model.grid.n)
    memory["sampler"] = sampler.begin(memory.get("sampler") if same_grid else None)
    if same_grid:
        return replace(state, memory=memory)

    isotropic, upload = model.isotropic, model.device.upload
    noise = upload(model.white_noise(iteration.rng))
    noise += isotropic.merge([upload(state.position) - isotropic.split(noise, coarse)[0]], coarse)
    theta = state.theta.copy()
    theta[0] += 3 * np.log(coarse[0].n / model.grid.n)
    return State(noise, theta, memory, state.primordial)
