"""Times every command whole, from start-up to its files, on a small and a large mock of 2M++.

python bench/speed/commands.py [N ...]

The runs are short, but their files have the full size. The cache starts empty. The floor is the
time to copy, in memory, the files that a command leaves.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.table import Table
from floors import apart, copy_seconds

SHORT = "sampler.warmup=4 sampler.samples=8 sampler.thin=1 sampler.max_steps=2 'sampler.stages=[]'"


def settings(text: str) -> str:
    return " ".join(f"--set {setting}" for setting in text.split())


def commands(n: int) -> dict[str, str]:
    grid, short = settings(f"grid.n={n}"), settings(SHORT)
    calibration = settings("priors.moment_simulations=10")
    radial = settings("survey.distance_bins.radial=nz.txt")
    return {
        "--help": "--help",
        "init": "init 2mpp-quick",
        "check": f"check 2mpp-quick {grid}",
        "mock": f"mock 2mpp-quick {grid} --out mock",
        "run, 24 short iterations": f"run mock/config.toml {short} {calibration} --out run",
        "status": "status run",
        "report": "report run",
        "query": "query run objects.csv --out found.csv",
        "evidence": "evidence run distances.csv --kind modulus --samples 4",
        "export, for SWIFT": f"export run --format swift --samples 1 --resolution {2 * n}",
        "export, as HEALPix": "export run --format healpix --out shells",
        "resimulate, two boxes": f"resimulate run --samples 1 --controls 1 --resolution {n}",
        "clusters": "clusters run clusters.csv --least-mass '1e13 Msun/h'",
        "wiener": f"wiener ares-2mpp {grid} --out wiener.h5",
        "run, ARES, 24 iterations": f"run ares-2mpp {grid} {short} --out ares",
        "report, ARES": "report ares",
        "mock, Quaia": f"mock quaia-deep-cut {grid} {radial} --out quasars",
        "run, Quaia, 24 short iterations": f"run quasars/config.toml {short} --out quaia",
        "report, Quaia": "report quaia",
        "lensing, the map": "lensing quaia",
    }


def write_tables(directory: Path, rows: int) -> None:
    rng = np.random.default_rng(rows)
    ra, sine, z = rng.uniform((0, -1, 0.005), (360, 1, 0.04), (rows, 3)).T
    objects = Table({"ra": ra, "dec": np.degrees(np.arcsin(sine)), "z": z})
    objects.write(directory / "objects.csv")
    Table({"name": np.arange(14).astype(str), **objects[:14].columns}).write(
        directory / "clusters.csv"
    )
    objects["mu"], objects["e_mu"] = rng.normal(5 * np.log10(2998 * z) + 25, 0.2), 0.2
    objects[: rows // 100].write(directory / "distances.csv")
    z = np.linspace(0, 5, 101)
    np.savetxt(directory / "nz.txt", np.transpose([z, z**2 * np.exp(-((z / 1.4) ** 1.5))]))


def stored_bytes(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def measure(arguments: str, directory: Path) -> tuple[float, float]:
    """The seconds and the peak GiB of a command that runs in `directory`, with its cache there."""
    command = [sys.executable, "-m", "manticore", *shlex.split(arguments)]
    environment = os.environ | {"MANTICORE_CACHE": str(directory.resolve() / "cache")}
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=directory, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"manticore {arguments}\n{log.read()}")
    return seconds, usage.ru_maxrss / 2**20


def time_commands(directory: Path, n: int) -> None:
    write_tables(directory, rows := n**3 // 20)
    print(f"\n{f'{n}³, and {rows:,} objects':34}{'seconds':>9}{'GiB':>7}{'floor':>9}")
    for name, arguments in commands(n).items():
        before = stored_bytes(directory)
        seconds, memory = measure(arguments, directory)
        floor = apart(copy_seconds, stored_bytes(directory) - before)
        print(f"{name:34}{seconds:9.2f}{memory:7.2f}{floor:9.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[40, 96])
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            time_commands(Path(folder), size)
