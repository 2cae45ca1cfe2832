"""Resimulates a run on 2M++, and weighs the nearby clusters.

python examples/digital_twin.py RUN_DIRECTORY
"""

import sys

import manticore as mc


def weigh(run: mc.Run, **options: int) -> None:
    """Resimulates a run, and prints each cluster's mass beside the paper's."""
    suite = mc.resimulate(run, **options)
    found, unit = mc.weigh_clusters(suite), 1e14 * run.cosmology.h
    print(f"{'M200c [10¹⁴ M☉]':18}{'ours':>6}{'paper':>7}{'found':>7}")
    rows = zip(found.percentiles("m200c")[:, 1], found.detected.mean(axis=0), strict=True)
    for name, (median, rate) in zip(found.clusters.names, rows, strict=True):
        paper = found.clusters.masses_of(name)[0].m200c
        print(f"{name:18}{median / unit:6.1f}{paper / unit:7.1f}{rate:7.0%}")


if __name__ == "__main__":
    result = mc.open_run(sys.argv[1])
    weigh(result, samples=6)
    print(f"Report: {mc.write_report(result)}")
