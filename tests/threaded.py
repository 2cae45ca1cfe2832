"""Ranks that are threads of this process, for tests of slabs that need no MPI."""

import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cached_property
from itertools import product
from queue import Queue

import numpy as np

from manticore.parallel import Ranks

PATIENCE = 60  # seconds


class ThreadRanks(Ranks):
    def __init__(self, rank, size, mail):
        self.rank, self.size, self.mail = rank, size, mail

    def gather(self, item):
        for peer in range(self.size):
            self.mail[self.rank, peer].put(item)
        return [self.mail[peer, self.rank].get(timeout=PATIENCE) for peer in range(self.size)]

    def broadcast(self, item, source=0):
        return self.gather(item)[source]

    def sum(self, values):
        return np.sum(self.gather(np.array(values, np.float64)), axis=0)

    def exchange(self, sends, receives):
        for peer, data in sends:
            self.mail[self.rank, peer].put(bytes(data))
        for peer, data in receives:
            memoryview(data).cast("B")[:] = self.mail[peer, self.rank].get(timeout=PATIENCE)


def on_ranks(size, work):
    """Each rank's `work(ranks)`."""
    # Before Python 3.12, all instances share a lock, on which ranks in threads would wait for ever.
    for cached in gc.get_objects():
        if type(cached) is cached_property:
            cached.lock = nullcontext()
    mail = {pair: Queue() for pair in product(range(size), repeat=2)}
    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(work, [ThreadRanks(rank, size, mail) for rank in range(size)]))
