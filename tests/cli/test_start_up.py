"""Commands load only what they use."""

import subprocess
import sys

import numpy as np

import manticore as mc
from manticore.cache import cached_array
from manticore.interop.formats import FORMATS
from manticore.sampling import diagnostics
from manticore.velocities.tracers import INDICATORS


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "manticore", "query", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--void-rule" in done.stdout
    assert "typer" in done.stderr
    assert "numpy" not in done.stderr


def test_help_lists_every_choice(manticore):
    for command, choices in {"export": FORMATS, "evidence": INDICATORS}.items():
        assert ", ".join(choices) in " ".join(manticore(command, "--help").split())


def test_every_public_name_loads():
    assert {"Grid", "open_run", "runs"} <= set(mc.__all__)
    assert all(getattr(mc, name) for name in mc.__all__)


def test_a_remembered_verdict_follows_the_draws(monkeypatch):
    draws = np.random.default_rng(0).standard_normal((2, 40, 3))
    moved = draws.copy()
    moved[1, -1, 2] += 5
    cases = draws, moved, draws[:, :30], draws.reshape(4, 20, 3)
    expected = [diagnostics.rhat_and_ess(case) for case in cases]
    for _ in range(2):
        np.testing.assert_equal([diagnostics.remembered_rhat_and_ess(x) for x in cases], expected)
        monkeypatch.setattr(diagnostics, "arviz", None)


def test_a_damaged_or_unwritable_cache_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setenv("MANTICORE_CACHE", str(tmp_path))
    cached_array("test", 1, lambda: np.arange(3))
    (path,) = tmp_path.glob("test/*")
    path.write_bytes(path.read_bytes()[:-9])
    assert cached_array("test", 1, lambda: np.arange(3)).tolist() == [0, 1, 2]
    assert cached_array("test", 1, None).tolist() == [0, 1, 2]
    monkeypatch.setenv("MANTICORE_CACHE", str(path))
    assert cached_array("test", 1, lambda: np.arange(2)).tolist() == [0, 1]


def test_a_library_loaded_after_the_core_can_throw_in_cpp():
    """A core that brought its own unwinder would crash it."""
    script = "import manticore.compiled, matplotlib.ft2font as f; print(hasattr(f, 'absent'))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
