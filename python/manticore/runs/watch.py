"""Progress bars, and when to save."""

from __future__ import annotations

import sys
import time
from contextlib import suppress
from datetime import timedelta
from typing import IO, Any, cast

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

_CHECKPOINT_INTERVAL = 20.0  # seconds, or longer if checkpoints would take over 2% of the time
_LOG_INTERVAL = 60.0  # seconds between lines, where there is no terminal to draw on


def next_checkpoint(started: float) -> float:
    """When one is due, by `time.monotonic`, after one that began at `started` and has just
    ended."""
    return started + max(_CHECKPOINT_INTERVAL, 50 * (time.monotonic() - started))


def duration(seconds: float) -> str:
    """A time as hours, minutes and seconds, such as 1:05:20."""
    return str(timedelta(seconds=round(seconds)))


class _Expendable:
    """A stream whose loss, as when the terminal closes, does not keep a job from saving."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._stream.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()


class Display:
    """Bars on a terminal; a line each minute in a log."""

    def __init__(self, visible: bool) -> None:
        stream = cast(IO[str], _Expendable(sys.stderr))
        self._console = Console(file=stream, quiet=not visible, markup=False, highlight=False)
        columns = (TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn())
        self.bars = Progress(
            *columns,
            TextColumn("{task.fields[note]}"),
            console=self._console,
            refresh_per_second=2,
            disable=not (visible and self._console.is_terminal),
        )
        self._tasks: dict[str, TaskID] = {}
        self._logged_at = -_LOG_INTERVAL

    def show(self, job: str, share: float, note: str, seconds_left: float | None) -> None:
        """Shows that a `share` of the named job is done, and the time left if that is known."""
        note += "" if seconds_left is None else f", {duration(seconds_left)} left"
        if job not in self._tasks:
            self._tasks[job] = self.bars.add_task(job, total=1, note=note)
            self._logged_at = -_LOG_INTERVAL
        self.bars.update(self._tasks[job], completed=share, note=note)
        if self.bars.disable and time.monotonic() - self._logged_at >= _LOG_INTERVAL:
            self._logged_at = time.monotonic()
            self._console.print(f"{job}: {share:.0%}, {note}", soft_wrap=True)
