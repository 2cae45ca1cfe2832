"""The reasons to stop early: a time limit, or a signal to any rank."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from manticore.parallel import ONE_TEAM, Ranks, Teams

# What schedulers send before they kill a job, and what a closed terminal sends.
_STOP_REQUESTS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU, signal.SIGHUP)
_noted: list[int] = []


class Stop(Exception):
    """Raised only where every chain is in a state that can be saved, and by a whole team."""


class Stopper:
    """Tells a team when to stop: after `max_time` seconds, or once any rank has had a signal."""

    def __init__(self, max_time: float | None, teams: Teams = ONE_TEAM) -> None:
        self._deadline = time.monotonic() + (float("inf") if max_time is None else max_time)
        self._slabs = teams.slabs
        # Each team's root tells the others', whose teams do not keep step with it.
        self._roots = teams.everyone.split(0 if teams.slabs.is_root else 1 + teams.everyone.rank)

    def check_signal(self) -> None:
        """Raises `Stop` on the whole team if any rank has been asked to stop."""
        self._stop_if(False, self._slabs)

    def check(self, next_seconds: float = 0.0, among: Ranks | None = None) -> None:
        """Also stops if work of that length would pass the time limit. `among` are the ranks that
        are all here, if those are more than the team."""
        self._stop_if(time.monotonic() + next_seconds > self._deadline, among or self._slabs)

    @contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """Holds back SIGINT and requests to stop until the block has saved its work and ended."""
        with _noting((signal.SIGINT, *_STOP_REQUESTS)):
            yield
            noted = list(_noted)
        if noted:
            signal.raise_signal(noted[0])

    def _stop_if(self, is_late: bool, ranks: Ranks) -> None:
        late, signalled, told = ranks.sum([is_late, bool(_noted), bool(self._roots.notices())])
        if signalled:
            self._roots.notify()
        if late or signalled or told:
            raise Stop


def stopping_on_request() -> AbstractContextManager[None]:
    """Within this, a request to stop only makes a job save and return."""
    return _noting(_STOP_REQUESTS)


@contextmanager
def _noting(numbers: Sequence[int]) -> Iterator[None]:
    on_main_thread, earlier = threading.current_thread() is threading.main_thread(), len(_noted)
    heeded = [n for n in numbers if on_main_thread and signal.getsignal(n) != signal.SIG_IGN]
    handlers = {n: signal.signal(n, lambda number, _: _noted.append(number)) for n in heeded}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        del _noted[earlier:]
