import healpy
import numpy as np
import pytest
from scipy.signal import resample

import manticore as mc
from support import COSMOLOGY, noise, planted_run

GRID = mc.Grid(32, 8000.0)


@pytest.fixture(scope="session")
def deep_run(tmp_path_factory):
    """Its 16 samples share half of their power with `noise(32)`."""
    noises = [(noise(32) + noise(32, seed)) / 2**0.5 for seed in range(1, 17)]
    selection = mc.DistanceSelection(
        distance_edges=[500.0, 3500.0],
        profile=mc.RadialProfile(np.array([0.0, 4000.0]), np.ones(2)),
    )
    gravity, folder = mc.LPT(1, light_cone=True), tmp_path_factory.mktemp("deep")
    return planted_run(folder, GRID, noises, gravity, selection=selection, total=3e4)


@pytest.fixture(scope="session")
def true_kappa():
    """Galactic, at nside 64: of `noise(32)`'s whole box, on a finer grid that has no window."""
    linear = mc.ForwardModel(GRID, COSMOLOGY, mc.Linear()).initial_density(noise(32))
    for axis in range(3):
        linear = resample(linear, 96, axis=axis)
    options = {"near": 0, "far": 4000, "nside": 64, "frame": "galactic", "epoch": 1}
    kappa = mc.Convergence(
        grid=mc.Grid(96, 8000.0), cosmology=COSMOLOGY, assignment="cic", **options
    )(linear)
    return healpy.alm2map(healpy.map2alm(kappa, lmax=100), 64)
