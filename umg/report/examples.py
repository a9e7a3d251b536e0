"""Figures of single images and patches: the worst errors, and what the generator made."""

import logging
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from umg.data.names import sensor_dpi
from umg.data.samples import LABELS
from umg.errors import UmgError
from umg.files import read_json
from umg.metrics.results import Grid, Result
from umg.prints.reading import Grey, read_print
from umg.report.drawing import Chart, sheet, wrapped
from umg.report.headings import joined, title

log = logging.getLogger(__name__)

ERRORS_PER_CLASS = 5
MOST_ARMS = 4  # that get figures of examples, which are large
PAIRS = 5  # of each class in a synthesis grid
SCORE_COLOURS = "RdYlBu_r"


@dataclass(frozen=True)
class Mistake:
    result: Result
    direction: int  # of a swap
    row: int  # in its scores.csv

    def __getitem__(self, column: str) -> Any:
        return getattr(self.result.scores[self.direction], column)[self.row]

    @property
    def folder(self) -> Path | None:
        return self.result.folder and self.result.folder / ("swapped" if self.direction else "")


def may_show_prints(grid: Grid, private: bool) -> bool:
    return private or grid.record.data == "simulated"


def read_arrays(folder: Path | None, name: str) -> dict[str, NDArray[Any]]:
    """One of a run's optional files, or nothing."""
    if folder is None or not (file := folder / "patches" / f"{name}.npz").exists():
        return {}
    try:
        with np.load(file) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        log.warning("%s is damaged, and is left out.", file)
        return {}


def spread(arms: list[str], most: int) -> list[str]:
    """At most so many arms, from the first to the last."""
    places = np.linspace(0, len(arms) - 1, min(most, len(arms))).round().astype(int)
    return [arms[at] for at in places]


def error_charts(grid: Grid, private: bool) -> Iterator[Chart]:
    for arm in spread(grid.arms, MOST_ARMS):
        results = [result for result in grid.select(arm=arm) if result.folder and result.tested]
        mistakes = [mistake for label in LABELS for mistake in _worst(results, label)]
        if not mistakes:
            continue
        shown = may_show_prints(grid, private)
        images = [_image(mistake) if shown else None for mistake in mistakes]
        has_images = any(image is not None for image in images)
        figure, panels = sheet(
            title(grid, joined("the worst errors", arm)),
            [_describe(mistake, grid, private) for mistake in mistakes],
            {},
            columns=ERRORS_PER_CLASS,
            size=(1.7, 1.9 if has_images else 1.0) if len(mistakes) > 2 else (2.6, 2.6),
            left=0.4,
            bottom=0.25,
            gap=(0.35, 0.2),
        )
        for mistake, image, axes in zip(mistakes, images, panels, strict=True):
            _draw_mistake(axes, mistake, image)
        caption = (
            "The lives with the highest scores and the spoofs with the lowest, among those that "
            "were misjudged. Dots or bars are patch scores, from blue (0, live) to red (1, spoof)."
        )
        if not shown:
            caption += " The prints and their minutiae are withheld; --private shows them."
        elif any(image is None for image in images):
            caption += " Images that are no longer on disk show their patch scores alone."
        yield Chart("errors", figure, caption)


