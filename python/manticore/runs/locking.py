"""Keeping a second writer out of a directory."""

from __future__ import annotations

import errno
import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from manticore.errors import InputError, require
from manticore.parallel import ALONE, Ranks

# NFS, Lustre and Cray's DVS. Python has no name for the last, which is the kernel's ENOTSUPP.
_NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, 524}
_RENEWAL, _EXPIRY = 15.0, 120.0  # seconds; NFS may show a file's time a minute late


@contextmanager
def locked(
    directory: Path,
    partials: Sequence[str] = (".run.h5.*.partial", "chain-*/.*.partial"),
    ranks: Ranks = ALONE,
) -> Iterator[None]:
    """Keeps any writer but `ranks` out, and clears the partial files of one that was killed."""

    def claim() -> None:
        require(not directory.is_file(), f"{directory} is a file, not a directory.")
        directory.mkdir(parents=True, exist_ok=True)
        lock = held.enter_context((directory / ".lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another process is already running in {directory}.") from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            held.enter_context(_leased(directory / ".lease"))
        for partial in [path for pattern in partials for path in directory.glob(pattern)]:
            partial.unlink()

    with ExitStack() as held:
        ranks.on_root(claim)
        yield
        ranks.wait()


@contextmanager
def _leased(lease: Path) -> Iterator[None]:
    """Where there are no locks, the writer names itself in a file, and keeps that fresh."""
    if _has_lapsed(lease):
        lease.unlink(missing_ok=True)
    try:
        with lease.open("x", encoding="utf-8") as file:
            file.write(f"{socket.gethostname()} {os.getpid()}")
    except FileExistsError:
        raise InputError(
            f"Another process is already running in {lease.parent}. If it was killed, try again "
            f"in {_EXPIRY:.0f} s, or delete {lease}."
        ) from None

    def renew() -> None:
        while not ended.wait(_RENEWAL):
            with suppress(OSError):
                os.utime(lease)

    ended = threading.Event()
    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        lease.unlink(missing_ok=True)


def _has_lapsed(lease: Path) -> bool:
    try:
        host, _, process = lease.read_text(encoding="utf-8").partition(" ")
        age = time.time() - lease.stat().st_mtime
    except FileNotFoundError:
        return False
    is_local = host == socket.gethostname() and process.isdecimal()
    return age > _EXPIRY or (is_local and not psutil.pid_exists(int(process)))
