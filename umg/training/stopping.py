"""Ctrl-C, SIGTERM and a scheduler's warning: held back until the work is saved."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import active_children
from typing import NoReturn

# submitit warns of a time limit with SIGUSR2, and requeues the job in its own handler.
SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, n)]

_received: list[int] = []
_listeners: list[Callable[[], None]] = []


def exit_by(number: int, _frame: object = None) -> NoReturn:
    """A handler that unwinds the stack, and exits as a shell would report the signal."""
    raise SystemExit(128 + number)


def stop_requested() -> bool:
    return bool(_received)


@contextmanager
def deferred_stop(listener: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Only note a signal, and pass it to its usual handler when the block has ended."""
    earlier = {number: signal.getsignal(number) for number in _heeded()}
    _listeners.append(listener)
    listen()
    try:
        yield
    finally:
        _listeners.remove(listener)
        for number, handler in earlier.items():
            signal.signal(number, handler)
        numbers, _received[:] = dict.fromkeys(_received), []
        for number in numbers:
            (handler if callable(handler := earlier[number]) else exit_by)(number, None)


def listen() -> None:
    for number in _heeded():
        signal.signal(number, _note)


def stop_children() -> None:
    for child in active_children():
        child.terminate()


def ignore_stops(_worker: int = 0) -> None:
    """For a helper process, which must outlive a signal to its whole group."""
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _heeded() -> list[int]:
    if threading.current_thread() is not threading.main_thread():
        return []
    return [number for number in SIGNALS if signal.getsignal(number) not in (signal.SIG_IGN, None)]


def _note(number: int, _frame: object) -> None:
    if number == signal.SIGINT and number in _received:
        raise KeyboardInterrupt  # a second Ctrl-C does not wait
    _received.append(number)
    for listener in _listeners:
        listener()
