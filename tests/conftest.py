import gc
import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import manticore as mc
from device_support import need_gpu
from manticore.cli.app import main
from manticore.report import page
from pictures import Pictures
from support import SMALL_CONFIG, noise, planted_run, small_mock

# The heap holds a dozen large libraries, and at the default pace Python would spend a tenth of its
# time searching them for garbage.
gc.set_threshold(50_000)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """On several workers, the files with most slow tests go first, so that all end together."""
    if hasattr(config, "workerinput"):
        slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
        items.sort(key=lambda item: -slow[item.path])


@pytest.fixture(scope="session")
def pictures():
    """Its `figures` are those of the reports that the current test has written."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "_embedded", recorder := Pictures(page._embedded))
        yield recorder


@pytest.fixture(autouse=True)
def _own_pictures(pictures):
    yield
    pictures.figures.clear()


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["MANTICORE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module", autouse=True)
def _cache_of_each_file(tmp_path_factory):
    """A calibration that another file made on another device would differ by rounding, and so
    results would depend on how the workers share out the files."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MANTICORE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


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


@pytest.fixture(params=["emulated", "cuda"])
def device(request):
    if request.param == "cuda":
        need_gpu()
    return request.param


@pytest.fixture
def manticore(monkeypatch, capsys):
    """Runs a command, and returns what it printed; or its message, if it is expected to fail."""

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["manticore", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        assert bool(stopped.value.code) == fails, stopped.value.code
        return stopped.value.code if fails else capsys.readouterr().out

    return run


@pytest.fixture
def config(manticore, tmp_path):
    """That of a small mock."""
    (tmp_path / "template.toml").write_text(SMALL_CONFIG)
    manticore("mock", tmp_path / "template.toml", "--out", tmp_path / "mock")
    return tmp_path / "mock" / "config.toml"
