"""Named structures of the local Universe: the fourteen clusters of Manticore-Local (McAlpine et al.
2025), and the superclusters and voids that label maps."""

import numpy as np

from manticore.analysis.clusters.observed import Clusters, MassEstimate
from manticore.arrays import Array
from manticore.survey.sky import rotation_to, unit_vectors

COMA = "Coma (A1656)"
PAPER = "Manticore-Local"
_H = 0.681

# Its table 2: supergalactic X, Y and Z [Mpc].
# The CMB-frame cz [km/s] of the richest group within 2° and 1500 km/s (Lavaux & Hudson 2011).
# Its table 3: the median M200c [10¹⁴ M☉], and the way to the 90th and 10th percentiles.
_ROWS = {
    "Virgo": (-4.8700, 21.2979, -0.896, 1556, 3.59, 1.00, 0.90),
    "Centaurus (A3526)": (-50.6848, 22.0594, -11.1859, 3758, 3.04, 1.18, 0.74),
    "Hydra (A1060)": (-35.8866, 30.7912, -36.362, 4042, 3.14, 0.69, 0.58),
    "Norma (A3627)": (-72.9389, -10.5106, 8.9307, 4973, 9.55, 3.81, 2.52),
    "Perseus (A426)": (72.5443, -15.5785, -18.8577, 5183, 11.82, 3.77, 1.74),
    "Leo (A1367)": (-3.5077, 98.9637, -18.3534, 6705, 5.84, 1.81, 2.18),
    COMA: (0.6561, 104.4230, 15.4200, 7219, 11.36, 1.45, 1.21),
    "Hercules (A2199)": (26.3204, 82.7682, 104.2647, 9139, 10.27, 2.45, 1.71),
    "Abell 496": (35.7520, -73.7681, -120.3062, 9749, 4.74, 1.75, 1.96),
    "Hercules (A2063)": (-57.4741, 109.7154, 96.2186, 10669, 3.75, 2.24, 1.02),
    "Hercules (A2147)": (-37.1809, 102.8894, 123.8503, 10894, 10.02, 2.64, 4.20),
    "Shapley (A3571)": (-154.9777, 84.1743, 6.4640, 11849, 7.39, 2.00, 1.57),
    "Abell 548": (-8.5434, -58.709, -175.2079, 12128, 6.91, 1.83, 2.48),
    "Abell 119": (81.8756, -172.6919, -2.1330, 12719, 7.72, 1.77, 3.00),
}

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


def nearby_clusters() -> Clusters:
    """The fourteen clusters of McAlpine et al. (2025), nearest first.

    Each has the M200c that the paper inferred, with its 10th and 90th percentiles, as an estimate.
    """
    rows = np.array(list(_ROWS.values()))
    masses = tuple(
        MassEstimate(name, PAPER, median, median - below, median + above)
        for name, (median, above, below) in zip(_ROWS, 1e14 * _H * rows[:, 4:], strict=True)
    )
    position = _H * rows[:, :3] @ rotation_to("supergalactic")
    return Clusters(tuple(_ROWS), position, rows[:, 3], masses)


def landmarks() -> dict[str, Array]:
    """ICRS positions [Mpc/h] by name: first of superclusters and voids, and then of the nearby
    clusters, heaviest first."""
    found = {
        name: distance * unit_vectors(*np.array(angles)) @ rotation_to(frame)
        for name, (frame, *angles, distance) in _STRUCTURES.items()
    }
    clusters = nearby_clusters()
    heaviest = np.argsort([-estimate.m200c for estimate in clusters.masses])
    return found | {clusters.names[i]: clusters.position[i] for i in heaviest}
