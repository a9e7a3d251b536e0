"""Results from runs, sweeps and score files. Every rate is computed from the scores."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from umg.errors import UmgError, describe
from umg.files import read_json
from umg.metrics.results import SCORE_FILE, Result
from umg.metrics.score_files import Direction, read_score_file
from umg.metrics.scores import read_scores
from umg.metrics.summary import FDRS, Summary, average_directions, summarise
from umg.report.arms import name_arms
from umg.runs.folder import RunFolder
from umg.runs.sweep_record import read_planned

log = logging.getLogger(__name__)

DESCRIPTION = (
    *("data", "dataset", "counts_as_published", "protocol", "held_out", "sensor", "target_sensor"),
    *("split_by", "generator", "detector", "recipe", "alpha", "lambda_c", "lambda_s", "seed"),
)
UNKNOWN_ORIGIN = "not known to be real or simulated"
DAMAGE = (OSError, ValueError, KeyError, TypeError, yaml.YAMLError)


def load_results(
    *paths: str | Path,
    fdr: float | None = None,
    higher: Direction | None = None,
    threshold: float | None = None,
    names: Sequence[str] = (),
    private: bool = False,
) -> list[Result]:
    """The jobs of runs and sweeps, finished or not, and a result for each score file.

    `fdr` replaces the protocol's usual FDR. `higher`, `threshold` and `names` describe the score
    files. Unless `private`, no arm or reason for a failure holds a path or a file name.
    """
    sources = list(dict.fromkeys(Path(path).expanduser().resolve() for path in paths))
    files = [source for source in sources if not source.is_dir()]
    _check(files, fdr, threshold, names, described=bool(higher or names or threshold is not None))
    fdrs = sorted({*FDRS, fdr or FDRS[0]})
    loaded: list[list[Result]] = []
    for source in sources:
        if source in files:
            number = files.index(source)
            name = f"file {number + 1}" * (len(files) > 1)
            if private:
                name = source.name if len({f.name for f in files}) == len(files) else str(source)
            name = names[number] if names else name
            loaded.append([_score_file(source, name, higher, threshold, fdrs)])
        else:
            earlier = {result.folder for results in loaded for result in results}
            loaded.append([one for one in _folder(source, fdrs) if one.folder not in earlier])
    results = name_arms(loaded, private)
    if fdr:
        results = [replace(one, description={**one.description, "fdr": fdr}) for one in results]
    return results if private else [_without_paths(result) for result in results]


def _check(
    files: Sequence[Path],
    fdr: float | None,
    threshold: float | None,
    names: Sequence[str],
    described: bool,
) -> None:
    if fdr is not None and not 0 < fdr < 1:
        raise UmgError(f"--fdr {fdr:g} is not a fraction between 0 and 1: write 0.002 for 0.2%.")
    if threshold is not None and not math.isfinite(threshold):
        raise UmgError(f"--threshold {threshold} is not a finite number: give one such as 0.5.")
    for file in files:
        if not file.exists():
            raise UmgError(f"There is no {file}: name a run, a sweep or a score file.")
    if described and not files:
        raise UmgError("--higher, --threshold and --name are for score files: leave them out.")
    if names and not len(names) == len(set(names)) == len(files):
        raise UmgError(f"There are {len(files)} score files: give each its own --name, or none.")


def _without_paths(result: Result) -> Result:
    # An error about real data may name a file or a subject in any form.
    harmless = result.description["data"] == "simulated" and not set(result.reason) & set("/\\")
    return result if harmless or not result.reason else replace(result, reason="See its run.json.")


def _folder(folder: Path, fdrs: Sequence[float]) -> list[Result]:
    try:
        if (folder / "sweep.json").exists():
            return [_job(folder / job["folder"], job, fdrs) for job in read_planned(folder)]
        if (folder / "run.json").exists():
            run = RunFolder(folder)
            if run.record["status"] == "failed":
                raise UmgError(f"{folder} failed ({run.record['reason']}): mend that, and rerun.")
            if run.record["status"] != "finished":
                run.require_finished()
            return [_run(run, "", fdrs)]
    except DAMAGE as error:
        raise UmgError(f"{folder} is damaged ({describe(error)}): restore or rerun it.") from error
    raise UmgError(f"{folder} holds no run.json or sweep.json: name a run, a sweep or a CSV file.")


def _job(folder: Path, job: Mapping[str, Any], fdrs: Sequence[float]) -> Result:
    lacking = Result({key: job[key] for key in DESCRIPTION}, job["arm"], None, folder=folder)
    if not (folder / "run.json").exists():
        return replace(lacking, problem="missing")
    try:
        run = RunFolder(folder)
        if run.record["status"] == "finished":
            return _run(run, job["arm"], fdrs)
        problem = "failed" if run.record["status"] == "failed" else "unfinished"
        return replace(lacking, problem=problem, reason=run.record.get("reason", ""))
    except (UmgError, *DAMAGE) as error:
        log.warning("%s is damaged: %s", folder, describe(error))
        return replace(lacking, problem="damaged", reason=describe(error))


def _run(run: RunFolder, arm: str, fdrs: Sequence[float]) -> Result:
    stored = run.metrics
    recorded = stored.get("directions", [stored])
    folders = [run.path, run.path / "swapped"][: len(recorded)]
    tables = tuple(read_scores(folder / "scores.csv") for folder in folders)
    known = [frozenset(read_json(folder / "seen.json")["materials"]) for folder in folders]
    directions = [
        _refreshed(old, summarise(table, materials, old["threshold"], fdrs))
        for old, table, materials in zip(recorded, tables, known, strict=True)
    ]
    metrics = directions[0]
    if len(directions) > 1:
        metrics = stored | average_directions(directions) | {"directions": directions}
    description = {key: stored[key] for key in DESCRIPTION}
    return Result(
        description, arm, metrics, folder=run.path, scores=tables, known_materials=known[0]
    )


def _refreshed(stored: Summary, fresh: Summary) -> Summary:
    """The fresh rates, with what only training knew."""
    if "validation" in fresh:
        fresh["validation"] = stored.get("validation", {}) | fresh["validation"]
    return stored | fresh


def _score_file(
    file: Path, name: str, higher: Direction | None, threshold: float | None, fdrs: Sequence[float]
) -> Result:
    read = read_score_file(file, higher, threshold)
    about = dict.fromkeys(DESCRIPTION) | {"data": UNKNOWN_ORIGIN, "dataset": "", "seed": 0}
    return Result(
        about | {"protocol": SCORE_FILE},
        name,
        summarise(read.table, None, read.threshold, fdrs),
        scores=(read.table,),
        threshold_note=read.threshold_note,
        notes=tuple(f"{name}: {note}" if name else note for note in read.notes),
    )
