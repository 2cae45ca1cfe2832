"""The scripts in bench/. Every one must start, and the cheap ones run at a tiny size."""

import contextlib
import io
import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import manticore as mc
from support import COSMOLOGY, noise

BENCH = Path(__file__).parent.parent / "bench"
SCRIPTS = [
    path.relative_to(BENCH).as_posix()
    for path in sorted(BENCH.glob("*/*.py"))
    if "__main__" in path.read_text()
]


@pytest.fixture
def bench(monkeypatch, capsys):
    """Runs a script in this process, as `python` would, and returns what it printed."""

    def run(name, *arguments):
        monkeypatch.syspath_prepend((BENCH / name).parent)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        with (
            pytest.raises(SystemExit, match="0")
            if "--help" in arguments
            else contextlib.nullcontext()
        ):
            runpy.run_path(str(BENCH / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", SCRIPTS)
def test_every_script_starts_and_explains_itself(bench, name):
    assert ("make registers" if "registers" in name else f"bench/{name}") in bench(name, "--help")


def test_the_forward_benchmark_times_the_work_that_it_names(bench):
    found = json.loads(bench("speed/forward.py", "--mesh=12", "--steps=3", "--json"))
    model = mc.ForwardModel(mc.Grid(12, 340.5), COSMOLOGY, mc.BullFrog(3, 2))
    assert found["loss"] == pytest.approx(np.mean(model(noise(12, 1)) ** 2) / 2, rel=1e-6)
    assert 0 < found["value_and_grad_s"] < 10


def test_registers_are_those_of_the_worst_kernel_of_each_kind(bench, monkeypatch):
    entry = (
        "Compiling entry function '_Z7advanceI{}Evv' for 'sm_90'\n{} bytes stack frame, "
        "{} bytes spill stores, {} bytes spill loads\nUsed {} registers\n"
    )
    kernels = [("f", 0, 4, 8, 40), ("f", 16, 0, 0, 64), ("d", 0, 0, 0, 90)]
    monkeypatch.setattr(sys, "stdin", io.StringIO("".join(entry.format(*x) for x in kernels)))
    rows = re.findall(r"stepping, (\w+) +(\d+) +(\d+) +(\d+)", bench("speed/registers.py"))
    assert rows == [("float32", "64", "16", "12"), ("float64", "90", "0", "0")]


@pytest.mark.slow
def test_independent_draws_cost_their_own_gradients(bench, tmp_path):
    """Two samplers that both draw independently, with 10 and 30 gradients a draw."""
    rng, names = np.random.default_rng(0), ["log_nbar", "alpha"]
    for gradients in (10, 30):
        trace = {x: rng.normal(size=(2000, 9)) for x in (*names, "voxel_density", "noise_power")}
        trace |= {"log_likelihood": rng.normal(size=2000), "gradients": np.full(2000, gradients)}
        np.savez(tmp_path / f"{gradients}.npz", seconds=60, names=names, **trace)
    text = bench("speed/sampler_compare.py", tmp_path / "10.npz", tmp_path / "30.npz")
    medians = re.search(r"^voxels  +(.*)", text, re.MULTILINE)[1].split()[::2]
    assert list(map(float, medians)) == pytest.approx([10, 30, 3, 1], rel=0.1)


@pytest.mark.slow
def test_ares_is_timed_against_its_ffts(bench, data_folder):
    """A sweep makes a pair of FFTs and does more besides."""
    text = bench("validation/ares.py", "cost", 16)
    pairs = re.findall(r"accelerated = (\w+): .* ([\d.]+) of our filter", text)
    assert [kind for kind, _ in pairs] == ["True", "False"]
    assert all(float(ratio) > 1 for _, ratio in pairs)
