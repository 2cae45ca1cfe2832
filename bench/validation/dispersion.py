"""Compares `voxel_dispersion` with the scatter of finely simulated matter about coarse fields.

python bench/validation/dispersion.py [SEED]

The law was fitted to seed 5. Each coarse model has the fine simulation's phases. The contrast is
the deviation of the fine particles' counts in voxels, over that of the coarse density.
"""

import argparse

import numpy as np
from particle_mocks import COSMOLOGY, Universe

import manticore as mc
from manticore.analysis.cosmography import interpolate
from manticore.analysis.statistics.unresolved import voxel_dispersion
from manticore.forward.resolution import at_resolution

BOX = 192.0
MODELS = [(16, "tsc", 1), (24, "tsc", 1), (36, "tsc", 1), (36, "cic", 2), (72, "cic", 2)]
SHARES = [0, 0.1, 0.3, 0.7, 0.9, 0.97, 1]


def main(seed: int) -> None:
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((192,) * 3).astype(np.float32)
    positions, velocities = Universe(noise, BOX, steps=24).around(np.zeros(3), BOX / 2)
    everywhere = positions
    chosen = rng.choice(len(positions), 400_000, replace=False)
    positions, velocities = positions[chosen], velocities[chosen]
    print(f"Scatter [km/s], measured/law, between these quantiles of density: {SHARES}")
    for n, assignment, factor in MODELS:
        grid, gravity = mc.Grid(n, BOX), mc.BullFrog(10 if n > 64 else 5)
        model = mc.ForwardModel(
            grid, COSMOLOGY, gravity, assignment=assignment, particle_factor=factor
        )
        fields = model.fields(at_resolution(noise, n, rng))
        density = 1 + interpolate(fields["density"], grid, positions)
        misses = velocities.T - [interpolate(v, grid, positions) for v in fields["velocity"]]
        law = voxel_dispersion(density, grid.spacing)
        groups = np.split(np.argsort(density), (np.array(SHARES[1:-1]) * len(density)).astype(int))
        cells = [f"{misses[:, g].std():4.0f}/{np.sqrt(np.mean(law[g] ** 2)):<4.0f}" for g in groups]
        voxels = np.rint(grid.in_cells(everywhere)).astype(int).T
        counts = np.bincount(
            np.ravel_multi_index(voxels, grid.shape, mode="wrap"), minlength=grid.size
        )
        contrast = counts.std() / counts.mean() / fields["density"].std()
        print(
            f"{grid.spacing:4.1f} Mpc/h, {assignment}: {' '.join(cells)}; contrast {contrast:.2f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("seed", type=int, nargs="?", default=6)
    main(**vars(parser.parse_args()))
