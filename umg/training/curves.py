"""Training curves as a CSV file that is always whole."""

import csv
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities import rank_zero_only

from umg.files import write_csv

Point = dict[str, float]  # the values, and their `step`

WRITE_INTERVAL = 10  # seconds


class Curves(Logger):
    """Collects points, and writes them to `file` if there is one."""

    name, version = "", ""

    def __init__(self, file: Path | None = None, points: list[Point] | None = None) -> None:
        super().__init__()
        self.file, self.points = file, [] if points is None else points
        self.written_at = time.monotonic()

    @property
    def save_dir(self) -> str | None:
        return None if self.file is None else str(self.file.parent)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.points.append({**metrics, "step": step or 0})
        if time.monotonic() - self.written_at > WRITE_INTERVAL:
            self.finalize("running")

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        pass

    @rank_zero_only
    def finalize(self, status: str) -> None:
        self.written_at = time.monotonic()
        if self.file is not None and self.points:
            names = sorted({name for point in self.points for name in point})
            # A second error would stop Lightning from cleaning up after the first.
            with suppress(OSError) if status == "failed" else nullcontext():
                write_csv(self.file, names, (list(map(point.get, names)) for point in self.points))


def read_points(file: Path) -> list[Point]:
    rows = csv.DictReader(file.read_text("utf-8").splitlines())
    return [
        {k: int(v) if k in ("epoch", "step") else float(v) for k, v in row.items() if v}
        for row in rows
    ]


def replay(points: Sequence[Point], loggers: list[Logger]) -> list[Logger]:
    """Show loggers what happened before they began."""
    for logger in loggers:
        for point in points:
            logger.log_metrics({k: v for k, v in point.items() if k != "step"}, int(point["step"]))
        if points:
            logger.finalize("success")
    return loggers
