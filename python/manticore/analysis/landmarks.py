"""Named structures of the local Universe, to label maps with."""

import numpy as np

from manticore.analysis.clusters.nearby import nearby_clusters
from manticore.arrays import Array
from manticore.survey.sky import rotation_to, unit_vectors

# The frame, longitude and latitude [degrees], and distance [Mpc/h] of a point in each. The first
# five are as in Lavaux & Jasche (2016). The last two are rough.
_STRUCTURES = {
    "Local Void": ("galactic", 15, 0, 35),
    "Perseus–Pisces": ("supergalactic", 343, 0, 55),
    "Shapley Concentration": ("supergalactic", 149, 0, 140),
    "Virgo–Boötes–Hercules filament": ("supergalactic", 125, 0, 140),
    "Pisces–Cetus": ("supergalactic", 305, 0, 180),
    "Boötes Void": ("icrs", 222.5, 46, 155),
    "Sloan Great Wall": ("icrs", 180, 0, 225),
}


def landmarks() -> dict[str, Array]:
    """ICRS positions [Mpc/h]: those of superclusters and voids, and then of clusters by mass."""
    found = {
        name: distance * unit_vectors(*np.array(angles)) @ rotation_to(frame)
        for name, (frame, *angles, distance) in _STRUCTURES.items()
    }
    clusters = nearby_clusters()
    heaviest = np.argsort([-estimate.m200c for estimate in clusters.masses])
    return found | {clusters.names[i]: clusters.position[i] for i in heaviest}
