"""Draws the Local Void in a run on 2M++, and tests its void map on HIPASS galaxies.

python examples/local_void.py RUN_DIRECTORY HIPASS_catalog.fit [PICTURE.png]

The catalogue is VizieR's VIII/73 (Meyer et al. 2004).
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import manticore as mc
from manticore.analysis.cosmography import interpolate
from manticore.arrays import Array
from manticore.survey.sky import angles, rotation_to, unit_vectors

TO_GALACTIC = rotation_to("galactic")
NORTHERN_LIMIT, LATITUDE = 2.0, 5.0  # degrees


def read_hipass(path: str, run: mc.Run) -> Array:
    """The HIPASS galaxies' positions [Mpc/h] in redshift space, with shape (galaxies, 3)."""
    columns = {"ra": "_RAJ2000", "dec": "_DEJ2000", "cz": "RVCMB"}
    return mc.read_positions(path, run.cosmology, columns)


def random_points(rng: np.random.Generator, distances: Array, copies: int) -> Array:
    """At the same distances, and anywhere in HIPASS's part of the Galactic plane."""
    count, top = 4 * copies * len(distances), np.sin(np.radians(LATITUDE))
    latitude = np.degrees(np.arcsin(rng.uniform(-top, top, count)))
    directions = unit_vectors(rng.uniform(0, 360, count), latitude) @ TO_GALACTIC
    southern = directions[angles(directions)[1] < NORTHERN_LIMIT][: copies * len(distances)]
    return southern.reshape(copies, -1, 3) * distances[:, None]


def print_test(run: mc.Run, hipass: Array, void: Array) -> None:
    """Compares the void probability at HIPASS's hidden galaxies with that at random points."""
    distances = np.linalg.norm(hipass, axis=1)
    hidden = (abs(angles(hipass @ TO_GALACTIC.T)[1]) < LATITUDE) & (distances < run.grid.box / 2)
    random = random_points(np.random.default_rng(0), distances[hidden], copies=200)
    print(f"{hidden.sum()} HIPASS galaxies with |b| < {LATITUDE:g}°, and random points")
    by_any = mc.Web(void_rule="any").maps(run)["void_probability"]
    fields = {"P(void)": void, "By the paper's rule": by_any, "Mean δ": run.mean("density")}
    for name, field in fields.items():
        at_galaxies, at_random = (interpolate(field, run.grid, x) for x in (hipass[hidden], random))
        print(
            f"{name}: {at_galaxies.mean():.3f} at the galaxies, and {at_random.mean():.3f} ± "
            f"{at_random.mean(axis=1).std():.3f} for as many random points"
        )


def print_profile(run: mc.Run, void: Array) -> None:
    """Prints the density and the void probability along a line through the Local Void."""
    distances = np.arange(5.0, 81, 5)
    points = distances[:, None] * (unit_vectors(np.array(15.0), np.array(0.0)) @ TO_GALACTIC)
    fields = run.mean("density"), run.std("density"), void
    print("Towards l = 15°, b = 0: Mpc/h, mean δ, its deviation, P(void)")
    for row in zip(distances, *(interpolate(x, run.grid, points) for x in fields), strict=True):
        print("{:3.0f} {:6.2f} {:5.2f} {:5.2f}".format(*row))


def draw(run: mc.Run, hipass: Array, void: Array, path: str) -> None:
    """Saves maps of the mean density and the void probability, with HIPASS's galaxies."""
    figure = Figure(figsize=(12, 6.8), layout="constrained")
    fields = {"density": run.mean("density"), "void_probability": void}
    for axes, (name, values) in zip(figure.subplots(1, 2), fields.items(), strict=True):
        mc.plot_slice(
            run,
            name,
            values=values,
            axes=axes,
            frame="galactic",
            half_width=80,
            galaxies=False,
            catalogue=hipass,
            dot_thickness=20,
        )
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    result = mc.open_run(sys.argv[1])
    galaxies = read_hipass(sys.argv[2], result)
    probability = mc.Web().maps(result)["void_probability"]
    print_profile(result, probability)
    print_test(result, galaxies, probability)
    if len(sys.argv) > 3:
        draw(result, galaxies, probability, sys.argv[3])
