"""The scores of a quick preset on galaxies in haloes, seen through 2M++'s masks and limits.

python bench/validation/halo_mocks.py DIRECTORY [--seeds 202 203 ...] [--n 32] [KEY=VALUE ...]
    [--preset manticore-quick]

The box has the preset's voxels, and the survey reaches 0.4 of its side. Odd seeds use one recipe
and even seeds the other. The default seeds are for validation: choose a model on others. Mocks and
runs that are already in DIRECTORY are carried on, so several processes can share the seeds.
"""

import argparse
from pathlib import Path

import numpy as np

import manticore as mc
from manticore.config import Job, load_config
from manticore.config.mocks import write_mock

VOXEL = 340.5 / 64  # Mpc/h


def scores(directory: Path, preset: str, seed: int, n: int, changes: list[str]) -> dict[str, float]:
    settings = [
        f"seed={seed}",
        f"grid.n={n}",
        f"grid.box={n * VOXEL} Mpc/h",
        "mock.galaxies=haloes",
    ]
    settings += [f"survey.max_distance={0.4 * n * VOXEL} Mpc/h"]
    settings += [f"mock.recipe={'spherical' if seed % 2 else 'assembly'}"]
    config = write_mock(Job(load_config(preset, [*settings, *changes])), directory / "mock")
    return mc.score(Job(load_config(config)).run(directory / "run"))


def main(directory: Path, preset: str, seeds: list[int], n: int, changes: list[str]) -> None:
    found = [scores(directory / str(seed), preset, seed, n, changes) for seed in seeds]
    print(f"{'':24}" + "".join(f"{name:>10}" for name in (*seeds, "mean")))
    for name in found[0]:
        values = [of_seed[name] for of_seed in found]
        print(f"{name:24}" + "".join(f"{x:10.3f}" for x in (*values, np.mean(values))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[202, 203, 204, 205])
    parser.add_argument("--preset", default="2mpp-quick")
    parser.add_argument("--n", type=int, default=32)
    parser.add_argument("changes", nargs="*", metavar="KEY=VALUE")
    main(**vars(parser.parse_intermixed_args()))
