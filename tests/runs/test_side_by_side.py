"""Chains in processes of their own, with no MPI."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import manticore as mc
from manticore.config import Job, load_config, side_by_side
from manticore.runs import files


@pytest.mark.parametrize(
    ("threads", "chains", "gibibytes", "expected"),
    [(1, 2, 16, 1), (2, 2, 16, 2), (3, 2, 16, 1), (16, 5, 16, 5), (2, 4, 16, 2), (8, 4, 2, 2)],
)
def test_processes_share_the_chains_evenly_and_fit_the_machine(
    config, monkeypatch, threads, chains, gibibytes, expected
):
    job = Job(load_config(config, [f"sampler.chains={chains}"]))
    monkeypatch.setattr(side_by_side.core, "thread_count", lambda: threads)
    monkeypatch.setattr(side_by_side, "total_memory", lambda: gibibytes * 2**30)
    assert side_by_side.process_count(job) == expected


def test_an_uneven_number_of_processes_is_refused(manticore, config, tmp_path):
    message = manticore("run", config, "--out", tmp_path, "--set=parallel.processes=3", fails=True)
    assert "3 processes cannot share 2 chains evenly" in message


@pytest.mark.slow
def test_a_run_that_is_stopped_and_killed_ends_as_the_serial_one(manticore, config, tmp_path):
    out, changes = tmp_path / "run", ["--set=priors.moments=false", "--set=sampler.samples=60"]
    changes.append("--set=sampler.max_steps=2")

    def interrupted(sample, strike):
        command = [sys.executable, "-m", "manticore", "run", config, "--out", out, *changes]
        environment = os.environ | {"OMP_NUM_THREADS": "2"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, env=environment, **pipes) as root:
            while not files.sample_path(out, 1, sample).exists():
                assert root.poll() is None, root.stdout.read()
                time.sleep(0.01)
            children = psutil.Process(root.pid).children()
            (helper,) = (child for child in children if "spawn_main" in "".join(child.cmdline()))
            strike(root, helper)
            text = root.communicate(timeout=60)[0]  # which also waits for the helper to let go
        return root.returncode, text

    status, text = interrupted(1, lambda root, helper: root.terminate())
    assert (status, text.count("Saved and stopped")) == (0, 1)
    done = max(chain.samples for chain in mc.open_run(out).progress())
    status, text = interrupted(done + 2, lambda root, helper: helper.kill())
    assert (status, text.count("One of the run's processes was ended")) == (1, 1)
    status, _ = interrupted(done + 12, lambda root, helper: root.kill())
    assert status == -signal.SIGKILL
    assert not files.sample_path(out, 1, 59).exists()

    manticore("run", config, "--out", out, *changes, "--set=parallel.processes=2")
    manticore("run", config, "--out", tmp_path / "serial", *changes, "--set=parallel.processes=1")
    shared, serial = mc.open_run(out), mc.open_run(tmp_path / "serial")
    np.testing.assert_equal(shared.iterations(), serial.iterations())
    np.testing.assert_array_equal(shared.mean("velocity"), serial.mean("velocity"))
