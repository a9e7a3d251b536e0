"""The Python API. docs/api.md describes it."""

import tempfile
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
from umg.data.readers.base import file_contents
from umg.data.samples import Sample
from umg.data.store import prepare_patches
from umg.detectors.saved import load_model
from umg.evaluation.scores import ScoreTable, read_scores
from umg.generator.settings import SynthesisSettings
from umg.generator.synthesis import Synthesizer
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
from umg.study.job import Job
from umg.study.sweep import run_alone, run_sweep
from umg.support.cache import StageCache
from umg.support.errors import UmgError
from umg.support.hardware import Hardware
from umg.support.runtime import Runtime

__all__ = [
    "Run",
    "ScoredPrint",
    "UmgError",
    "det_figure",
    "find_foreground",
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

    @property
    def metrics(self) -> dict[str, Any]:
        return self._folder.metrics

    @property
    def scores(self) -> ScoreTable:
        return read_scores(self.path / "scores.csv")

    def score(self, image: str | Path, sensor: str | None = None) -> ScoredPrint:
        """One image file, prepared as in training. `sensor` is needed if the model has several."""
        model = load_model(self.path)
        if sensor is None and len(model.sensors) == 1:
            (sensor,) = model.sensors
        if sensor not in model.sensors:
            raise UmgError(f"Name the image's sensor: {' or '.join(model.sensors)}.")
        samples = [Sample(Path(image), "live", sensor, dpi=model.sensors[sensor])]
        with tempfile.TemporaryDirectory() as scratch:
            cache = StageCache(Path(scratch))
            data = prepare_patches(samples, file_contents(samples), model.patcher, cache)
            patches = data.read(np.arange(len(data)))
            if (status := data.prints[0].status) != "ok":
                return ScoredPrint(status, None, patches, data.poses, None)
            scores = model.detector.score(data, Runtime(Hardware())).require_valid(
                data, "The model"
            )
        score = float(model.calibrated(scores.images)[0])
        decision = "spoof" if score >= model.threshold else "live"
        return ScoredPrint(decision, score, patches, data.poses, scores.patches)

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
