"""Processes that work together, on the items of an ensemble or on the slabs of one box."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from manticore import arrays
from manticore.arrays import Array, Field
from manticore.communicator import Communicator
from manticore.devices import beside, dot, on_host
from manticore.errors import InputError, require, require_count

Item = TypeVar("Item")
Result = TypeVar("Result")


class Ranks(Communicator):
    """The processes that work together, and the calls between them. Rank 0 is the root.

    This class is one process alone, and `MpiRanks` is several. With several, each must make the
    same calls in the same order, unless a method says otherwise.
    """

    def gather(self, item: Item) -> list[Item]:
        """The list of every rank's `item`, in the order of the ranks, on every rank."""
        return [item]

    def broadcast(self, item: Item, source: int = 0) -> Item:
        """The `item` that rank `source` gave, on every rank."""
        return item

    def in_turn(self, item: Item) -> Iterator[Item]:
        """Yields every rank's `item`, on the root alone.

        The root gets each only when it asks for it, so it need not hold them all at once.
        """
        yield item

    def split(self, group: int) -> Ranks:
        """The ranks that give the same number for `group`, as `Ranks` of their own."""
        return self

    def notify(self) -> None:
        """Sends a notice to the other ranks, which need not be listening. Any one rank
        may call it."""

    def notices(self) -> set[int]:
        """The other ranks whose `notify` has arrived so far. Any one rank may call it."""
        return set()

    @property
    def is_root(self) -> bool:
        """Whether this is rank 0, which does the work that must be done only once."""
        return self.rank == 0

    def wait(self) -> None:
        """Returns once every rank has reached this call."""
        self.sum(0)

    def any(self, condition: object) -> bool:
        """Whether `condition` is true on at least one rank. Every rank gets the same answer."""
        return bool(self.sum(bool(condition)))

    def on_root(self, work: Callable[[], Result]) -> Result:
        """Calls `work` on the root alone, and gives every rank its result or its `InputError`."""
        outcome: Any = None
        try:
            outcome = work() if self.is_root else None
        except InputError as error:
            outcome = error
        if isinstance(outcome := self.broadcast(outcome), InputError):
            raise outcome
        return outcome  # type: ignore[no-any-return]

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """This rank's share of `items`, which are dealt out in turn. It needs no other rank."""
        return items[self.rank :: self.size]

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`function` of each item, in order. Each rank does its share, and gets all the results."""
        shares = self.gather([function(item) for item in self.share(items)])
        return [shares[i % self.size][i // self.size] for i in range(len(items))]

    def planes(self, n: int, rank: int | None = None) -> slice:
        """The x planes of an n³ grid that this rank holds, or that another `rank` does. It needs no
        other rank."""
        rank = self.rank if rank is None else rank
        return slice(n * rank // self.size, n * (rank + 1) // self.size)

    def shape(self, n: int) -> tuple[int, int, int]:
        """The shape (x planes, n, n) of this rank's slab of an n³ grid. It needs no other rank."""
        planes = self.planes(n)
        return planes.stop - planes.start, n, n

    def whole(self, part: Array) -> Array:
        """Every rank's `part`, joined along the first axis, on every rank. It is for
        small arrays."""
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
        """Σ first·second over the whole box in float64, from each rank's slabs of the two
        fields."""
        return float(self.sum(dot(first, second)))

    def all_finite(self, field: Field) -> bool:
        """Whether no rank's slab of `field` holds a NaN or an infinity."""
        return not self.any(not arrays.all_finite(field))

    def periodic(self, function: Callable[[Field], Field], slab: Field, reach: int) -> Field:
        """This rank's slab of `function` applied to the whole periodic box.

        The function may look no more than `reach` planes along x. It gets the `slab`, shape (..., x
        planes, n, n), with so many of the neighbours' planes on each side.
        """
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


class Teams:
    """The ranks of `everyone` in `count` teams of neighbours, as even as they can be. Each team
    runs its own chains, on slabs.

    index: this rank's team. slabs: that team's ranks, to give to its models and surveys.
    """

    def __init__(self, everyone: Ranks = ALONE, count: int = 1) -> None:
        require_count("The number of teams", count)
        require(count <= everyone.size, f"{everyone.size} ranks cannot make {count} teams.")
        self.everyone, self.count = everyone, count
        self.index = everyone.rank * count // everyone.size
        self.slabs = everyone if count == 1 else everyone.split(self.index)

    @classmethod
    def for_chains(cls, everyone: Ranks, chains: int, ranks_per_chain: int | None = None) -> Teams:
        """The teams that will share a run's `chains`.

        By default, as many teams as divide both the ranks and the chains evenly. No rank is
        left idle, so a chain may get more than `ranks_per_chain`, or fewer if there are no more.
        """
        if ranks_per_chain is None:
            return cls(everyone, math.gcd(everyone.size, chains))
        require_count("ranks_per_chain", ranks_per_chain)
        return cls(everyone, min(max(everyone.size // ranks_per_chain, 1), chains))

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """This team's share of `items`, which are dealt out to the teams in turn."""
        return items[self.index :: self.count]

    def gather(self, item: Item) -> list[Item]:
        """The list of every team's `item`, as the root of that team gave it, on every rank."""
        lists = self.everyone.gather([item] if self.slabs.is_root else [])
        return [item for own in lists for item in own]


ONE_TEAM = Teams()
