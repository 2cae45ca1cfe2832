import numpy as np
import pytest

import manticore as mc
from support import noise, noise_for, planted_run

GRID = mc.Grid(16, 64.0)
PEAK = np.array([12.0, -8.0, 4.0])


@pytest.fixture(scope="session")
def peaked_run(tmp_path_factory):
    """Its 6 samples share one high peak of the linear density, at `PEAK`."""
    offsets = GRID.positions(np.arange(GRID.size).reshape(GRID.shape)) - PEAK
    peak = noise_for(3.6 * np.exp(-(offsets**2).sum(axis=-1) / 12**2), GRID)
    noises = [peak + 0.3 * noise(16, seed) for seed in range(6)]
    run = planted_run(tmp_path_factory.mktemp("peaked"), GRID, noises)
    run.peak = PEAK
    return run


@pytest.fixture(scope="session")
def suite(peaked_run):
    return mc.resimulate(peaked_run, samples=3, resolution=32, steps=30, progress=False)
