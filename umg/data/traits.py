"""Each image's minutiae and background, measured once and kept in the cache."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed
from safetensors import SafetensorError
from safetensors.numpy import load, save
from threadpoolctl import threadpool_limits

from umg.cache.sources import code_digest
from umg.cache.stages import StageCache, digest
from umg.data.samples import Sample
from umg.data.store import Print
from umg.errors import UmgError
from umg.parallel import progress
from umg.prints.background import Background, measure_background
from umg.prints.foreground import find_foreground
from umg.prints.matching import Minutiae, describe
from umg.prints.reading import Grey, UnreadableImageError, pixel_digest, read_image, to_working_dpi

Item = TypeVar("Item")
Result = TypeVar("Result")
Trait = TypeVar("Trait", Minutiae, Background)

MANY_IMAGES = 2000  # below this, threads are done before workers have paid for their start


def examine(samples: Sequence[Sample], cache: StageCache) -> list[Print]:
    """Read each image as training would, and take its traits while it is in memory."""
    return _map(_examine, samples, cache, "Reading images")


def minutiae_of(prints: Sequence[Print], cache: StageCache) -> list[Minutiae]:
    return _map(_minutiae, prints, cache, "Finding minutiae")


def backgrounds_of(prints: Sequence[Print], cache: StageCache) -> list[Background]:
    return _map(_background, prints, cache, "Measuring backgrounds")


def read_again(item: Print) -> tuple[Grey, int]:
    try:
        return item.read()
    except UnreadableImageError as error:
        message = f"{item.sample.path} can no longer be read ({error}): restore it."
        raise UmgError(message) from error


def _map(
    work: Callable[[Path, Item], Result], items: Sequence[Item], cache: StageCache, title: str
) -> list[Result]:
    shelf = cache.open("traits", code_digest(__name__))
    pool = Parallel(-1, "threading" if len(items) < MANY_IMAGES else "loky", return_as="generator")
    with threadpool_limits(1, "blas"):
        results = pool(delayed(work)(shelf, item) for item in items)
        return list(progress(title, len(items), "image", results))


def _examine(shelf: Path, sample: Sample) -> Print:
    try:
        original = read_image(sample.path)
        image, dpi = to_working_dpi(original, sample.dpi)
        mask = find_foreground(image, dpi)
    except UnreadableImageError as error:
        return Print(sample, "unreadable", str(error), "", "")
    item = Print(sample, "ok" if mask.any() else "no_fingerprint", "", pixel_digest(original), "")
    if mask.any():
        _shelved(shelf, item, Minutiae, partial(describe, image, dpi))
        _shelved(shelf, item, Background, partial(measure_background, image, mask, dpi))
    return item


def _minutiae(shelf: Path, item: Print) -> Minutiae:
    return _shelved(shelf, item, Minutiae, lambda: describe(*read_again(item)))


def _background(shelf: Path, item: Print) -> Background:
    def measure() -> Background:
        image, dpi = read_again(item)
        return measure_background(image, find_foreground(image, dpi), dpi)

    return _shelved(shelf, item, Background, measure)


def _shelved(shelf: Path, item: Print, kind: type[Trait], measure: Callable[[], Trait]) -> Trait:
    path = shelf / digest(item.pixel_hash, item.sample.dpi, kind.__name__)
    # Not np.load: it parses Python, which crashes in threads on Python 3.11.
    with suppress(OSError, SafetensorError):  # absent, or cut short
        return kind(**load(path.read_bytes()))
    trait = measure()
    path.write_bytes(save({name: np.array(x, order="C") for name, x in asdict(trait).items()}))
    return trait
