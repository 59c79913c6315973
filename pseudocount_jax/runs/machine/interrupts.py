"""Holds back the signals that ask a process to stop, until its work is saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

# In the order of delivery. SLURM warns of a time limit or pre-emption by SIGUSR2, on which
# submitit requeues the job. SIGHUP comes when the terminal closes.
_NAMES = ("SIGUSR2", "SIGINT", "SIGTERM", "SIGHUP")
_STOPS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


@contextlib.contextmanager
def signals_held() -> Iterator[list[signal.Signals]]:
    """Yields the list of those received, and delivers them when the block ends.

    A second Ctrl-C does not wait.
    """
    received: list[signal.Signals] = []
    previous: dict[int, Any] = {}

    def hold(number: int, _: object) -> None:
        received.append(signal.Signals(number))
        if number == signal.SIGINT:
            signal.signal(number, previous[number])

    if threading.current_thread() is threading.main_thread():  # signals reach no other
        for number in _STOPS:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                previous[number] = signal.signal(number, hold)
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        for number in _STOPS:
            if number in received:
                signal.raise_signal(number)
