"""The commands, as a user runs them."""

import json
import re
import resource
import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest

import manticore as mc
from manticore.config import Job, load_config
from manticore.storage import file_digest
from support import small_config


@pytest.mark.slow
def test_from_mock_to_status(manticore, config, tmp_path):
    check = json.loads(manticore("check", config, "--json"))
    rows = len(config.with_name("catalogue.csv").read_text().splitlines()) - 1
    assert check["galaxies_read"] == rows > 1000
    assert (
        check["galaxies_used"]
        == sum(entry["count"] for entry in check["subcatalogues"])
        > 0.999 * rows
    )
    assert f"Galaxies read: {rows:,}" in manticore("check", config)

    out = tmp_path / "run"
    assert "Saved and stopped" in manticore("run", config, "--out", out, "--max-time", "0s")
    assert "has not finished" in mc.write_report(mc.open_run(out)).read_text()
    assert "Not converged" in manticore("run", config, "--out", out)
    status = json.loads(manticore("status", out, "--json"))
    assert (status["finished"], status["converged"], status["samples"]) == (True, False, 16)
    assert len(status["mixing"]) == 7
    with h5py.File(out / "chain-0" / "sample-000000.h5") as file:
        assert file_digest(config.with_name("catalogue.csv")) in file.attrs["input_sha256"]
        assert "120 Mpc/h" in file.attrs["config"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A config, and its run of 24 samples in each chain, which nothing disturbed."""
    folder = tmp_path_factory.mktemp("whole")
    config = small_config(folder)
    run = Job(load_config(config, ["sampler.samples=24"])).run(folder / "run", progress=False)
    return config, run


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGUSR1])
def test_a_killed_run_resumes_bit_for_bit(manticore, whole, tmp_path, number):
    config, expected = whole
    arguments = ["run", config, "--set", "sampler.samples=24", "--out", tmp_path]
    process = subprocess.Popen([sys.executable, "-m", "manticore", *arguments])
    while not (tmp_path / "chain-1" / "sample-000002.h5").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(number)
    assert process.wait() == (-number if number == signal.SIGKILL else 0)
    saved = len(mc.open_run(tmp_path).saved())
    assert saved < 48
    assert number == signal.SIGKILL or saved >= 6

    manticore(*arguments)
    killed = list(mc.open_run(tmp_path).samples("noise"))
    assert len(killed) == 48
    np.testing.assert_array_equal(killed, list(expected.samples("noise")))


@pytest.mark.slow
def test_bad_jobs_fail_before_they_write(manticore, config, tmp_path):
    for change, message in {
        "survey.catalogue=nowhere.csv": "There is no file",
        "survey.columns.z=redshift": "no column 'redshift'",
        "gravity.force_factor=1000": "GiB of memory",
        "survey.absolute_magnitude_edges=[-15, -14]": "No galaxy passes the cuts",
        "priors.moment_gamma=0": "gamma must be positive",
    }.items():
        assert message in manticore(
            "run", config, "--out", tmp_path / "run", "--set", change, fails=True
        )
        assert not (tmp_path / "run").exists()
    assert "no run in" in manticore("status", tmp_path, fails=True)
    assert "'2mpp-quick'" in manticore("check", "2mpp-quik", fails=True)


def test_nothing_is_overwritten(manticore, config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manticore("init", "2mpp-quick", "--out", "mine.toml")
    assert (tmp_path / "mine.toml").read_text() == manticore("init", "2mpp-quick")
    (tmp_path / "mine.toml").write_text("# edited")
    assert "already exists" in manticore("init", "manticore-mini", "--out", "mine.toml", fails=True)
    before = config.with_name("catalogue.csv").read_bytes()
    assert "already has" in manticore(
        "mock", "template.toml", "--out", "mock", "--set", "seed=9", fails=True
    )
    assert config.with_name("catalogue.csv").read_bytes() == before


@pytest.mark.slow
def test_one_chain_of_one_sample_has_a_report(manticore, config, pictures, tmp_path):
    pictures.forget()
    changes = ["sampler.chains=1", "sampler.samples=1", "sampler.warmup=0"]
    manticore("run", config, "--out", tmp_path / "run", *(f"--set={change}" for change in changes))
    manticore("report", tmp_path / "run")
    assert "too few iterations" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.slow
def test_a_shrunken_demo(manticore, tmp_path):
    changes = ["grid.n=16", "sampler.warmup=30", "sampler.samples=30", "sampler.max_steps=30"]
    changes += ["sampler.thin=1"]
    output = manticore("demo", "--out", tmp_path, *(f"--set={change}" for change in changes))
    posterior, counts = map(float, re.findall(r"(0\.\d+) for the", output))
    assert posterior > counts > 0.3
    page = (tmp_path / "report.html").read_text()
    assert re.findall(r"<strong>r = (0\.\d+)", page) == [f"{posterior:.3f}", f"{counts:.3f}"]


@pytest.mark.slow
def test_the_real_catalogue_is_found_and_divided(manticore, data_folder):
    assert "2mpp (present)" in manticore("data")
    assert str(data_folder / "2mpp" / "2MPP.txt") in manticore("data", "2mpp")
    check = json.loads(manticore("check", "2mpp-quick", "--json"))
    assert len(check["subcatalogues"]) == 32
    assert check["galaxies_used"] + sum(check["galaxies_dropped"].values()) == 67_224
    assert "in a voxel with no response" not in check["galaxies_dropped"]


@pytest.mark.slow
def test_a_write_that_fails_gives_a_message_and_the_run_resumes(manticore, whole, tmp_path):
    """A limit on a file's size, which samples meet and later checkpoints do not, stands in for a
    full disk."""
    config, expected = whole
    arguments = ["run", config, "--set", "sampler.samples=24", "--out", tmp_path]
    size = (expected.directory / "chain-0" / "checkpoint.h5").stat().st_size // 2
    failed = subprocess.run(
        [sys.executable, "-m", "manticore", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        capture_output=True,
        text=True,
    )
    assert failed.returncode == 1
    assert "File too large" in failed.stderr
    assert "Traceback" not in failed.stderr
    manticore(*arguments)
    np.testing.assert_equal(mc.open_run(tmp_path).iterations(), expected.iterations())


@pytest.mark.slow
def test_a_changed_run_is_refused_with_every_difference(manticore, config, tmp_path):
    arguments = "run", config, "--out", tmp_path / "run", "--max-time=0s"
    manticore(*arguments)
    message = manticore(*arguments, "--set=seed=4", "--set=gravity.steps=3", fails=True)
    assert "gravity.steps (2 then, 3 now), plan.seed (3 then, 4 now)" in message
    catalogue = config.with_name("catalogue.csv")
    catalogue.write_text("\n".join(catalogue.read_text().splitlines()[:-5]))
    assert f"did not include this {catalogue}" in manticore(*arguments, fails=True)
