"""How well a zoom of half the box's side agrees with the gravity of manticore-local.

python bench/validation/zoom.py [N]

The voxels are the preset's, so a smaller N has a smaller box. Fields are compared in a sphere that
ends 50 Mpc short of the zoom's faces, which at N = 256 has a radius of 200 Mpc.
"""

import argparse
from dataclasses import replace

import numpy as np

import manticore as mc
from manticore.config import Job, load_config


def main(n: int) -> None:
    changes = [f"grid.n={n}", f"grid.box={n * 1000 / 256} Mpc"]
    full = Job(load_config("manticore-local", changes)).model.replace(memory=0)
    grid, noise = full.grid, full.white_noise(np.random.default_rng(5))
    radius = grid.box / 4 - 50 * full.cosmology.h
    inside = sum(x**2 for x in np.ix_(*grid.axes)) < radius**2
    expected = full(noise) * inside
    full.release()

    def power(field: np.ndarray) -> np.ndarray:
        spectrum = mc.power_spectrum(field, grid)
        return spectrum.power[spectrum.k <= np.pi / grid.spacing / 2]

    others = {
        "zoom": {"gravity": replace(full.gravity, zoom=0.5)},
        "its coarse part alone": {
            "gravity": replace(full.gravity, force_factor=2),
            "particle_factor": 1,
        },
    }
    for name, change in others.items():
        found = full.replace(**change)(noise) * inside
        ours, theirs = power(found), power(expected)
        r = (ours + theirs - power(found - expected)) / (2 * np.sqrt(ours * theirs))
        of_voxels = np.corrcoef(found[inside], expected[inside])[0, 1]
        print(
            f"{name}: r of the voxels {of_voxels:.6f}; to half the Nyquist frequency, "
            f"least r {r.min():.6f} and power within {abs(ours / theirs - 1).max():.2%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("n", type=int, nargs="?", default=256)
    main(**vars(parser.parse_args()))
