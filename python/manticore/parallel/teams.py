"""Ranks in teams. Each team runs its own chains, on slabs."""

from __future__ import annotations

import math
from collections.abc import Sequence

from manticore.errors import require, require_count
from manticore.parallel.ranks import ALONE, Item, Ranks


class Teams:
    """`count` teams of neighbouring ranks, as even as they can be.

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
        """By default, as many teams as divide both the ranks and the chains evenly. No rank is
        left idle, so a chain may get more than `ranks_per_chain`, or fewer if there are no more."""
        if ranks_per_chain is None:
            return cls(everyone, math.gcd(everyone.size, chains))
        require_count("ranks_per_chain", ranks_per_chain)
        return cls(everyone, min(max(everyone.size // ranks_per_chain, 1), chains))

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """This team's."""
        return items[self.index :: self.count]

    def gather(self, item: Item) -> list[Item]:
        """Every team's, on every rank."""
        lists = self.everyone.gather([item] if self.slabs.is_root else [])
        return [item for own in lists for item in own]


ONE_TEAM = Teams()
