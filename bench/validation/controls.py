"""Checks what a few controls say, against many other boxes that have no constraints either.

python bench/validation/controls.py [BOXES]

The haloes have Tinker's masses, and are drawn from the density of 2LPT boxes of 500 Mpc.
"""

import argparse

import numpy as np
from scipy import stats

import manticore as mc
from manticore.analysis.clusters import abundance
from manticore.analysis.clusters.counterparts import THRESHOLDS, find_counterparts, match
from manticore.analysis.clusters.significance import LEAST_MASS, Significance
from manticore.cosmology.halo_model import tinker_abundance
from manticore.randomness import stream, white_noise

COSMOLOGY, GRID = mc.Cosmology.named("des-y3"), mc.Grid(48, 340.5)
MODEL = mc.ForwardModel(GRID, COSMOLOGY, mc.LPT(2))
MASSES = np.geomspace(1e16, LEAST_MASS, 200)
ABOVE = tinker_abundance(COSMOLOGY, MASSES) * GRID.box**3
TRIALS, RADIUS, EDGES = 10, 200 * COSMOLOGY.h, [1e14, 3e14, 1e15, np.inf]


def haloes(index: int) -> mc.Haloes:
    rng = stream(index, "haloes")
    weights = np.maximum(1 + MODEL(white_noise(rng, GRID.shape)).ravel().astype(float), 0) ** 2
    count = rng.poisson(ABOVE[-1])
    position = GRID.positions(rng.choice(GRID.size, count, p=weights / weights.sum()))
    position += GRID.spacing * rng.uniform(-0.5, 0.5, position.shape)
    mass = np.interp(rng.uniform(0, ABOVE[-1], count), ABOVE, MASSES)
    return mc.Haloes(GRID.box, position, 0 * position, mass, mass)


def trial(controls: list[mc.Haloes], others: list[mc.Haloes]) -> dict[str, np.ndarray]:
    clusters, significance = mc.nearby_clusters(), Significance(controls, COSMOLOGY)
    found = find_counterparts(clusters, others, controls, COSMOLOGY)
    before = np.array([match(clusters.position, each, significance)[1] for each in others])
    truth = abundance.around_observer(others, EDGES, RADIUS)
    return {
        "% of matches within 2σ and 3σ": 100 * found.detection_rates().mean(axis=0)[:2],
        "the same, uncalibrated": 100 * (before[..., None] <= THRESHOLDS[:2]).mean(axis=(0, 1)),
        "variance in spheres": abundance.in_random_spheres(controls, EDGES, RADIUS).var(axis=0),
        "the same, in the other boxes": truth.var(axis=0),
    }


def main(count: int) -> None:
    for size in (1, 2):
        rows = []
        for index in range(TRIALS):
            first = (size * TRIALS + index) * (count + size)
            boxes = [haloes(first + box) for box in range(count + size)]
            rows.append(trial(boxes[:size], boxes[size:]))
        print(f"{size} controls")
        for name in rows[0]:
            values = [row[name] for row in rows]
            print(f"  {name}: {np.mean(values, axis=0).round(2)} ± {stats.sem(values).round(2)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=150)
    main(**vars(parser.parse_args()))
