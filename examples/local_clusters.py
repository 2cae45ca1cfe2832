"""Looks for the nearby clusters in a run on 2M++, and draws its supergalactic plane.

python examples/local_clusters.py RUN_DIRECTORY [PICTURE.png]
"""

import sys

import numpy as np

import manticore as mc
from manticore.arrays import Array
from manticore.survey.sky import rotation_to

NEARBY = mc.nearby_clusters()
CLUSTERS = [name.partition(" (")[0] if "Hercules" not in name else name for name in NEARBY.names]
POSITIONS = NEARBY.position @ rotation_to("supergalactic").T
THRESHOLD = 3.0


def peaks(density: Array, grid: mc.Grid, supergalactic: Array) -> tuple[Array, Array]:
    """The highest δ among each position's voxel and its 26 neighbours; and among only those whose
    centres lie within one voxel's length of the position."""
    cells = grid.in_cells(supergalactic @ rotation_to("supergalactic"))
    nodes = np.rint(cells).astype(int)[:, None] + np.indices((3, 3, 3)).reshape(3, -1).T - 1
    values = density[tuple(np.moveaxis(nodes % grid.n, -1, 0))]
    close = np.linalg.norm(nodes - cells[:, None], axis=-1) <= 1
    return values.max(axis=1), np.where(close, values, -1).max(axis=1)


def print_table(run: mc.Run) -> None:
    """Prints the peak of the mean density near each cluster."""
    density = run.mean("density")
    found = peaks(density, run.grid, POSITIONS)
    print(f"{'Highest mean δ':16} {'27 voxels':>10} {'1 voxel away':>13}")
    for name, loose, strict in zip(CLUSTERS, *found, strict=True):
        print(f"{name:16} {loose:10.1f} {strict:13.1f}")
    counts = [(x > THRESHOLD).sum() for x in found]
    print(f"{f'above {THRESHOLD:g}':16} {counts[0]:10} {counts[1]:13}")

    directions = np.random.default_rng(0).standard_normal((2000, len(POSITIONS), 3))
    scale = np.linalg.norm(POSITIONS, axis=-1) / np.linalg.norm(directions, axis=-1)
    elsewhere = peaks(density, run.grid, (directions * scale[..., None]).reshape(-1, 3))
    chances = [(x > THRESHOLD).mean() for x in elsewhere]
    print(f"{'by chance':16} {chances[0]:10.0%} {chances[1]:13.0%}")


def draw(run: mc.Run, path: str) -> None:
    """Saves the supergalactic plane, with the clusters marked."""
    mc.plot_slice(run, structures=dict(zip(CLUSTERS, NEARBY.position, strict=True))).savefig(path)


if __name__ == "__main__":
    result = mc.open_run(sys.argv[1])
    print_table(result)
    if len(sys.argv) > 2:
        draw(result, sys.argv[2])
