"""Progress bars, when to save, and the reasons to stop early: a time limit or a signal."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from types import FrameType

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

_CHECKPOINT_INTERVAL = 20.0  # seconds, or longer if checkpoints would take over 2% of the time
_LOG_INTERVAL = 60.0  # seconds between lines, where there is no terminal to draw on


class Stop(Exception):
    """Raised only where every chain is in a state that can be saved."""


class Stopper:
    def __init__(self, max_time: float | None) -> None:
        self._deadline = time.monotonic() + (float("inf") if max_time is None else max_time)
        self.signal: int | None = None

    def check_signal(self) -> None:
        if self.signal is not None:
            raise Stop

    def check(self, next_seconds: float = 0.0) -> None:
        """Also stops if work of that length would pass the time limit."""
        self.check_signal()
        if time.monotonic() + next_seconds > self._deadline:
            raise Stop

    @contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """Holds back SIGINT and SIGTERM until the block has saved its work and ended."""

        def note(number: int, frame: FrameType | None) -> None:
            self.signal = number

        on_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
        heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
        handlers = {number: signal.signal(number, note) for number in heeded}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        if self.signal is not None:
            signal.raise_signal(self.signal)


def next_checkpoint(started: float) -> float:
    """When one is due, by `time.monotonic`, after one that began at `started` and has just
    ended."""
    return started + max(_CHECKPOINT_INTERVAL, 50 * (time.monotonic() - started))


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class Display:
    """Bars on a terminal; a line each minute in a log."""

    def __init__(self, visible: bool) -> None:
        self._console = Console(stderr=True, quiet=not visible, markup=False, highlight=False)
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
        note += "" if seconds_left is None else f", {duration(seconds_left)} left"
        if job not in self._tasks:
            self._tasks[job] = self.bars.add_task(job, total=1, note=note)
            self._logged_at = -_LOG_INTERVAL
        self.bars.update(self._tasks[job], completed=share, note=note)
        if self.bars.disable and time.monotonic() - self._logged_at >= _LOG_INTERVAL:
            self._logged_at = time.monotonic()
            self._console.print(f"{job}: {share:.0%}, {note}", soft_wrap=True)
