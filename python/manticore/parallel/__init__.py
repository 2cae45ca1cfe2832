"""Work across processes, with MPI or without."""

from manticore.parallel.launch import world
from manticore.parallel.ranks import ALONE, ONE_TEAM, Ranks, Teams

__all__ = ["ALONE", "ONE_TEAM", "Ranks", "Teams", "world"]
