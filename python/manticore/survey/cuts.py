"""Counting why galaxies are left out."""

from collections.abc import Mapping

import numpy as np

from manticore.arrays import Array
from manticore.errors import require


class Cuts:
    """Counts each dropped galaxy under the first cut that it fails."""

    def __init__(self, galaxies: int, dropped: Mapping[str, int] | None = None) -> None:
        self.kept = np.ones(galaxies, bool)
        self.dropped = dict(dropped or {})

    def keep(self, reason: str, passes: Array) -> None:
        if failed := int((self.kept & ~passes).sum()):
            self.dropped[reason] = self.dropped.get(reason, 0) + failed
        self.kept &= passes

    def require_some(self) -> None:
        reasons = "; ".join(f"{count} {reason}" for reason, count in self.dropped.items())
        require(self.kept.any(), f"No galaxy passes the cuts: {reasons or 'there are none'}.")
