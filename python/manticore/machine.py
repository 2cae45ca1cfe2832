"""What this machine offers: cores, memory, disk, and a cache directory."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import psutil

from manticore.errors import require

SHRINK = "Use a smaller grid, force_factor or particle_factor."
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_sharers = _gpu_sharers = 1


def share_memory(processes: int, on_this_gpu: int = 1) -> None:
    global _sharers, _gpu_sharers
    _sharers, _gpu_sharers = processes, on_this_gpu


def gpu_sharers() -> int:
    return _gpu_sharers


def gpu_names() -> list[str]:
    """The UUIDs of the NVIDIA cards that this process may use, found without starting CUDA."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(command, capture_output=True, text=True, check=False)
    return [] if listing.returncode else listing.stdout.split()


def total_memory() -> int:
    """The bytes that this process may count on."""
    return _machine_memory() // _sharers


def usable_cores() -> set[int]:
    has_affinity = hasattr(os, "sched_getaffinity")
    return os.sched_getaffinity(0) if has_affinity else set(range(os.cpu_count() or 1))


@cache
def _machine_memory() -> int:
    """Bytes of physical memory, or the container's limit if that is lower."""
    limits = [Path(name).read_text().strip() for name in _CONTAINER_LIMITS if Path(name).exists()]
    return min([int(psutil.virtual_memory().total), *(int(n) for n in limits if n.isdigit())])


def gibibytes(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB"


def require_memory(
    size: float,
    job: str,
    available: int | None = None,
    offer: str = "this machine has {}",
    advice: str = SHRINK,
) -> None:
    if available is None:
        available, offer = total_memory(), offer if _sharers == 1 else "each rank has {}"
    require(
        size <= available,
        f"{job} needs about {gibibytes(size)} of memory, but {offer.format(gibibytes(available))}. "
        + advice,
    )


def require_space(directory: Path, size: float, job: str, advice: str) -> None:
    """`directory` need not exist yet."""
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
