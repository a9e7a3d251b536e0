"""What every data set provides."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from umg.cache.stages import StageCache, digest, file_digest, file_stamp
from umg.data.samples import Sample
from umg.files import read_json, write_json
from umg.parallel import progress
from umg.settings import Settings

MANY_FILES = 500
SETTLED_NS = 3 * 10**9


@dataclass(frozen=True)
class Index:
    samples: list[Sample]  # with absolute paths, in an order that the file system does not affect
    unplaced: list[Path] = field(default_factory=list)  # images whose class is not known


class Reader(Settings):
    """A data set: its settings, and how to list its images."""

    name: ClassVar[str]
    default_protocol: ClassVar[str | None] = None  # None: chosen from what the records hold

    @abstractmethod
    def index(self) -> Index:
        """List the images without opening them. Raises `UmgError` if there are none."""

    @property
    def origin(self) -> str:
        """How outputs describe the data: "real", or words that begin with "simulated"."""
        return "real"

    def default_sensor(self) -> str | None:
        """The sensor to use when there are several and none is named."""
        return None

    def materialise(self, sensor: str) -> None:
        """Make sure that the sensor's image files exist."""

    def contents(self, samples: Sequence[Sample], cache: StageCache | None = None) -> list[str]:
        """For each sample, a string that changes whenever its image does."""
        return file_contents(samples, cache)


def file_contents(samples: Sequence[Sample], cache: StageCache | None = None) -> list[str]:
    """A hash of each file. With a cache, many files are read again only if one has been touched."""
    paths = [sample.path for sample in samples]
    if len(paths) < MANY_FILES:
        return list(map(file_content, paths))

    def read_all() -> list[str]:
        with ThreadPoolExecutor() as threads:
            return list(progress("Hashing", len(paths), "file", threads.map(file_content, paths)))

    try:
        stamps = list(map(file_stamp, paths))
    except OSError:
        return read_all()
    # A coarse clock could miss a second edit to a file that was changed a moment ago.
    settled = time.time_ns() - max(max(times) for _, *times in stamps) > SETTLED_NS
    if cache is None or not settled:
        return read_all()
    key = digest(list(map(str, paths)), stamps)
    folder = cache.get("hashes", key, lambda new: write_json(new / "hashes.json", read_all()))
    return read_json(folder / "hashes.json")


def file_content(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError:
        return "unreadable"
