"""One Markov chain: where it stands, one iteration of it, and its checkpoint."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.forward.resolution import at_resolution
from manticore.machine import on_one_thread
from manticore.parallel import Ranks
from manticore.posterior.target import Draw, Target
from manticore.randomness import stream
from manticore.runs import files, migration
from manticore.runs.observables import Observables
from manticore.runs.plan import Plan
from manticore.runs.running import RunningMoments
from manticore.sampling.move import Moves, Place, Turn, iterate
from manticore.sampling.states import Slab, from_tree, to_tree


@dataclass
class Chain:
    """A chain after `iteration` iterations, the last of which was in `stage`.

    Random numbers follow from the seed, the chain's index and the iteration, so this is all that
    resuming needs.

    states: each move's state, by the move's name.
    trace: what each iteration recorded.
    moments: the running mean and variance of each field, over the saved samples.
    """

    index: int
    iteration: int
    stage: int
    place: Place
    states: dict[str, Any] = field(default_factory=dict)
    trace: dict[str, list[Array]] = field(default_factory=dict)
    moments: dict[str, RunningMoments] = field(default_factory=dict)
    seconds: float = 0.0

    @classmethod
    def start(
        cls, index: int, posterior: Target, plan: Plan, starts: Sequence[Array] = ()
    ) -> Chain:
        """A new chain, at one of `starts` if there are any, and otherwise at faint white noise."""
        model = posterior.model
        if starts:
            noise = starts[index % len(starts)][model.planes].astype(model.dtype)
        else:
            noise = plan.start_amplitude * model.white_noise(stream(plan.seed, "start", index))
        return cls(index, 0, -1, Place(model.device.upload(noise), posterior.initial_values()))

    def advance(
        self, stage: int, posterior: Target, moves: Moves, turn: Turn, observables: Observables
    ) -> Draw:
        """Makes one iteration of that stage. If it raises, the chain stays as it was."""
        place, states = self.place, self.states
        if stage != self.stage:
            n = place.position.shape[-1]
            states = {move.name: move.begin(states.get(move.name), n) for move in moves}
            place = place if n == posterior.model.grid.n else _refined(place, posterior, turn.rng)
        place, states = iterate(moves, place, states, turn)
        assert place.draw
        assert place.transition
        self._record(observables.of_iteration(posterior, place.draw, place.transition))
        self.place, self.states = Place(place.position, place.values), states
        self.iteration, self.stage = self.iteration + 1, stage
        return place.draw

    def accumulate(self, fields: dict[str, Array]) -> None:
        """Adds a sample's fields to the running moments."""
        for name, values in fields.items():
            if name in self.moments:
                self.moments[name].merge(RunningMoments.of(values))
            else:
                self.moments[name] = RunningMoments.of(values)

    def save(self, directory: Path, attributes: dict[str, Any], slabs: Ranks) -> None:
        """Writes a checkpoint into a run's directory, and keeps the one before it."""
        place = {"position": Slab(self.place.position), "values": self.place.values}
        tree = {
            "state": place | {"moves": to_tree(self.states)},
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
    def load(cls, directory: Path, index: int, posterior: Target, moves: Moves) -> Chain:
        """The chain in a checkpoint, on the posterior's device and slabs, whatever wrote it."""
        model = posterior.model

        def read(dataset: Any, is_field: bool) -> Any:
            if not is_field:
                return dataset[...]
            return model.device.upload(files.read_slab(dataset, model.slabs))

        with files.reading(files.checkpoint_path(directory, index)) as file:
            state, counters = migration.checkpoint_state(file), dict(file.attrs)
            values = {name: rows[...] for name, rows in state["values"].items()}
            place = Place(read(state["position"], True), values)
            states = {
                m.name: from_tree(m.begin(None, model.grid.n), state["moves"][m.name], read)
                for m in moves
            }
            trace = {name: list(rows) for name, rows in files.read_tree(file["trace"]).items()}
            moments = {
                name: RunningMoments(int(counters["samples"]), **arrays)
                for name, arrays in files.read_tree(file["moments"], model.slabs).items()
            }
        iteration, stage = int(counters["iteration"]), int(counters["stage"])
        return cls(
            index, iteration, stage, place, states, trace, moments, counters["seconds"].item()
        )

    def _record(self, row: dict[str, Array]) -> None:
        """A quantity that a stage lacks is NaN for that stage's iterations."""
        for name in row.keys() - self.trace.keys():
            self.trace[name] = [np.full_like(row[name], np.nan)] * self.iteration
        for name, rows in self.trace.items():
            rows.append(row[name] if name in row else np.full_like(rows[-1], np.nan))


def _refined(place: Place, posterior: Target, rng: np.random.Generator) -> Place:
    """The same place on the posterior's finer grid, with random modes beyond the old grid's."""
    model = posterior.model
    coarse = model.slabs.whole(model.device.to_host(place.position))
    with on_one_thread():
        noise = at_resolution(coarse, model.grid.n, rng, model.slabs)
    return Place(model.device.upload(noise), posterior.on_finer_grid(place.values, len(coarse)))
