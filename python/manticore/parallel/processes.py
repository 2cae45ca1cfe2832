"""Ranks that this process starts on its own machine, with no MPI. They share chains, not slabs."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from manticore.arrays import Array
from manticore.compiled import core
from manticore.errors import InputError, require
from manticore.parallel.ranks import Item, Ranks, Result


def in_processes(count: int, work: Callable[[Ranks], Result]) -> Result:
    """Calls `work(ranks)` here and in `count` − 1 new processes, which divide this one's threads
    among them. It returns this one's result. `work` must be picklable.

    An error in any of them is raised here, and none outlives this call or this process.
    """
    context, threads = multiprocessing.get_context("spawn"), core.thread_count()
    notices, each = context.RawArray("b", count), max(threads // count, 1)
    pipes = [context.Pipe() for _ in range(1, count)]
    helpers = [
        context.Process(target=_help, args=(work, rank, [theirs], notices, each), daemon=True)
        for rank, (_, theirs) in enumerate(pipes, 1)
    ]
    try:
        for helper, (_, theirs) in zip(helpers, pipes, strict=True):
            helper.start()
            theirs.close()
        core.set_thread_count(each)
        with threadpool_limits(each, user_api="blas"):
            result = work(_LocalRanks(0, [ours for ours, _ in pipes], notices))
        for helper in helpers:
            helper.join()
        return result
    finally:
        core.set_thread_count(threads)
        for helper in helpers:
            if helper.is_alive():
                helper.kill()
                helper.join()


@dataclass(frozen=True)
class _Failure:
    error: Exception


class _LocalRanks(Ranks):
    """Every message goes through the root, which has a pipe to each of the others."""

    def __init__(self, rank: int, pipes: Sequence[Connection], notices: Any) -> None:
        self.rank, self.size = rank, len(notices)
        self._pipes, self._notices = pipes, notices

    def gather(self, item: Item) -> list[Item]:
        if not self.is_root:
            self._pipes[0].send(item)
            return self._pipes[0].recv()  # type: ignore[no-any-return]
        items = [item, *map(_received, self._pipes)]
        for pipe in self._pipes:
            pipe.send(items)
        return items

    def broadcast(self, item: Item, source: int = 0) -> Item:
        return self.gather([item] if self.rank == source else [])[source][0]

    def sum(self, values: ArrayLike) -> Array:
        return np.asarray(np.sum(self.gather(np.array(values, np.float64)), axis=0))

    def split(self, group: int) -> Ranks:
        members = self.gather(group).count(group)
        require(members in (1, self.size), "Slabs need MPI.")
        return self if members == self.size else Ranks()

    def notify(self) -> None:
        self._notices[self.rank] = 1

    def notices(self) -> set[int]:
        """A process that has ended counts too, so that the root soon finds out."""
        found = {rank for rank, notice in enumerate(self._notices) if notice}
        if self.is_root and len(multiprocessing.active_children()) < self.size - 1:
            self.notify()
            found.add(self.size)
        return found - {self.rank}


def _received(pipe: Connection) -> Any:
    try:
        item = pipe.recv()
    except (EOFError, ConnectionError):
        raise InputError(
            "One of the run's processes was ended, perhaps for lack of memory. Run the same "
            "command with parallel.processes = 1 to resume."
        ) from None
    if isinstance(item, _Failure):
        raise item.error
    return item


def _help(
    work: Callable[[Ranks], object], rank: int, pipes: list[Connection], notices: Any, threads: int
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the root hears it, and tells the others
    threading.Thread(target=_end_with_the_root, daemon=True).start()
    core.set_thread_count(threads)
    try:
        with threadpool_limits(threads, user_api="blas"):
            work(_LocalRanks(rank, pipes, notices))
    except Exception as error:
        with suppress(OSError):
            pipes[0].send(_Failure(error))


def _end_with_the_root() -> None:
    root = multiprocessing.parent_process()
    assert root
    wait([root.sentinel])
    os._exit(1)
