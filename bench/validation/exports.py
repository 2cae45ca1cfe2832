"""Checks `export` against other codes, on a run's first independent sample.

python bench/validation/exports.py RUN DIRECTORY
    [--monofonic PROGRAM] [--music PROGRAM] [--swiftsimio PYTHON]

Each program is run on our export. Its particles are compared with those that we export for SWIFT.
"""

import argparse
import subprocess
from pathlib import Path

import h5py
import numpy as np

import manticore as mc

SWIFTSIMIO = """
import sys, swiftsimio, unyt
from swiftsimio.metadata.writer.unit_systems import cosmo_units
import h5py, numpy as np
ours = h5py.File(sys.argv[1])
a = float(ours["Header"].attrs["Time"])
def cosmic(values, unit, exponent):
    return swiftsimio.cosmo_array(values, unit, comoving=True, scale_factor=a,
    scale_exponent=exponent)
writer = swiftsimio.Writer(unit_system=cosmo_units, boxsize=cosmic(ours["Header"].attrs["BoxSize"],
unyt.Mpc, 1), scale_factor=a)
particles = ours["PartType1"]
writer.dark_matter.coordinates = cosmic(particles["Coordinates"][...], unyt.Mpc, 1)
writer.dark_matter.velocities = cosmic(particles["Velocities"][...], unyt.km / unyt.s, 0)
writer.dark_matter.masses = cosmic(1e10 * particles["Masses"][...].astype(float), unyt.Msun, 0)
writer.write(sys.argv[2])
"""


def modes(path: Path, grid: mc.Grid, h: float) -> tuple[np.ndarray, np.ndarray]:
    """The particles' density and x momentum in the run's modes, by direct sums along each axis."""
    with h5py.File(path) as file:
        x, v = file["PartType1/Coordinates"][...] * h, file["PartType1/Velocities"][...]
    k = np.arange(1 - grid.n // 2, grid.n // 2)[:: max(grid.n // 16, 1)] * grid.fundamental
    sums = np.zeros((2, len(k), len(k) ** 2), complex)
    for rows in np.array_split(np.arange(len(x)), 1 + len(x) // 20_000):
        first, second, third = np.exp(-1j * x[rows].T[..., None] * k)
        plane = (second[:, :, None] * third[:, None]).reshape(len(rows), -1)
        sums += [first.T @ plane, (first.T * v[rows, 0]) @ plane]
    moving = (k[:, None] ** 2 + (k[:, None] ** 2 + k**2).ravel()) > 0
    return sums[0][moving], sums[1][moving]


def compare_program(run: mc.Run, directory: Path, code: str, program: str) -> None:
    for n in (run.grid.n, 2 * run.grid.n):
        ours, theirs = (
            mc.export(run, format, directory / f"{format}-{n}", samples=1, resolution=n)[0]
            for format in ("swift", code)
        )
        subprocess.run([program, f"{code}.conf"], cwd=theirs, check=True, capture_output=True)
        pairs = zip(
            *(modes(folder / "ics.hdf5", run.grid, run.cosmology.h) for folder in (ours, theirs)),
            strict=True,
        )
        for name, (a, b) in zip(("density", "momentum"), pairs, strict=True):
            ratio = np.linalg.norm(b) / np.linalg.norm(a)
            r = np.vdot(a, b).real / np.vdot(a, a).real / ratio
            print(f"{code}, {n}³, {name}: r = {r:.5f}, amplitude {ratio:.4f}")


def compare_swiftsimio(run: mc.Run, directory: Path, python: str) -> None:
    path = mc.export(run, "swift", directory / "swift-16", samples=1, resolution=16)[0] / "ics.hdf5"
    subprocess.run([python, "-c", SWIFTSIMIO, path, directory / "swiftsimio.hdf5"], check=True)
    with h5py.File(path) as ours, h5py.File(directory / "swiftsimio.hdf5") as theirs:
        for group in ("Header", "Units"):
            for name, value in theirs[group].attrs.items():
                print(f"{group}/{name}: ours {ours[group].attrs.get(name)}, theirs {value}")
        for name, values in theirs["PartType1"].items():
            mine = ours["PartType1"][name][...].astype(float)
            print(
                f"{name}: differ by {np.linalg.norm(values[...] - mine) / np.linalg.norm(mine):.1e}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("run", "directory"):
        parser.add_argument(name, type=Path)
    for name in ("monofonic", "music", "swiftsimio"):
        parser.add_argument(f"--{name}")
    arguments = parser.parse_args()
    opened = mc.open_run(arguments.run)
    for code in ("monofonic", "music"):
        if program := getattr(arguments, code):
            compare_program(opened, arguments.directory, code, program)
    if arguments.swiftsimio:
        compare_swiftsimio(opened, arguments.directory, arguments.swiftsimio)
