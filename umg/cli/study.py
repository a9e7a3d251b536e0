"""All the jobs of one `umg train` command: planned, run and summed up."""

import math
from pathlib import Path
from statistics import fmean

from umg.cli.composing import Batch
from umg.cli.launching import Launcher
from umg.cli.planning import Planner
from umg.errors import UmgError
from umg.experiment.job import Job
from umg.experiment.sweep import run_alone, run_sweep
from umg.files import write_text
from umg.report.terminal import summarise_run, summarise_sweep


class Study:
    def __init__(self, single: bool = False) -> None:
        self.single, self.planner = single, Planner()
        self.jobs: list[Job] = []
        self.failures: list[str] = []
        self.has_trained = False

    @property
    def folder(self) -> Path:
        return self.planner.sweep or self.jobs[0].run.path

    def run(self, batch: Batch) -> list[float]:
        """Each configuration's validation metric, or NaN if one of its jobs has none."""
        launcher = Launcher(batch)
        jobs, of_each = self.planner.plan(batch, launcher)
        self.jobs += jobs
        self.has_trained |= not all(job.run.is_finished() for job in jobs)
        if self.planner.sweep is None:
            run_alone(jobs[0])
        elif self.single:
            raise UmgError("These overrides describe several jobs: call sweep() with them.")
        else:
            self.failures += run_sweep(jobs, self.planner.sweep, launcher)
        return [fmean(map(_validation_metric, own)) for own in of_each]

    def summarise(self, best: str) -> str:
        """Write the tables and an optimising sweeper's `best` trial, and return them as text."""
        if self.planner.sweep is None:
            return f"{summarise_run(self.folder)}\nRun: {self.folder}"
        text, rows = summarise_sweep(self.folder, self.failures)
        if self.has_trained:
            self.jobs[0].tracking.summarise_sweep(self.folder, self.jobs[0].group, rows)
        if best:
            write_text(self.folder / "optimization_results.yaml", best)
            text += f"\n\nThe best trial, on validation:\n{best}"
        return f"{text}\nSweep: {self.folder}"


def _validation_metric(job: Job) -> float:
    metrics = job.run.metrics if job.run.is_finished() else {}
    return metrics.get("validation", {}).get(job.objective, math.nan)
