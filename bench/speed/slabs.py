"""The time, traffic and memory of a config's posterior, on all the ranks that were launched.

    mpirun -n 4 python bench/speed/slabs.py 2mpp-quick --set grid.n=128 [--run DIRECTORY]

It times the value and gradient on a random field, and counts what the busiest rank sends. On a
uniform field that is the FFTs' transposes and the stencils' ghosts; the rest follows displacements.
With --run, it makes a few iterations there instead, saves them, and gives each rank's peak memory
above what it held after its imports.
"""

import argparse
import resource
import statistics
import timeit
from collections import Counter
from pathlib import Path

import psutil

import manticore as mc
from manticore.compiled import core
from manticore.config import Job, load_config
from manticore.randomness import stream

SHORT_RUN = ["sampler.chains=1", "sampler.warmup=5", "sampler.samples=2", "sampler.thin=1"]
SHORT_RUN += ["sampler.max_steps=6", "sampler.stages=[]", "sampler.parameter_trajectories=1"]


def counting(ranks):
    """A tally of what these ranks send from now on."""
    tally, exchange, total = Counter(), ranks.exchange, ranks.sum

    def counted_exchange(sends, receives):
        tally.update(bytes=sum(memoryview(data).nbytes for _, data in sends), exchanges=1)
        exchange(sends, receives)

    def counted_sum(values):
        result = total(values)
        tally.update(bytes=result.nbytes, sums=1)
        return result

    ranks.exchange, ranks.sum = counted_exchange, counted_sum
    return tally


def gradient(job, repeats):
    posterior, ranks = job.posterior, job.teams.slabs
    noise, theta = posterior.model.white_noise(stream(0, "bench")), posterior.initial_theta()
    posterior(noise, theta)
    times = timeit.repeat(lambda: posterior(noise, theta), repeat=repeats, number=1)
    lines = [f"{statistics.median(times):.3f} s, the best {min(times):.3f} s"]
    tally = counting(ranks)
    for name, amplitude in {"random": 1, "uniform": 1e-6}.items() if ranks.size > 1 else ():
        tally.clear()
        posterior(amplitude * noise, theta)
        sent = max(ranks.gather(dict(tally)), key=lambda own: own["bytes"])
        lines.append(
            f"{name}: {sent['bytes'] / 1e6:,.0f} MB in {sent['exchanges']} exchanges "
            f"and {sent['sums']} sums"
        )
    return lines


def memory(job, directory):
    import scipy.stats  # noqa: F401, so that it is not counted

    assert job.selection
    before = psutil.Process().memory_info().rss
    job.run(directory, progress=False)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    each = job.teams.slabs.gather(f"{(peak - before) / 2**20:,.0f}")
    return [f"{', '.join(each)} MiB above {before / 2**20:,.0f} MiB"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("config")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--run", type=Path)
    options, world = parser.parse_args(), mc.world()
    changes = ["priors.moments=false", *SHORT_RUN, *options.set]
    job = Job(load_config(options.config, changes), world)
    lines = memory(job, options.run) if options.run else gradient(job, options.repeats)
    if world.is_root:
        print(f"{world.size} × {core.thread_count()} threads:", "; ".join(lines))
