"""Work on many items, on all cores, with progress."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

FEW_ITEMS = 24  # below this, starting workers costs more than it saves


def progress(
    title: str, total: int, unit: str, items: Iterable[Item] | None = None, shown: bool = True
) -> "tqdm[Any]":
    """A progress bar, which redraws rarely when it goes to a log file."""
    interval = 0.2 if sys.stderr.isatty() else 20
    return tqdm(
        items,
        desc=title,
        total=total,
        unit=unit,
        mininterval=interval,
        maxinterval=2 * interval,
        delay=0.5 if sys.stderr.isatty() else 0,
        dynamic_ncols=True,
        disable=not shown,
    )


def map_on_all_cores(
    work: Callable[[Item], Result], items: Sequence[Item], title: str, unit: str = "image"
) -> Iterator[Result]:
    """Results in order, as they arrive. `work` should live in a module that imports no torch."""
    # Named, since inside a launcher's job joblib would fall back to threads.
    workers = Parallel(1 if len(items) < FEW_ITEMS else -1, "loky", return_as="generator")
    yield from progress(title, len(items), unit, workers(delayed(work)(item) for item in items))
