"""How much of an iteration a GPU spends outside the core's kernels. That bounds the host's share,
because CuPy's own kernels count as outside too.

python bench/speed/gpu_iteration.py PRESET [KEY=VALUE ...]

One chain starts from random noise on the final posterior, with steps so short that its trajectories
have their full length.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from manticore.config import Job, load_config
from manticore.devices import get_device
from manticore.randomness import stream
from manticore.runs import Stage, files
from manticore.runs.chain import Chain
from manticore.runs.observables import Observables
from manticore.sampling import Phase, Turn
from manticore.sampling.schemes import moves_of

SETTINGS = [
    "device=cuda",
    "priors.moment_simulations=10",
    "sampler.start_amplitude=1",
    "sampler.initial_step_size=1e-5",
]


@contextmanager
def timed(name: str) -> Iterator[None]:
    core, start = get_device("cuda").core, time.perf_counter()
    core.start_clock()
    yield
    inside = sum(seconds for _, seconds in core.stop_clock().values())
    total = time.perf_counter() - start
    outside = total - inside
    print(f"{name:24}{total:9.3f} s, of which {outside:.3f} s outside: {outside / total:.1%}")


def main(preset: str, changes: list[str]) -> None:
    with timed("Setting up"):
        job = Job(load_config(preset, [*SETTINGS, *changes]))
        posterior, observables = job.posterior, Observables(job.posterior)
        chain = Chain.start(0, posterior, job.plan)
        moves = moves_of(job.sampler, posterior, job.plan.move_options(Stage(posterior, 1.0)))
    with timed("Calibrating"):
        posterior.prepare(lambda done, total: None, job.teams)
    with timed("A first gradient"):
        posterior.at(chain.place.position, chain.place.values)
    for phase in Phase.LEARNING, Phase.SAMPLING:
        rng = stream(0, "bench", chain.iteration)
        with timed(f"An iteration, {phase.name.lower()}"):
            draw = chain.advance(0, posterior, moves, Turn(rng, phase), observables)
        print(f"    {chain.trace['gradients'][-1]:.0f} gradients")
    with tempfile.TemporaryDirectory() as folder:
        with timed("Saving a sample"):
            arrays, fields = observables.of_sample(draw)
            files.write(Path(folder, "sample.h5"), arrays, {})
            chain.accumulate(fields)
        with timed("A checkpoint"):
            chain.save(Path(folder), {}, job.teams.slabs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("preset")
    parser.add_argument("changes", nargs="*", metavar="KEY=VALUE")
    main(**vars(parser.parse_args()))
