"""The score file: the border between training and evaluation."""

import csv
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from umg.data.samples import COLUMNS, LABELS, Sample
from umg.errors import UmgError
from umg.files import read_json, unescape_cell, write_csv
from umg.metrics.rates import Trials

Texts = NDArray[np.object_]


@dataclass(frozen=True)
class ScoreTable:
    """The columns of scores.csv. `score` is NaN where `status` is not "ok"."""

    path: Texts
    subject: Texts
    sensor: Texts
    label: Texts
    material: Texts
    split: Texts
    score: NDArray[np.float64]
    status: Texts

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: NDArray[np.bool_]) -> "ScoreTable":
        return ScoreTable(*(getattr(self, column.name)[rows] for column in fields(self)))

    def part(self, split: str) -> "ScoreTable":
        rows = self.split == split
        return self if rows.all() else self[rows]

    def scored(self, label: str) -> NDArray[np.bool_]:
        return (self.label == label) & (self.status == "ok")

    def scores_of(self, label: str) -> NDArray[np.float64]:
        return self.score[self.scored(label)]

    def trials(self) -> Trials:
        return Trials(*map(self.scores_of, LABELS))


def write_scores(file: Path, rows: list[tuple[Sample, float | None, str]]) -> None:
    write_csv(
        file,
        (*COLUMNS, "score", "status"),
        ((*sample.row(), score, status) for sample, score, status in rows),
    )


def read_scores(file: Path) -> ScoreTable:
    """A run's own file, exactly as it was written."""
    with file.open(encoding="utf-8", errors="surrogateescape", newline="") as text:
        header, *rows = csv.reader(text)
    cells = dict(zip(header, np.array(rows, object).reshape(len(rows), len(header)).T, strict=True))
    texts = {
        name: np.array([unescape_cell(cell) for cell in cells[name]], object)
        for name in (*COLUMNS, "status")
    }
    score = np.array([cell or "nan" for cell in cells["score"]], np.float64)
    table = ScoreTable(**texts, score=score)
    if recorded := recorded_metrics(file):
        require_as_recorded(table, recorded, file)
    return table


def recorded_metrics(file: Path) -> dict[str, Any] | None:
    """What metrics.json says of `file`, if that is a finished run's scores.csv."""
    is_swapped = file.parent.name == "swapped"
    run = file.parent.parent if is_swapped else file.parent
    try:
        if file.name != "scores.csv" or read_json(run / "run.json")["status"] != "finished":
            return None
        stored = read_json(run / "metrics.json")
        return dict(stored.get("directions", [stored])[is_swapped])
    except (OSError, ValueError, LookupError, TypeError):  # another program's run.json
        return None


def require_as_recorded(table: ScoreTable, recorded: dict[str, Any], file: Path) -> None:
    threshold = recorded.get("threshold")
    if not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
        raise UmgError(
            f"The run of {file} records the threshold {threshold}, not a score from 0 to 1: "
            "restore its metrics.json, or train it anew."
        )
    for split, rates in (("test", recorded), ("val", recorded.get("validation", {}))):
        for label in LABELS if "images" in rates else ():
            images, part = rates["images"][label], table.part(split)
            expected = images, images - sum(rates["non_responses"][label].values())
            found = int((part.label == label).sum()), int(part.scored(label).sum())
            if found != expected:
                raise UmgError(
                    f"{file} has {found[0]:,} {label} {split} rows ({found[1]:,} scored), but the "
                    f"run wrote {expected[0]:,} ({expected[1]:,} scored): restore the file, or "
                    "delete the run and train again. Save a selection of rows under another name."
                )
