"""The digital twin: a run's samples, evolved until their haloes can be weighed."""

from manticore.resimulation.driver import resimulate
from manticore.resimulation.importing import import_swift
from manticore.resimulation.statistics import against_controls, weigh_clusters
from manticore.resimulation.suite import Resimulations, open_resimulations

__all__ = [
    "Resimulations",
    "against_controls",
    "import_swift",
    "open_resimulations",
    "resimulate",
    "weigh_clusters",
]
