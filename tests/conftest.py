import os
from pathlib import Path

import numpy as np
import pytest

import manticore as mc
from support import noise, planted_run, small_mock


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["MANTICORE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data_folder():
    if not Path(os.environ.get("MANTICORE_DATA", "/nonexistent"), "2mpp").is_dir():
        pytest.skip("needs real data in $MANTICORE_DATA")
    return Path(os.environ["MANTICORE_DATA"])


@pytest.fixture(scope="session")
def mock_survey():
    """A float64 model, a mock from it, and the mock's survey."""
    return small_mock()


@pytest.fixture(scope="session")
def known_run(tmp_path_factory):
    """Its 11 samples share most of their phases within 50 Mpc/h, and none beyond."""
    grid = mc.Grid(20, 160.0)
    shared = 0.97 * (grid.radii() < 50)
    noises = [shared * noise(20) + np.sqrt(1 - shared**2) * noise(20, s) for s in range(1, 12)]
    return planted_run(tmp_path_factory.mktemp("known"), grid, noises)
