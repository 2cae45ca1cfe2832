"""Stores tiny runs and gradients from the installed release, for `test_stored_runs.py`.

    python tests/released/record.py /tmp/stored tests/released/format-1

The runs are made in the first folder, whose path they keep. Record each run format once, with the
commit that released it, and never again.
"""

import sys
import tarfile
from pathlib import Path

import numpy as np

import manticore as mc
from manticore.config import Job, load_config
from manticore.config.mocks import write_mock

FLUX_LIMITED = """
[grid]
n = 8
box = "120 Mpc/h"
[survey]
catalogue = "galaxies.csv"
schechter = { m_star = -23.28, alpha = -0.94 }
max_distance = "50 Mpc/h"
absolute_magnitude_edges = [-25, -23, -21]
flux_bins = [{ bright = 8, faint = 11.5 }]
"""
CONFIGS = {
    "particle-mesh": FLUX_LIMITED
    + """
[gravity]
steps = 2
[forward]
assignment = "tsc"
rsd = true
[priors]
power = true
moments = true
moment_simulations = 20
[sampler]
warmup = 20
samples = 4
max_steps = 6
parameter_trajectories = 1
stages = [{ fraction = 0.4, gravity = { kind = "lpt" }, priors = { moments = false } }]
""",
    "ares": FLUX_LIMITED
    + """
[galaxies]
bias = "power-law"
likelihood = "poisson"
[ares]
reference = 2
[sampler]
kind = "ares"
warmup = 6
samples = 4
max_steps = 5
""",
    "quaia": """
[grid]
n = 8
box = "6 Gpc/h"
[gravity]
kind = "lpt"
order = 1
light_cone = true
[forward]
rsd = true
[survey]
catalogue = "quasars.csv"
distance_bins = { edges = ["400 Mpc/h", "1900 Mpc/h", "2900 Mpc/h"], radial = "uniform" }
[galaxies]
bias = "power-law"
likelihood = "poisson"
[mock]
total = 1000
[sampler]
warmup = 20
samples = 4
max_steps = 6
ridges = ["alpha"]
parameter_trajectories = 0
stages = [{ fraction = 0.25, sample_parameters = false }]
""",
}


def record(folder, text):
    folder.mkdir(parents=True)
    (folder / "template.toml").write_text(text)
    config = write_mock(Job(load_config(folder / "template.toml")), folder)
    (folder / "template.toml").unlink()
    run = Job(load_config(config)).run(folder / "run", progress=False)
    for path in run.directory.rglob("checkpoint-previous.h5"):
        path.unlink()

    values = {name: run.mean(name) for name in ("density", "velocity")}
    posterior = Job(load_config(config, ["dtype=float64"])).posterior
    if isinstance(posterior, mc.Posterior):
        noise, theta = next(iter(run.samples("noise"))), posterior.initial_theta()
        point = posterior(noise, theta)
        values |= {"noise": noise, "theta": theta, "log_density": point.log_density}
        values |= {"gradient": point.gradient, "theta_gradient": point.theta_gradient}
    np.savez(folder / "expected.npz", **values)


if __name__ == "__main__":
    work, archives = map(Path, sys.argv[1:])
    archives.mkdir()
    for name, text in CONFIGS.items():
        record(work / name, text)
        with tarfile.open(archives / f"{name}.tar.xz", "x:xz") as archive:
            archive.add(work / name, name)
