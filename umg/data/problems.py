"""One finding of `umg check`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str
    blocking: bool = False  # training would refuse the set, or its results would be wrong
    paths: tuple[Path, ...] = ()  # every file concerned; the message names only a few
