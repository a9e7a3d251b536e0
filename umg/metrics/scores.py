"""The score file: the border between training and evaluation."""

import csv
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from umg.data.samples import COLUMNS, LABELS, Sample
from umg.files import unescape_cell, write_csv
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
    return ScoreTable(**texts, score=score)
