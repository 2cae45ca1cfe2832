import sys

import pytest

from manticore.cli.app import main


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
