"""Runs that a release stored, with `record.py`, open and resume in every later one."""

import tarfile
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

import emulated  # noqa: F401
import manticore as mc
from manticore.config import Job, load_config
from support import relative_error

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
GRAVITY_RUNS = ["particle-mesh", "quaia"]
every_run = pytest.mark.parametrize("name", [*GRAVITY_RUNS, "ares"])


@pytest.fixture(params=FORMATS, ids=lambda path: path.name)
def stored(request, name, tmp_path):
    """A folder with a `run`, its `config.toml` and inputs, and what the release found for it."""
    with tarfile.open(request.param / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / name


@every_run
def test_it_opens_whole(stored):
    run, expected = mc.open_run(stored / "run"), np.load(stored / "expected.npz")
    assert [chain.samples for chain in run.progress()] == [4, 4]
    for field in ("density", "velocity"):
        np.testing.assert_allclose(run.mean(field), expected[field], rtol=1e-12)
        assert relative_error(np.mean(list(run.samples(field)), axis=0), expected[field]) < 1e-6
    assert run.trace().posterior["log_nbar"].shape[:2] == (2, 4)


@every_run
def test_it_is_queried_and_reported(stored, manticore):
    (stored / "objects.csv").write_text("ra,dec,z\n195,28,0.01\n")
    manticore("query", stored / "run", stored / "objects.csv", "--out", stored / "found.csv")
    density = np.load(stored / "expected.npz")["density"]
    assert density.min() < Table.read(stored / "found.csv")["density"][0] < density.max()
    manticore("report", stored / "run")
    assert "Not converged" in (stored / "run" / "report.html").read_text()


@every_run
@pytest.mark.parametrize("device", ["cpu", "emulated"])
def test_it_resumes(stored, device):
    before = list(mc.open_run(stored / "run").samples("noise"))
    config = load_config(stored / "config.toml", ["sampler.samples=6", f"device={device}"])
    after = list(Job(config).run(stored / "run", progress=False).samples("noise"))
    np.testing.assert_equal(after[:4] + after[6:10], before)
    assert 0 < relative_error(after[5], after[3]) < 2


@pytest.mark.parametrize("name", GRAVITY_RUNS)
def test_its_posterior_is_the_same(stored):
    expected = np.load(stored / "expected.npz")
    posterior = Job(load_config(stored / "config.toml", ["dtype=float64"])).posterior
    point = posterior(expected["noise"], expected["theta"])
    assert point.log_density == pytest.approx(expected["log_density"], rel=1e-10)
    assert relative_error(point.gradient, expected["gradient"]) < 1e-9
    assert relative_error(point.theta_gradient, expected["theta_gradient"]) < 1e-9
