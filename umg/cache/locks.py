"""Locks between jobs. The system releases them when their holder dies, so none goes stale."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)


@contextmanager
def locked(file: Path, what: str) -> Iterator[None]:
    file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(file)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        log.info("Waiting for another job, which is working on %s.", what)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def try_lock(file: Path) -> FileLock | None:
    """The lock, held for as long as it is referred to; None if it is someone else's."""
    lock = FileLock(file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock
