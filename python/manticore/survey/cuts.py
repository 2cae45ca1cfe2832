"""Counting why galaxies are left out."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import require


class Cuts:
    """Applies cuts to galaxies, and counts each that is dropped under the first cut that it fails.

    `kept` is the mask of those that are left, and `dropped` has the count for each reason.
    """

    def __init__(self, galaxies: int, dropped: Mapping[str, int] | None = None) -> None:
        self.kept = np.ones(galaxies, bool)
        self.dropped = dict(dropped or {})

    def keep(self, reason: str, passes: Array) -> None:
        """Drops the galaxies for which `passes` is false, and counts the new ones under
        `reason`."""
        if failed := int((self.kept & ~passes).sum()):
            self.dropped[reason] = self.dropped.get(reason, 0) + failed
        self.kept &= passes

    def require_some(self) -> None:
        """Raises an `InputError` that lists the cuts, if they have left no galaxy."""
        reasons = "; ".join(f"{count} {reason}" for reason, count in self.dropped.items())
        require(self.kept.any(), f"No galaxy passes the cuts: {reasons or 'there are none'}.")


def describe_cuts(summary: Mapping[str, Any]) -> Iterator[str]:
    """Lines that say what became of the rows, from a survey's summary and its `scale_factor`."""
    yield f"Galaxies read: {summary['galaxies_read']:,}"
    for reason, count in summary["galaxies_dropped"].items():
        yield f"  {count:,} left out: {reason}"
    yield f"Galaxies used: {summary['galaxies_used']:,}, in {summary['observed_voxels']:,} voxels"
    if repeated := summary["galaxies_repeated"]:
        yield f"Rows that repeat another's position and redshift, and are kept: {repeated:,}"
    if empty := [row["status"] for row in summary["subcatalogues"]].count("empty"):
        yield f"Sub-catalogues that are left out because they have no galaxies: {empty}"
    if (a := summary["scale_factor"]) != 1:
        yield f"The fields are those at redshift {1 / a - 1:.3g}."
