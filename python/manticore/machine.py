"""What this machine offers: cores, memory, disk, and a cache directory."""

import os
import resource
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path

import psutil
from threadpoolctl import ThreadpoolController

from manticore.errors import require

SHRINK = "Use a smaller grid, force_factor or particle_factor."
_OWN_GROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_sharers = _gpu_sharers = 1
_pools = cache(ThreadpoolController)


def on_one_thread() -> AbstractContextManager[object]:
    """Within this, BLAS and LAPACK use one thread, so their rounding is the same with any number
    of cores."""
    return _pools().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


def share_memory(processes: int, on_this_gpu: int = 1) -> None:
    """Records how many `processes` share this machine's memory, and how many share this GPU's."""
    global _sharers, _gpu_sharers
    _sharers, _gpu_sharers = processes, on_this_gpu


def gpu_sharers() -> int:
    """How many processes use this one's GPU, counting itself."""
    return _gpu_sharers


def gpu_names() -> list[str]:
    """The UUIDs of the NVIDIA cards that this process may use, found without starting CUDA."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(command, capture_output=True, text=True, check=False)
    return [] if listing.returncode else listing.stdout.split()


def total_memory() -> int:
    """The bytes of memory that this process may count on: its share of the machine's, within any
    limit from a container, a scheduler or `ulimit`."""
    return min([_machine_memory() // _sharers, *_process_limits()])


def usable_cores() -> set[int]:
    """The numbers of the cores on which the system allows this process to run."""
    has_affinity = hasattr(os, "sched_getaffinity")
    return os.sched_getaffinity(0) if has_affinity else set(range(os.cpu_count() or 1))


@cache
def _machine_memory() -> int:
    """Bytes of physical memory, or the limit of a container or a scheduler if that is lower."""
    limits = [int(psutil.virtual_memory().total)]
    for path in _cgroup_limit_files():
        with suppress(OSError, ValueError):  # no such group, or the word "max"
            limits.append(int(path.read_text()))
    return min(limits)


def _cgroup_limit_files() -> Iterator[Path]:
    """The files that limit the memory of this process's control group, and of all above it. Slurm
    limits the job, but runs it in a subgroup."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for _, controllers, name in (line.split(":", 2) for line in lines):
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:
                yield _CGROUPS / level / "memory.max"
            elif "memory" in controllers.split(","):
                yield _CGROUPS / controllers / level / "memory.limit_in_bytes"


@cache
def _process_limits() -> list[int]:
    """What `ulimit -v` and `ulimit -d` leave, beyond the libraries and all else that is mapped."""
    used = psutil.Process().memory_info()
    kinds = {resource.RLIMIT_AS: used.vms, resource.RLIMIT_DATA: getattr(used, "data", 0)}
    limits = [(resource.getrlimit(kind)[0], taken) for kind, taken in kinds.items()]
    return [max(limit - taken, 0) for limit, taken in limits if limit != resource.RLIM_INFINITY]


def gibibytes(size: float) -> str:
    """A `size` in bytes as text, such as "1.5 GiB"."""
    return f"{size / 2**30:,.1f} GiB"


def require_memory(
    size: float,
    job: str,
    available: int | None = None,
    offer: str = "this machine has {}",
    advice: str = SHRINK,
) -> None:
    """Raises an `InputError` that names `job` and gives `advice`, if `size` bytes do not fit.

    available: the bytes to compare with; by default `total_memory()`.
    offer: the words for that amount in the message, with {} for the number.
    """
    if available is None:
        available, offer = total_memory(), offer if _sharers == 1 else "each rank has {}"
        offer = "ulimit leaves {}" if available in _process_limits() else offer
    require(
        size <= available,
        f"{job} needs about {gibibytes(size)} of memory, but {offer.format(gibibytes(available))}. "
        + advice,
    )


def require_space(directory: Path, size: float, job: str, advice: str) -> None:
    """Raises an `InputError` that names `job`, unless the disk of `directory` has `size` bytes
    free. The directory need not exist yet."""
    absolute = directory.absolute()
    free = shutil.disk_usage(next(p for p in [absolute, *absolute.parents] if p.exists())).free
    require(
        size <= free,
        f"{job} needs about {gibibytes(size)} of disk, but {directory} has "
        f"{gibibytes(free)} free. {advice}",
    )


def cache_directory() -> Path:
    """Where downloads and calibrations are kept: $MANTICORE_CACHE, or the user's cache."""
    import pooch

    return Path(os.environ.get("MANTICORE_CACHE") or pooch.os_cache("manticore"))
