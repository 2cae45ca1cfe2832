"""Runs a config's chains in processes of their own, where that is faster than threads."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from manticore.compiled import core
from manticore.config.job import Job
from manticore.config.schema import Config
from manticore.errors import require, require_count
from manticore.machine import total_memory
from manticore.parallel import Ranks, world
from manticore.parallel.processes import in_processes
from manticore.runs import Run
from manticore.runs.stopping import stopping_on_request

_LEAST_BUSY = 0.8  # the share of the threads that the processes must be able to use
_MOST_MEMORY = 0.5  # the share of the machine's that their models may take


def run_side_by_side(config: Config, directory: Path, max_time: float | None = None) -> Run:
    """As `Job.run`, on the ranks of MPI if there are any, and otherwise on `process_count`."""
    job = Job(config, world())
    if world().size > 1 or (count := process_count(job)) == 1:
        return job.run(directory, max_time=max_time)
    return in_processes(count, partial(_run, config, directory, max_time))


def process_count(job: Job) -> int:
    """`parallel.processes`, or else the most that share the chains evenly and fit the machine."""
    config, chains, threads = job.config, job.plan.chains, core.thread_count()
    if (given := config.parallel.processes) is not None:
        require_count("parallel.processes", given)
        require(chains % given == 0, f"{given} processes cannot share {chains} chains evenly.")
        return given
    if config.device != "cpu":
        return 1
    most = min(chains, threads, int(_MOST_MEMORY * total_memory() / job.least_memory))
    counts = (n for n in range(2, most + 1) if chains % n == 0)
    return max((n for n in counts if threads // n * n >= _LEAST_BUSY * threads), default=1)


def _run(config: Config, directory: Path, max_time: float | None, ranks: Ranks) -> Run:
    parallel = config.parallel.model_copy(update={"ranks_per_chain": None})
    with stopping_on_request():
        job = Job(config.model_copy(update={"parallel": parallel}), ranks)
        return job.run(directory, max_time=max_time)
