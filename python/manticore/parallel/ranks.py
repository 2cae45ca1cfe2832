"""Processes that work together, on items of an ensemble or on slabs of one box."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from manticore import arrays
from manticore.arrays import Array, Field
from manticore.devices import beside, dot, on_host
from manticore.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
Messages = Sequence[tuple[int, Any]]
"""Each is a peer's rank, and contiguous memory."""


class Ranks:
    """This base is one process alone. With several, each must make the same calls in the same
    order, unless a method says otherwise."""

    rank, size = 0, 1
    reads_devices = False
    """Whether `exchange` takes a GPU's memory."""

    def sum(self, values: ArrayLike) -> Array:
        """In float64, and the same to the last bit on every rank."""
        return np.asarray(values, np.float64)

    def gather(self, item: Item) -> list[Item]:
        """Every rank's, on every rank."""
        return [item]

    def broadcast(self, item: Item, source: int = 0) -> Item:
        return item

    def in_turn(self, item: Item) -> Iterator[Item]:
        """Every rank's, on the root alone, which gets each only when it asks for it."""
        yield item

    def exchange(self, sends: Messages, receives: Messages) -> None:
        """Messages between two ranks pair up in order."""

    def split(self, group: int) -> Ranks:
        """The ranks that give the same number."""
        return self

    def notify(self) -> None:
        """Tells the others, which need not be listening. Any one rank may call it."""

    def notices(self) -> set[int]:
        """The other ranks whose `notify` has arrived so far. Any one rank may call it."""
        return set()

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def wait(self) -> None:
        """Until every rank is here."""
        self.sum(0)

    def any(self, condition: object) -> bool:
        return bool(self.sum(bool(condition)))

    def on_root(self, work: Callable[[], Result]) -> Result:
        """Only the root does the work, but every rank gets its result or its refusal."""
        outcome: Any = None
        try:
            outcome = work() if self.is_root else None
        except InputError as error:
            outcome = error
        if isinstance(outcome := self.broadcast(outcome), InputError):
            raise outcome
        return outcome  # type: ignore[no-any-return]

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """This rank's. It needs no other rank."""
        return items[self.rank :: self.size]

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Each rank does its share, and gets all the results in order."""
        shares = self.gather([function(item) for item in self.share(items)])
        return [shares[i % self.size][i // self.size] for i in range(len(items))]

    def planes(self, n: int, rank: int | None = None) -> slice:
        """The x planes of an n³ grid that this rank holds, or another. It needs no other rank."""
        rank = self.rank if rank is None else rank
        return slice(n * rank // self.size, n * (rank + 1) // self.size)

    def shape(self, n: int) -> tuple[int, int, int]:
        planes = self.planes(n)
        return planes.stop - planes.start, n, n

    def whole(self, part: Array) -> Array:
        """The parts, joined along the first axis. It is for small arrays."""
        return np.concatenate(self.gather(part))

    def span(self, size: int) -> tuple[int, int]:
        """Where this rank's `size` items start among all the ranks', and how many there are."""
        sizes = self.gather(size)
        return sum(sizes[: self.rank]), sum(sizes)

    def pick(self, size: int, choose: Callable[[int], Array]) -> Array:
        """Indices into this rank's `size` items, of those that `choose(total)` takes from all."""
        start, total = self.span(size)
        chosen = choose(total) - start
        return chosen[(chosen >= 0) & (chosen < size)]

    def dot(self, first: Field, second: Field) -> float:
        return float(self.sum(dot(first, second)))

    def all_finite(self, field: Field) -> bool:
        return not self.any(not arrays.all_finite(field))

    def periodic(self, function: Callable[[Field], Field], slab: Field, reach: int) -> Field:
        """For a function of the periodic box that looks no more than `reach` planes along x."""
        if self.size == 1:
            return function(slab)
        n, values = slab.shape[-1], np.moveaxis(on_host(slab), -3, 0)
        padded = np.zeros((len(values) + 2 * reach, *values.shape[1:]), values.dtype)
        padded[reach:-reach] = values
        slabs, sends, receives = [self.planes(n, rank) for rank in range(self.size)], [], []
        owners = np.repeat(range(self.size), [planes.stop - planes.start for planes in slabs])
        first = slabs[self.rank].start - reach
        for holder, planes in enumerate(slabs):
            for x in np.r_[planes.start - reach : planes.start, planes.stop : planes.stop + reach]:
                if owners[x % n] == self.rank:
                    sends.append((holder, padded[x % n - first]))
                if holder == self.rank:
                    receives.append((int(owners[x % n]), padded[x - first]))
        self.exchange(sends, receives)
        result = function(beside(slab, np.moveaxis(padded, 0, -3)))
        return result[..., reach:-reach, :, :]


ALONE = Ranks()
