"""Carries one chain of a finished run on, with one of three samplers, and saves its trace.

python bench/speed/sampler_chain.py RUN {default,exact,borg} MINUTES OUT.npz [CHAIN]

"default" is the run's own sampler. "exact" is the adjusted one, in the run's learnt coordinates.
"borg" is BORG's recipe. The last two first tune their step size, which is not counted.
Minutes are CPU time, so give the chain one thread.
"""

import argparse
import time
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import manticore as mc
from manticore.arrays import Field
from manticore.config import Job
from manticore.config.job import SAMPLERS
from manticore.config.loading import validated
from manticore.randomness import stream, white_noise_like
from manticore.runs import files
from manticore.runs.chain import Chain
from manticore.runs.observables import Observables
from manticore.sampling import Place, Turn
from manticore.sampling.kernel import Memory, P, Phase, Sampler, Transition
from manticore.sampling.schemes import moves_of
from manticore.sampling.splitting import LEAPFROG, integrate, newtonian_kick
from manticore.storage import atomically


@dataclass(frozen=True)
class BorgRecipe:
    """Identity mass, a step uniform up to `largest_step`, and 1 to 50 steps."""

    largest_step: float
    preconditioned: bool = False

    def begin(self, previous: Memory | None) -> Memory:
        return {}

    def step(
        self,
        target: Callable[[Field], P],
        start: P,
        memory: Memory,
        rng: np.random.Generator,
        phase: Phase,
        ranks: mc.Ranks,
    ) -> tuple[P, Transition, Memory]:
        size, count = rng.uniform(0, self.largest_step), int(rng.integers(1, 51))
        momentum = white_noise_like(rng, start.position)
        path = integrate(target, start, momentum, newtonian_kick, LEAPFROG, size, count)
        transition = path.transition()
        return (path.end if rng.random() < transition.acceptance else start), transition, memory


def best_largest_step(sizes: np.ndarray, acceptances: np.ndarray) -> float:
    """The cut that gives a pilot's trajectories the largest mean squared jump."""
    order = np.argsort(sizes)
    jumps = np.cumsum((acceptances * sizes**2)[order]) / np.arange(1, len(sizes) + 1)
    return float(sizes[order][jumps.argmax()])


def main(directory: Path, kind: str, minutes: float, out: Path, index: int) -> None:
    run = mc.open_run(directory)
    job = Job(validated(tomllib.loads(run.config)))
    posterior, observables = job.posterior, Observables(job.posterior)
    options = job.plan.move_options(mc.Stage(posterior, 1.0))
    warm = Chain.load(directory, index, posterior, moves_of(job.sampler, posterior, options))
    chain, rng = Chain(index, 0, 0, warm.place, warm.states), stream(job.plan.seed, kind, index)

    def advance(sampler: Sampler, phase: Phase, count: int = 1) -> None:
        moves = moves_of(sampler, posterior, options)
        for _ in range(count):
            chain.advance(0, posterior, moves, Turn(rng, phase), observables)

    sampler: Sampler = job.sampler
    if kind == "exact":
        sampler = SAMPLERS["mclmc-adjusted"]
        state = chain.states["field"]
        chain.states["field"] = replace(state, sampler=sampler.begin(state.sampler))
        advance(sampler, Phase.SETTLING, 20)
    elif kind == "borg":
        with files.reading(files.sample_path(directory, index, run.plan.samples - 1)) as file:
            chain = Chain(index, 0, -1, Place(file["noise"][...], {"galaxies": file["theta"][...]}))
        advance(BorgRecipe(1 / job.grid.n), Phase.SETTLING, 3200 // job.grid.n)
        pilot = (np.array(chain.trace[name]) for name in ("step_size", "acceptance"))
        sampler = BorgRecipe(best_largest_step(*pilot))
    print(sampler, flush=True)

    first, started = chain.iteration, time.process_time()
    while time.process_time() - started < 60 * minutes:
        advance(sampler, Phase.SAMPLING, 10)
        trace = {name: rows[first:] for name, rows in chain.trace.items()}
        seconds = time.process_time() - started
        with atomically(out) as partial, partial.open("wb") as file:
            np.savez(file, seconds=seconds, names=[p.name for p in run.parameters], **trace)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("kind", choices=["default", "exact", "borg"])
    parser.add_argument("minutes", type=float)
    parser.add_argument("out", type=Path)
    parser.add_argument("index", type=int, nargs="?", default=0)
    main(**vars(parser.parse_args()))
