"""The commands under mpiexec."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import manticore as mc
from manticore.parallel import Ranks, Teams
from manticore.runs import files
from support import COSMOLOGY, random_sky


@pytest.fixture
def command(launch):
    return lambda ranks, *arguments: launch(ranks, "-m", "manticore", *arguments)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.output()
        time.sleep(0.02)


def ranks_of(process):
    family = psutil.Process(process.pid).children(recursive=True)
    return [child for child in family if child.cmdline()[0] == sys.executable]


def saved(directory):
    return mc.open_run(directory).saved() if files.header_path(directory).exists() else []


@pytest.mark.slow
def test_chains_on_ranks_are_the_serial_ones(manticore, command, config, tmp_path, monkeypatch):
    """Three chains on two teams, which share the calibration, and meet to test convergence."""
    changes = ["sampler.chains=3", "sampler.samples=36", "sampler.target_ess=500"]
    changes += ["parallel.ranks_per_chain=1", "sampler.parameter_trajectories=1"]
    arguments = ["run", config, *(f"--set={change}" for change in changes), "--out"]
    monkeypatch.setenv("MANTICORE_CACHE", str(tmp_path / "shared cache"))
    assert command(2, *arguments, tmp_path / "teams").output().count("Chain 0:") == 1
    monkeypatch.setenv("MANTICORE_CACHE", str(tmp_path / "own cache"))
    manticore(*arguments, tmp_path / "serial")
    teams, serial = (mc.open_run(tmp_path / name) for name in ("teams", "serial"))
    assert len(teams.saved()) == 108
    np.testing.assert_equal(teams.iterations(), serial.iterations())
    np.testing.assert_array_equal(teams.mean("velocity"), serial.mean("velocity"))


@pytest.mark.slow
def test_a_run_killed_on_two_ranks_resumes_on_three(manticore, command, config, tmp_path):
    """On slabs both times. A signal to one rank first makes a checkpoint with samples in it."""
    out = tmp_path / "run"
    arguments = ["run", config, "--out", out, "--set=parallel.ranks_per_chain=2"]
    for number, index in ((signal.SIGTERM, 1), (signal.SIGKILL, 4)):
        process = command(2, *arguments, "--set=sampler.samples=1000")
        wait_for(files.sample_path(out, 1, index).exists, process)
        ranks_of(process)[-1].send_signal(number)
        text = process.output(fails=number == signal.SIGKILL)
        assert text.count("Saved and stopped") == (number == signal.SIGTERM)
    kept = {i: files.sample_path(out, *i).read_bytes() for i in saved(out)}
    assert len(kept) >= 4

    command(3, *arguments, "--set=sampler.samples=12").output()
    run = mc.open_run(out)
    assert len(run.saved()) == 24
    assert all(files.sample_path(out, *i).read_bytes() == old for i, old in kept.items())
    samples = np.array(list(run.samples("density")), float)
    np.testing.assert_allclose(run.mean("density"), samples.mean(axis=0), atol=1e-10)
    np.testing.assert_allclose(
        samples[-1], run.model(rsd=False)(list(run.samples("noise"))[-1]), atol=1e-4
    )
    with files.reading(config.with_name("truth.h5")) as truth:
        np.testing.assert_array_equal(run.read("truth/velocity"), truth["velocity"])


@pytest.mark.slow
def test_a_signal_to_one_rank_stops_every_team(command, config, tmp_path):
    process = command(4, "run", config, "--out", tmp_path / "run", "--set=sampler.samples=9999")
    wait_for(files.sample_path(tmp_path / "run", 1, 0).exists, process)
    wait_for(files.sample_path(tmp_path / "run", 0, 0).exists, process)
    ranks_of(process)[-1].send_signal(signal.SIGUSR1)
    assert process.output().count("Saved and stopped") == 1
    assert len(saved(tmp_path / "run")) == len(list(tmp_path.glob("run/chain-*/sample-*")))


@pytest.mark.slow
def test_bad_input_gives_one_message(command, config, tmp_path):
    process = command(3, "run", config, "--out", tmp_path / "run", "--set=survey.columns.z=cz")
    assert process.output(fails=True).count("no column 'cz'") == 1


@pytest.mark.slow
def test_a_failure_on_one_rank_ends_them_all(launch):
    program = "import manticore as mc; w = mc.world(); 1 / (w.rank - 1); w.wait()"
    assert launch(3, "-c", program).output(fails=True).count("ZeroDivisionError") == 1


@pytest.mark.slow
def test_ensembles_on_ranks_are_the_serial_ones(manticore, command, known_run, tmp_path):
    (tmp_path / "objects.csv").write_text("ra,dec,z\n194.95,27.98,0.0141\n")
    for name, *options in (
        ("query", tmp_path / "objects.csv", "--smoothing=7 Mpc"),
        ("resimulate", "--samples=2", "--resolution=20", "--steps=3"),
        ("export", "--format=hdf5", "--samples=3"),
    ):
        arguments, ending = (
            (name, known_run.directory, *options, "--out"),
            ".csv" * (name == "query"),
        )
        text = command(2, *arguments, tmp_path / f"ranks/{name}{ending}").output()
        serial = manticore(*arguments, tmp_path / f"serial/{name}{ending}")
        assert text.count(serial.replace("serial/", "ranks/")) == 1

    written = [p for p in (tmp_path / "serial").rglob("[!.]*") if p.is_file()]
    assert len(written) > 8
    for path in written:
        other = tmp_path / "ranks" / path.relative_to(tmp_path / "serial")
        assert other.read_bytes() == path.read_bytes()


@pytest.mark.slow
def test_evidence_on_ranks_is_the_serial_one(manticore, command, known_run, tmp_path):
    rng = np.random.default_rng(0)
    z = rng.uniform(0.004, 0.012, 40)
    columns = [*random_sky(rng, 40), z, rng.normal(COSMOLOGY.distance_modulus(z), 0.1), 0 * z + 0.1]
    np.savetxt(tmp_path / "t.txt", np.transpose(columns), header="ra dec z mu e_mu")
    arguments = "evidence", known_run.directory, tmp_path / "t.txt", "--kind=modulus", "--json"
    arguments += "--samples=3", "--max-distance=40 Mpc/h"
    assert manticore(*arguments) in command(2, *arguments).output()


@pytest.mark.slow
def test_other_commands_run_once(command, known_run):
    status = json.loads(command(2, "status", known_run.directory, "--json").output())
    assert status["samples"] == 11


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variables", "message"),
    [({"PMI_SIZE": "2"}, "needs a package: pip install mpi4py"), ({}, "2mpp")],
    ids=["launched", "serial"],
)
def test_only_several_ranks_need_mpi4py(variables, message):
    program = "import sys; sys.modules['mpi4py'] = None; from manticore.cli.app import main; main()"
    command = [sys.executable, "-c", program, "data"]
    found = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert message in found.stdout + found.stderr
    assert found.returncode == bool(variables)


@pytest.mark.parametrize(
    ("size", "chains", "ranks_per_chain", "expected"),
    [(4, 2, None, 2), (3, 2, None, 1), (512, 5, 64, 5), (3, 5, 8, 1), (7, 5, 2, 3), (1, 2, 4, 1)],
)
def test_ranks_divide_into_teams(size, chains, ranks_per_chain, expected):
    everyone = Ranks()
    everyone.size = size
    assert Teams.for_chains(everyone, chains, ranks_per_chain).count == expected
