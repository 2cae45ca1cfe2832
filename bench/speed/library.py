"""Times the features through Python, on a small and a large mock of 2M++.

python bench/speed/library.py [N ...]

Each is timed at its first call, and then at a second. The floor is the FFTs that it cannot avoid,
or the time to copy its data once. bench/speed/spectra.py has the spectra's peer.
"""

import argparse
import os
import tempfile
import timeit
from collections import deque
from pathlib import Path

import numpy as np
from floors import copy_seconds, fft_pair_seconds

import manticore as mc
from manticore.compiled import core
from manticore.config import Job, load_config
from manticore.interop.initial_conditions import SimulationStart
from manticore.resimulation.box import positions_of
from manticore.runs.chain import Chain
from manticore.sampling import MoveOptions
from manticore.sampling.schemes import moves_of

CALIBRATIONS, NBODY_STEPS = 10, 10


def timed(name: str, work, floor: float, calls: int = 2):
    results = deque(maxlen=1)
    seconds = timeit.repeat(lambda: results.append(work()), repeat=calls, number=1)
    again = f"{seconds[1]:9.3f}" if calls > 1 else " " * 9
    print(f"{name:34}{seconds[0]:9.3f}{again}{floor:9.4f}", flush=True)
    return results.pop()


def time_features(directory: Path, n: int) -> None:
    print(f"\n{f'{n}³':34}{'first':>9}{'second':>9}{'floor':>9}")
    job = Job(load_config("manticore-quick", [f"grid.n={n}"]))
    model, grid, cosmology, selection = job.model, job.grid, job.cosmology, job.selection
    rng = np.random.default_rng(n)
    pair, fine_pair = (fft_pair_seconds(m, "float32", core.thread_count()) for m in (n, 2 * n))
    gravity, copy = model.gravity.steps * fine_pair, copy_seconds(model.field_bytes)

    laws = {"bias": mc.SigmoidDoublePowerLaw(), "likelihood": mc.GeneralisedPoisson()}
    mock = timed("make_mock", lambda: mc.make_mock(model, selection, seed=1, **laws), gravity, 1)
    noise, density = mock.truth["noise"], mock.truth["density"]

    def responses():
        survey = mc.Survey(mock.catalogue, selection, grid, cosmology)
        return survey, survey.active_response

    survey, _ = timed("Survey, with its responses", responses, copy)
    moments = mc.MomentPrior(model, survey, simulations=CALIBRATIONS)
    timed(f"MomentPrior, {CALIBRATIONS} simulations", moments.prepare, CALIBRATIONS * gravity, 1)
    posterior = mc.Posterior(model, survey, priors=[mc.PowerPrior(model), moments])
    timed(
        "Posterior, value and gradient",
        lambda: posterior(noise, posterior.initial_theta()),
        2 * gravity,
    )
    timed("ForwardModel.fields", lambda: model.fields(noise), gravity)

    plan, sampler = mc.Plan(seed=1, chains=2, warmup=2, samples=4, thin=1), mc.MCLMC(max_steps=2)
    mc.sample(posterior, directory / "run", plan, sampler=sampler, progress=False)
    run, moves = mc.open_run(directory / "run"), moves_of(sampler, posterior, MoveOptions())
    chain = Chain.load(run.directory, 0, posterior, moves)
    timed("A checkpoint", lambda: chain.save(directory / "copy", {}, model.slabs), 30 * copy)
    timed("Run.mean and Run.std", lambda: (run.mean("velocity"), run.std("velocity")), 24 * copy)
    ra, dec, z = rng.uniform((0, -90, 0.005), (360, 90, 0.04), (n**3 // 20, 3)).T
    timed(f"query, {len(z):,} objects", lambda: mc.query(run, ra=ra, dec=dec, z=z), 32 * copy)
    timed("local_volume", lambda: mc.local_volume(run), 32 * copy)
    timed("write_report", lambda: mc.write_report(run), 40 * copy)

    k, angles = n * grid.fundamental * np.array([0.1, 0.2]), np.linspace(10, 170, 9)
    timed("power_spectrum", lambda: mc.power_spectrum(density, grid), pair / 2)
    timed("bispectrum, 9 angles", lambda: mc.bispectrum(density, grid, *k, angles), 6 * pair)
    timed("tidal_classes", lambda: mc.tidal_classes(density, grid), 3.5 * pair)
    finder = mc.VoidFinder(grid, cosmology)
    timed("VoidFinder.voids", lambda: finder.voids(noise), 8 * pair)
    timed("VoidFinder.today", lambda: finder.today(noise), 8 * pair)

    small = mc.Grid(n, 1.3 * n)
    start = SimulationStart(noise, small, cosmology, 69.0, 2, 0)
    nbody = mc.NBody(small, cosmology, start.scale_factor, steps=NBODY_STEPS)
    today = timed(
        f"NBody, {NBODY_STEPS} steps",
        lambda: nbody.evolve(start.particles()),
        NBODY_STEPS * fine_pair,
        1,
    )
    particles = positions_of(today, small), today["velocity"], small.box, start.particle_mass
    timed("find_haloes", lambda: mc.find_haloes(*particles), 6 * copy)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[40, 96])
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["MANTICORE_CACHE"] = folder
            time_features(Path(folder), size)
