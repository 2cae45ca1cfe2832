"""`Ranks` over mpi4py. Importing this starts MPI."""

from __future__ import annotations

import os
import pickle
import time
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from mpi4py import MPI
from mpi4py.util import pkl5
from numpy.typing import ArrayLike

from manticore.arrays import Array
from manticore.communicator import Messages
from manticore.parallel.ranks import Item, Ranks

_FIELD, _OBJECT, _NOTICE = range(3)
_LARGEST_MESSAGE = 2**30  # bytes: before MPI 4, counts have 32 bits
_GRACE = 1.0  # seconds


class MpiRanks(Ranks):
    """The processes of one MPI communicator.

    Set MANTICORE_CUDA_AWARE_MPI=1 if that MPI can send straight from a GPU's memory.
    """

    def __init__(self, communicator: Any = MPI.COMM_WORLD) -> None:
        self._communicator = pkl5.Intracomm(communicator)  # which can send objects of any size
        self.rank, self.size = communicator.rank, communicator.size
        self.reads_devices = os.environ.get("MANTICORE_CUDA_AWARE_MPI") == "1"
        self._noticed: set[int] = set()

    def sum(self, values: ArrayLike) -> Array:
        """The float64 sum of `values` over the ranks. The root adds them, and sends all
        the result."""
        own = np.array(values, np.float64, order="C")
        total = np.empty_like(own)
        # Allreduce need not round alike on every rank, which could then take different branches.
        self._communicator.Reduce(own, total)
        self._communicator.Bcast(total)
        return total

    def gather(self, item: Item) -> list[Item]:
        """The list of every rank's `item`, on every rank.

        The small items go in one message, and each large one in a broadcast of its own.
        """
        own = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
        is_small = len(own) <= _LARGEST_MESSAGE // self.size
        parts = MPI.Intracomm.allgather(self._communicator, own if is_small else None)
        return [
            pickle.loads(self.broadcast(own, source) if part is None else part)
            for source, part in enumerate(parts)
        ]

    def broadcast(self, item: Item, source: int = 0) -> Item:
        """The `item` of rank `source`, on every rank. It is pickled, and may have any size."""
        return self._communicator.bcast(item, source)  # type: ignore[no-any-return]

    def in_turn(self, item: Item) -> Iterator[Item]:
        """Yields every rank's `item` on the root. Each other rank waits until the root asks for its
        own, and yields nothing."""
        if not self.is_root:
            self._communicator.ssend(item, 0, _OBJECT)
            return
        yield item
        for source in range(1, self.size):
            yield self._communicator.recv(None, source, _OBJECT)

    def exchange(self, sends: Messages, receives: Messages) -> None:
        """Starts every receive and send, in pieces of at most 1 GiB, and waits for them all."""
        requests = [self._communicator.Irecv(*piece, _FIELD) for piece in _pieces(receives)]
        requests += [self._communicator.Isend(*piece, _FIELD) for piece in _pieces(sends)]
        MPI.Request.Waitall(requests)

    def split(self, group: int) -> Ranks:
        """The ranks that give the same `group`, in their present order, on a new communicator."""
        return _ranks_of(self._communicator.Split(int(group), self.rank))

    def on_this_machine(self) -> Ranks:
        """The ranks that share this one's memory, itself among them."""
        return _ranks_of(self._communicator.Split_type(MPI.COMM_TYPE_SHARED))

    def notify(self) -> None:
        """Sends every other rank an empty message, and does not wait for it to arrive."""
        for peer in set(range(self.size)) - {self.rank}:
            self._communicator.Isend(b"", peer, _NOTICE).Free()

    def notices(self) -> set[int]:
        """The other ranks whose `notify` has arrived so far. It never waits."""
        status = MPI.Status()
        while self._communicator.Iprobe(tag=_NOTICE, status=status):
            self._communicator.Recv(bytearray(), status.source, _NOTICE)
            self._noticed.add(status.source)
        return self._noticed

    def abort(self, message: str, stream: Any) -> NoReturn:
        """Ends every rank. Of those that fail together, only the lowest prints its message."""
        self.notify()
        deadline = time.monotonic() + _GRACE
        while time.monotonic() < deadline and len(self.notices()) < self.size - 1:
            time.sleep(0.01)
        if self.rank < min(self.notices(), default=self.size):
            print(message, file=stream, flush=True)
        else:
            time.sleep(10 * _GRACE)  # the lowest ends this one sooner
        self._communicator.Abort(1)
        raise SystemExit(1)


def _ranks_of(communicator: Any) -> Ranks:
    return MpiRanks(communicator) if communicator.size > 1 else Ranks()


def _pieces(messages: Messages) -> Iterator[tuple[memoryview, int]]:
    for peer, data in messages:
        memory = memoryview(data).cast("B")
        for start in range(0, len(memory), _LARGEST_MESSAGE):
            yield memory[start : start + _LARGEST_MESSAGE], peer
