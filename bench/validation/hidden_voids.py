"""Whether voids behind the Galactic mask are found, on mocks of borg-2mpp-2016 in a small box.

python bench/validation/hidden_voids.py DIRECTORY [MOCKS]
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import stats

import manticore as mc
from manticore.analysis.cosmography import interpolate
from manticore.analysis.web.voids import RULES
from manticore.config import Job, load_config
from manticore.config.mocks import write_mock
from manticore.survey.sky import angles, rotation_to

CHANGES = ["grid.n=32", "grid.box=150 Mpc/h", "survey.max_distance=70 Mpc/h", "sampler.chains=1"]
CHANGES += ["sampler.warmup=120", "sampler.thin=3"]
CHANGES += ["galaxies.exponents=[1.70, 1.20, 1.15, 1.74, 1.21, 1.00]"]  # the paper's
DISTANCES = 15, 65  # Mpc/h


def is_hidden(points):
    """Within the Zone of Avoidance of Lavaux & Jasche (2016)."""
    (longitude, latitude), radius = (
        angles(points @ rotation_to("galactic").T),
        np.linalg.norm(points, axis=1),
    )
    limit = np.where((longitude < 30) | (longitude > 330), 10, 5)
    return (abs(latitude) < limit) & (radius > DISTANCES[0]) & (radius < DISTANCES[1])


def measure(directory, seed):
    mock = write_mock(Job(load_config("borg-2mpp-2016", [*CHANGES, f"seed={seed}"])), directory)
    run = Job(load_config(mock)).run(directory / "run", progress=False)
    grid, truth, chance = run.grid, run.read("truth/noise"), mc.Web().maps(run)["void_probability"]
    finder = mc.VoidFinder(grid, run.cosmology)
    centres = finder.voids(truth).position
    unseen = (run.read("survey/uniform_counts") == 0).ravel()
    unseen &= is_hidden(grid.positions(np.arange(grid.size)))
    in_void, found = finder.today(truth).ravel()[unseen], chance.ravel()[unseen]
    rows = (
        chance.mean(),
        found[in_void].mean(),
        found[~in_void].mean(),
        found.mean(),
        in_void.mean(),
    )
    return rows, interpolate(chance, grid, centres[is_hidden(centres)])


def print_rules():
    """The share of a random box that each rule calls void, at three sizes of voxel."""
    for box in (300, 600, 1200):
        finder = mc.VoidFinder(mc.Grid(128, box), mc.Cosmology.named("planck-2013"))
        noise = np.random.default_rng(0).standard_normal((128,) * 3)
        print(f"{box / 128:.1f} Mpc/h:", {r: f"{finder.today(noise, r).mean():.2f}" for r in RULES})


def main(directory, count):
    print_rules()
    results = [measure(directory / str(seed), seed) for seed in range(count)]
    rows, centres = np.array([r[0] for r in results]), np.concatenate([r[1] for r in results])
    names = (
        "whole box",
        "masked, in a true void",
        "masked, in none",
        "masked, all",
        "their true share",
    )
    for name, column in zip(names, rows.T, strict=True):
        print(f"{name:24} {column.mean():.3f} ± {stats.sem(column):.3f}")
    print(f"{len(centres)} masked centres of voids: {np.sort(centres).round(2)}")
    print(f"Their mean is {centres.mean():.3f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=6)
    main(**vars(parser.parse_args()))
