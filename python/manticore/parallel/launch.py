"""Joining the processes that mpirun or srun started, and dividing a machine among them."""

from __future__ import annotations

import os
import sys
import traceback
from functools import cache
from importlib import import_module
from typing import Any, NoReturn

from threadpoolctl import threadpool_limits

from manticore import machine
from manticore.compiled import core
from manticore.errors import extra, require
from manticore.parallel.ranks import ALONE, Ranks

# The variables for the number of ranks, the rank, and the rank on its machine. Slurm is last,
# because mpirun's own helpers may be a step of it.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"),
    ("PMI_SIZE", "PMI_RANK", "MPI_LOCALRANKID"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID"),
)
_joined: list[Any] = []


def launched() -> tuple[int, int, int]:
    """The number of ranks, this one's rank, and its rank on this machine, without starting MPI."""
    if os.environ.get("MANTICORE_MPI") != "0":
        for names in _LAUNCHERS:
            size, rank, local = (os.environ.get(name) for name in names)
            if size:
                return int(size), int(rank or 0), int(local or os.environ.get("SLURM_LOCALID", "0"))
    return 1, 0, 0


@cache
def world() -> Ranks:
    """All the ranks that were launched together, or this process alone. It needs mpi4py only if
    there are several.

    Call it before any other work. It divides each machine's cores, memory and GPUs among its ranks,
    and makes an uncaught exception on one rank end them all.
    """
    size, _, local_rank = launched()
    if size == 1:
        return ALONE
    gpu = _choose_gpu(local_rank)
    extra("mpi4py", "mpi")
    from manticore.parallel.mpi import MpiRanks

    ranks = MpiRanks()
    require(
        ranks.size == size,
        f"{size} ranks were launched, but MPI joined {ranks.size}. Use the launcher of the MPI "
        "that mpi4py uses, or for separate jobs set MANTICORE_MPI=0.",
    )
    _joined.append(ranks)
    sys.excepthook = lambda *error: fail("".join(traceback.format_exception(*error)))
    _divide_machine(ranks.on_this_machine(), gpu)
    return ranks.split(0)  # so that its notices are not those of a failure


def fail(message: str) -> NoReturn:
    """Prints `message` to standard error, and exits with status 1, along with any other ranks."""
    if _joined:
        _joined[0].abort(message, sys.__stderr__)
    sys.exit(message)


def _choose_gpu(local_rank: int) -> tuple[str, ...]:
    """The ranks take the cards in turn. Those that get the same card get the same result.

    CUDA reads the variable when it starts, which may be when MPI does.
    """
    cards = machine.gpu_names()
    every = ",".join(map(str, range(len(cards)))) or str(local_rank)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", every).split(",")
    os.environ["CUDA_VISIBLE_DEVICES"] = chosen = visible[local_rank % len(visible)]
    return chosen, *cards  # a scheduler may show each rank a different card as number 0


def _divide_machine(neighbours: Ranks, gpu: tuple[str, ...]) -> None:
    machine.share_memory(neighbours.size, neighbours.gather(gpu).count(gpu))
    cores = machine.usable_cores()
    sharing = sum(bool(cores & theirs) for theirs in neighbours.gather(cores))
    if "OMP_NUM_THREADS" not in os.environ:
        core.set_thread_count(max(len(cores) // sharing, 1))
    import_module("scipy.linalg")  # only libraries that are loaded get the limit
    threadpool_limits(core.thread_count(), user_api="blas")
