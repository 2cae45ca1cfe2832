"""What laptops and clusters do to a run."""

import errno
import fcntl
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

import h5py
import numpy as np
import psutil
import pytest
from astropy.table import Table

import manticore as mc
from manticore import machine
from manticore.config import Job, load_config
from manticore.hdf5 import create_hdf5, open_hdf5
from manticore.interop.formats import FORMATS
from manticore.runs import files, watch
from manticore.runs.locking import locked
from manticore.tables.writing import write_table


@pytest.fixture
def run(known_run, tmp_path):
    return mc.open_run(shutil.copytree(known_run.directory, tmp_path / "run"))


@contextmanager
def limited(kind, size):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def test_a_disk_that_fills_at_any_byte_leaves_the_old_file(tmp_path):
    path, tree = tmp_path / "file.h5", {f"a{i}": np.arange(60.0 * i) for i in range(20)}
    files.write(path, tree, {"text": "x" * 3000})
    before = path.read_bytes()
    for size in range(0, len(before), len(before) // 23):
        with (
            pytest.raises(OSError, match=r"too large.*/file.h5"),
            limited(resource.RLIMIT_FSIZE, size),
        ):
            files.write(path, tree, {"text": "y" * 3000})
        assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [before]


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_an_export_that_fills_the_disk_says_so_and_resumes(known_run, tmp_path, format):
    options = {"music": {"resolution": 16}, "healpix": {"nside": 8}}.get(format, {})
    with pytest.raises(OSError, match=r"too large|disk full"), limited(resource.RLIMIT_FSIZE, 4096):
        mc.export(known_run, format, tmp_path, samples=1, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["export.json"]
    assert all(
        any(x.iterdir()) for x in mc.export(known_run, format, tmp_path, samples=1, **options)
    )


@pytest.mark.slow
def test_a_run_saves_when_its_terminal_closes(config, tmp_path, monkeypatch):
    terminal, device = os.openpty()
    monkeypatch.setattr(sys, "stderr", open(device, "w", closefd=False))  # noqa: SIM115
    write = files.write

    def hanging_up(path, *arguments):
        write(path, *arguments)
        if path == files.sample_path(tmp_path / "run", 1, 1):
            os.close(terminal)
            signal.raise_signal(signal.SIGHUP)

    monkeypatch.setattr(files, "write", hanging_up)
    monkeypatch.setattr(watch, "_LOG_INTERVAL", 0.0)
    passed_on = []
    before = signal.signal(signal.SIGHUP, lambda number, _: passed_on.append(number))
    try:
        run = Job(load_config(config)).run(tmp_path / "run")
    finally:
        signal.signal(signal.SIGHUP, before)
        os.dup2(1, device)
    assert passed_on == [signal.SIGHUP]
    assert [chain.samples for chain in run.progress()] == [2, 2]


def test_a_deleted_sample_is_left_out_and_named(run, manticore, tmp_path, capsys):
    fields = list(run.samples("density"))
    files.sample_path(run.directory, 0, 3).unlink()
    np.testing.assert_equal(list(run.samples("density")), fields[:3] + fields[4:])
    assert capsys.readouterr().err.count("sample-000003.h5") == 1
    assert run.missing() == [(0, 3)]
    assert mc.query(run, [195.0], [28.0], [0.01]).samples["density"].size == 10
    assert "1 of the 11 sample files are missing" in manticore("status", run.directory)


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_files_that_are_open_in_h5py_are_read(run, mode):
    expected = run.mean("density"), next(run.samples("noise"))
    opened = [h5py.File(path, mode) for path in run.directory.rglob("*.h5")]
    again = mc.open_run(run.directory)
    np.testing.assert_equal((again.mean("density"), next(again.samples("noise"))), expected)
    assert all(file.attrs["format_version"] == 2 for file in opened)


@pytest.fixture(params=[errno.ENOLCK, errno.ENOSYS, 524])
def _no_locks(request, monkeypatch):
    def flock(*_):
        raise OSError(request.param, "no locks here")

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.mark.usefixtures("_no_locks")
def test_without_locks_there_is_still_one_writer(tmp_path):
    def refused():
        with pytest.raises(mc.InputError, match="already running"), locked(tmp_path):
            pass

    with locked(tmp_path):
        refused()
    lease = tmp_path / ".lease"
    assert not lease.exists()

    (killed := subprocess.Popen(["true"])).wait()
    lease.write_text(f"{socket.gethostname()} {killed.pid}")
    with locked(tmp_path):
        assert lease.read_text().endswith(f" {os.getpid()}")

    lease.write_text(f"another-node {killed.pid}")
    refused()
    os.utime(lease, (0, 0))
    with locked(tmp_path):
        refused()


def test_hdf5_takes_no_lock_on_what_is_written(tmp_path):
    path = tmp_path / "file.h5"
    with path.open("w") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        with create_hdf5(path) as file:
            file["x"] = [1, 2]
        with open_hdf5(path) as file:
            assert file["x"][...].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/slurm/job_7/step_0/task_0", {"slurm/job_7": 2**28, "slurm/job_7/step_0": "max"}),
        ("0::/", {".": 2**28}),
        ("5:cpu:/\n4:memory:/slurm/job_7", {"memory/slurm/job_7": 2**28, "memory": 2**63}),
        ("4:memory:/docker/not-mounted", {"memory": 2**28}),
    ],
)
def test_a_schedulers_memory_limit_is_seen(tmp_path, monkeypatch, groups, limits):
    (tmp_path / "own").write_text(groups)
    for group, limit in limits.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        name = "memory.max" if groups.startswith("0") else "memory.limit_in_bytes"
        (tmp_path / group / name).write_text(f"{limit}\n")
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_machine_memory", machine._machine_memory.__wrapped__)
    assert machine.total_memory() == 2**28


def test_ulimit_is_a_memory_limit(monkeypatch):
    monkeypatch.setattr(machine, "_process_limits", cache(machine._process_limits.__wrapped__))
    with limited(resource.RLIMIT_AS, psutil.Process().memory_info().vms + 2**29):
        assert machine.total_memory() == pytest.approx(2**29, rel=0.05)
        with pytest.raises(mc.InputError, match=r"1\.0 GiB of memory, but ulimit leaves 0\.5"):
            machine.require_memory(2**30, "This")


@pytest.mark.parametrize("ending", ["h5", "fits", "csv"])
def test_a_table_on_a_full_disk_leaves_the_old_one(tmp_path, ending):
    path = tmp_path / f"found.{ending}"
    path.write_text("old")
    with (
        pytest.raises(OSError, match=r"too large|full|written"),
        limited(resource.RLIMIT_FSIZE, 4096),
    ):
        write_table(path, Table({"density": np.arange(5000.0)}))
    assert path.read_text() == "old"