def synthesis_charts(grid: Grid) -> Iterator[Chart]:
    firsts: dict[str, Result] = {}
    for result in grid.results:
        if result.metrics and result.record.has_generator:
            firsts.setdefault(result.pooled_arm, result)
    for arm in spread(list(firsts), MOST_ARMS):
        if not (arrays := read_arrays(firsts[arm].folder, "synthesis")):
            continue
        is_live = arrays["content_kind"] == "live"
        chosen = np.r_[np.flatnonzero(is_live)[:PAIRS], np.flatnonzero(~is_live)[:PAIRS]]
        figure, panels = sheet(
            title(grid, joined("synthetic patches", firsts[arm].row, arm)),
            [""] * 3 * len(chosen),
            {},
            columns=len(chosen),
            size=(0.92, 0.92),
            left=0.35,
            bottom=0.1,
            gap=(0.06, 0.25),
        )
        parts = {"content": "Content", "style": "Style", "patches": "Synthetic"}
        places = [(part, at) for part in parts for at in chosen]
        for (part, at), axes in zip(places, panels, strict=True):
            axes.imshow(arrays[part][at], cmap="gray", vmin=0, vmax=255, interpolation="none")
            axes.set(xticks=[], yticks=[])
            if part != "patches":
                kind = str(arrays[f"{part}_kind"][at]).replace("_", "_ ")
                axes.set_xlabel(wrapped(kind, 1.2).replace("_ ", "_"), fontsize=7, labelpad=2)
            if at == chosen[0]:
                axes.set_ylabel(parts[part], fontsize=9)
        caption = "Each column is a patch that the detector trained on, below its two sources."
        yield Chart("synthesis", figure, caption)


def _worst(results: list[Result], label: str) -> list[Mistake]:
    sign = 1 if label == "live" else -1
    found = []
    for result in results:
        for direction, table in enumerate(result.scores):
            wrong = (table.score >= result.measures["threshold"]) == (label == "live")
            rows = np.flatnonzero(table.scored(label) & wrong & (table.split == "test"))
            worst = rows[np.argsort(-sign * table.score[rows])[:ERRORS_PER_CLASS]]
            found += [Mistake(result, direction, int(row)) for row in worst]
    # Folds share their lives, and one bad image would otherwise fill the figure.
    distinct: dict[str, Mistake] = {}
    for mistake in sorted(found, key=lambda one: -sign * one["score"]):
        distinct.setdefault(mistake["path"], mistake)
    return list(distinct.values())[:ERRORS_PER_CLASS]


def _describe(mistake: Mistake, grid: Grid, private: bool) -> str:
    lines = [f"{mistake['label']}, score {mistake['score']:.3f}", mistake["material"]]
    if len(grid.rows) > 1 and mistake.result.row != mistake["material"]:
        lines.append(f"run: {mistake.result.row}")
    if private:
        lines.append(Path(mistake["path"]).name.encode(errors="replace").decode())
    return "\n".join(filter(None, lines))


def _image(mistake: Mistake) -> Grey | None:
    try:
        sensors = read_json((mistake.folder or Path()) / "model" / "model.json")["sensors"]
    except (OSError, ValueError, KeyError):
        sensors = {}
    try:
        dpi = sensors.get(mistake["sensor"], sensor_dpi(mistake["sensor"]))
        return read_print(Path(mistake["path"]), dpi)[0]
    except UmgError:
        return None


def _draw_mistake(axes: Axes, mistake: Mistake, image: Grey | None) -> None:
    scores, poses = np.empty(0), np.empty((0, 3))
    if patches := read_arrays(mistake.folder, "scores"):
        own = patches["row"] == mistake.row
        scores, poses = patches["score"][own], patches["pose"][own]
    colours = matplotlib.colormaps[SCORE_COLOURS]
    axes.set_xticks([])
    if image is not None:
        axes.imshow(image, cmap="gray", vmin=0, vmax=255)
        axes.scatter(poses[:, 0], poses[:, 1], 42, colours(scores), edgecolors="black", lw=0.5)
        axes.set_yticks([])
        return
    # Where the patches lie is left out: minutiae identify a finger as well as its image does.
    scores = np.sort(scores)
    axes.bar(range(len(scores)), scores, color=colours(scores), edgecolor="#777777", lw=0.3)
    axes.axhline(mistake["score"], color="#333333", lw=0.8)
    axes.set(ylim=(0, 1), yticks=[0, 0.5, 1])
    if not len(scores):
        axes.set_xlabel("no patch scores", fontsize=7, labelpad=2)
