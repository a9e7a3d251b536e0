"""sweep.json: the jobs that were planned in a sweep's folder."""

import re
from collections.abc import Sequence
from pathlib import Path

from umg.errors import UmgError
from umg.files import read_json, write_json
from umg.runs.record import Arm, RunRecord

FORMAT_VERSION = 2  # in 1, an arm was its label

# Only these words begin a setting, since a path may itself hold a space and an equals sign.
FORMAT_1_SETTING = re.compile(
    r"(?:^| )(?=(?:generator|detector|recipe|alpha|lambda_c|lambda_s|patches|synthesis|augment|data"
    r"|seed|split_seed|split_by|protocol|init_from|trainer|arm|calibrate)(?:\.[\w.]+)?=)"
)


class PlannedJob(RunRecord):
    folder: str
    identity: str


def read_planned(folder: Path) -> list[PlannedJob]:
    stored = read_json(folder / "sweep.json")
    if stored["format"] not in range(1, FORMAT_VERSION + 1):
        raise UmgError(f"{folder} has format {stored['format']}: upgrade umg to read it.")
    jobs = stored["jobs"]
    if stored["format"] == 1:
        jobs = [job | {"arm": _format_1_arm(job["arm"])} for job in jobs]
    return [PlannedJob(**job) for job in jobs]


def write_planned(folder: Path, jobs: Sequence[PlannedJob]) -> None:
    listed = [job.model_dump() for job in jobs]
    write_json(folder / "sweep.json", {"format": FORMAT_VERSION, "jobs": listed})


def _format_1_arm(label: str) -> Arm:
    settings = (text.partition("=") for text in FORMAT_1_SETTING.split(label) if text)
    return {key: value for key, _, value in settings}
