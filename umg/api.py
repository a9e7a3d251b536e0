"""The Python API. docs/api.md describes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from umg.cli.arguments import Request
from umg.cli.building import build
from umg.cli.composing import compose_jobs
from umg.cli.launching import Launcher
from umg.cli.planning import plan
from umg.errors import UmgError
from umg.experiment.job import Job
from umg.experiment.sweep import run_alone, run_sweep
from umg.generator.settings import SynthesisSettings
from umg.generator.synthesis import Synthesizer
from umg.inference.captures import Capture
from umg.inference.explanation import Explanation, explain
from umg.inference.figures import explanation_figure
from umg.inference.heat import heat_map
from umg.inference.predictor import Prediction, Predictor
from umg.metrics.scores import ScoreTable, read_scores
from umg.prints.foreground import find_foreground
from umg.prints.patches import Poses
from umg.prints.quality import measure_quality
from umg.prints.reading import Grey, read_image
from umg.report import (
    det_figure,
    interval_figure,
    load_results,
    report_tables,
    roc_figure,
    tsne_figure,
    write_report,
)
from umg.runs.folder import RunFolder
from umg.training.hardware import Hardware
from umg.training.runtime import Runtime

__all__ = [
    "Capture",
    "Explanation",
    "Prediction",
    "Predictor",
    "Run",
    "ScoredPrint",
    "UmgError",
    "det_figure",
    "explain",
    "explanation_figure",
    "find_foreground",
    "heat_map",
    "interval_figure",
    "load_results",
    "measure_quality",
    "read_image",
    "report_tables",
    "roc_figure",
    "sweep",
    "train",
    "tsne_figure",
    "write_report",
]


@dataclass(frozen=True)
class ScoredPrint:
    decision: str  # live, spoof, no_fingerprint or unreadable
    score: float | None
    patches: Grey
    poses: Poses
    patch_scores: NDArray[np.float64] | None


class Run:
    """A finished run."""

    def __init__(self, path: str | Path) -> None:
        self._folder = RunFolder(Path(path)).require_finished()
        self.path = self._folder.path
        self._predictors: dict[str | None, Predictor] = {}

    @property
    def metrics(self) -> dict[str, Any]:
        return self._folder.metrics

    @property
    def scores(self) -> ScoreTable:
        return read_scores(self.path / "scores.csv")

    def score(self, image: str | Path, sensor: str | None = None) -> ScoredPrint:
        """One image file, prepared as in training. `sensor` is needed if the model has several."""
        if sensor not in self._predictors:
            self._predictors[sensor] = Predictor(self.path, sensor=sensor)
        one = self._predictors[sensor].predict(image)
        return ScoredPrint(one.decision, one.score, one.patches, one.poses, one.raw_patch_scores)

    def restyle(self, content: Grey, style: Grey, alpha: float, generator: str = "spoof") -> Grey:
        """Pairs of uint8 patches, each (n, 96, 96), through the `spoof`, `live` or `target` one."""
        if not (file := self._folder.generator_file(generator)).exists():
            raise UmgError(f"{self.path} has no {generator} generator: see its generators/ folder.")
        settings = build("", SynthesisSettings, self._folder.config["synthesis"] | {"alpha": alpha})
        return Synthesizer(file, settings, Runtime(Hardware())).restyle(content, style, alpha)


def train(*overrides: str) -> Run:
    """As `umg train`, for one job."""
    jobs, folder, _ = _plan(overrides, multirun=False)
    if folder is not None:
        raise UmgError("These overrides describe several jobs: call sweep() with them.")
    run_alone(jobs[0])
    return Run(jobs[0].run.path)


def sweep(*overrides: str) -> Path:
    """As `umg train -m`. Returns the sweep's folder, whose tables show any failed job."""
    jobs, folder, launcher = _plan(overrides, multirun=True)
    assert folder is not None
    run_sweep(jobs, folder, launcher)
    return folder


def _plan(overrides: Sequence[str], multirun: bool) -> tuple[list[Job], Path | None, Launcher]:
    request = Request(list(overrides), multirun, False, None)
    launcher = Launcher.of(request)
    return *plan(*compose_jobs("train", request), launcher), launcher
