"""The scripts in bench/. Every one must start, and the cheap ones run at a tiny size."""

import contextlib
import runpy
import sys
from pathlib import Path

import pytest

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
