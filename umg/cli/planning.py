"""From configurations to jobs. Every job is checked before the first one starts."""

import copy
import logging
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from umg.cache.sources import code_digest
from umg.cache.stages import digest, file_digest
from umg.cli.building import (
    Scoring,
    build,
    build_common,
    build_generator,
    build_reader,
    build_synthesis,
    instantiate,
)
from umg.cli.composing import Composed, Config
from umg.cli.launching import Launcher
from umg.data.datamodule import FingerprintDataModule
from umg.data.protocol_settings import Protocol
from umg.data.readers.base import Index, Reader
from umg.detectors.interface import Detector
from umg.errors import UmgError
from umg.experiment.finetuning import load_into
from umg.experiment.job import Job, uses_target
from umg.experiment.stages import run_experiment
from umg.generator.settings import SynthesisSettings
from umg.prints.patches import Patcher
from umg.runs.folder import RunFolder
from umg.runs.tracking import Tracking
from umg.settings import weights_file

log = logging.getLogger(__name__)

BASELINE = "baseline"  # as init_from: the same sweep's job without a generator
ROW_KEYS = ("fold", "sensor", "target_sensor")
OUTPUTS = Path("outputs")


def plan(
    composed: Sequence[Composed], multirun: bool, launcher: Launcher
) -> tuple[list[Job], Path | None]:
    """The distinct jobs, and the sweep's folder if they are a sweep."""
    indexes: dict[str, Index] = {}
    jobs: dict[str, Job] = {}
    arms: dict[str, dict[str, str]] = {}
    for item in composed:
        swept = {
            key: value
            for key, value in item.swept.items()
            if key not in (*ROW_KEYS, "data", "task")
        }
        for job in _jobs_of(item.config, launcher, indexes):
            jobs.setdefault(job.identity, job)
            # A key in which equal jobs differ does not apply to them.
            earlier = arms.get(job.identity, swept)
            arms[job.identity] = {k: v for k, v in earlier.items() if swept[k] == v}

    outputs = {build_common(item.config).output_dir for item in composed}
    if len(outputs) > 1:
        raise UmgError("A sweep writes below one output_dir: give a single folder.")
    group = f"sweep-{digest(sorted(jobs))[:8]}"
    distinct = [
        replace(job, group=group, arm={k.lstrip("+"): v for k, v in arms[key].items()})
        for key, job in jobs.items()
    ]
    if not multirun and len(distinct) == 1:
        if not launcher.is_plain:
            raise UmgError("A launcher runs sweeps: add -m, even for a single job.")
        name = f"{distinct[0].data.reader.name}-{distinct[0].identity[:8]}"
        folders, sweep = [outputs.pop() or OUTPUTS.absolute() / name], None
    else:
        sweep = outputs.pop() or OUTPUTS.absolute() / f"{distinct[0].data.reader.name}-{group}"
        folders = [sweep / name for name in _folder_names(distinct)]
    placed = [
        replace(job, run=RunFolder(folder), config={**job.config, "output_dir": str(folder)})
        for job, folder in zip(distinct, folders, strict=True)
    ]
    linked = _link_baselines(placed)
    _check(linked)
    return linked, sweep


def _jobs_of(config: Config, launcher: Launcher, indexes: dict[str, Index]) -> Iterator[Job]:
    common, reader = build_common(config), build_reader(config)
    wanted = _protocols(config["protocol"])
    patcher = build("patches", Patcher, config["patches"])
    hardware = launcher.hardware(config["trainer"])
    tracking = build("logger", Tracking, config["logger"])
    generator = build_generator(config["generator"])
    enabled = generator is not None
    synthesis = build("synthesis", SynthesisSettings, config["synthesis"])
    detector = instantiate("detector", config["detector"])
    if not isinstance(detector, Detector):
        raise UmgError("detector._target_ must be a subclass of umg.detectors.interface.Detector.")
    calibrate = build("", Scoring, {"calibrate": config["calibrate"]}).calibrate
    init_from, start = _starting_point(config["init_from"], enabled)

    index = _index(reader, indexes)
    for protocol in (found for one in wanted for found in one.resolve(index.samples, reader)):
        data = FingerprintDataModule(reader, protocol, patcher, common.cache_dir, index)
        mixing = build_synthesis(config["synthesis"], data) if enabled else synthesis
        data_hash = data.key(with_target_lives=uses_target(detector, generator, calibrate))
        identity = digest(
            protocol.model_dump(include={"name", "split_by", *ROW_KEYS}),
            data_hash,
            generator and [generator.key, mixing],
            [config["detector"], _outside_inputs(config["detector"]), start],
            [common.seed, hardware.numerics],
            [calibrate, code_digest(run_experiment.__module__, *_own_modules(detector))],
        )
        resolved = protocol.model_dump(mode="json")
        record = config | {key: resolved[key] for key in ROW_KEYS} | {"protocol": resolved}
        record["data"] = {"_target_": config["data"]["_target_"], **reader.model_dump(mode="json")}
        yield Job(
            data=data,
            generator=generator,
            synthesis=mixing,
            detector=detector,
            calibrate=calibrate,
            init_from=init_from,
            hardware=hardware,
            seed=common.seed,
            tracking=tracking,
            config=record,
            data_hash=data_hash,
            identity=identity,
            run=RunFolder(OUTPUTS),
            group="",
            arm={},
        )


def _protocols(node: Config) -> list[Protocol]:
    """Several, where a preset lists its folds or sensors."""
    listed = {key: node[key] for key in ROW_KEYS if node[key] and isinstance(node[key], list)}
    rows = (dict(zip(listed, row, strict=True)) for row in product(*listed.values()))
    return [build("protocol", Protocol, node | row) for row in rows]


def _index(reader: Reader, indexes: dict[str, Index]) -> Index:
    key = digest(reader.name, reader)
    if key not in indexes:
        indexes[key] = reader.index()
        for note in getattr(indexes[key], "notes", ()):
            log.info(note)
        if unplaced := indexes[key].unplaced:
            log.warning(
                "%d images are neither live nor spoof, and are left out, such as %s.",
                len(unplaced),
                unplaced[0],
            )
    return indexes[key]


def _starting_point(typed: object, has_generator: bool) -> tuple[RunFolder | None, str | None]:
    """The run to fine-tune, and what stands for it in the job's identity."""
    if typed is None or typed == BASELINE:
        return None, BASELINE if typed and has_generator else None
    run = RunFolder(Path(str(typed)).expanduser().absolute()).require_finished()
    return run, run.record["identity"]


def _outside_inputs(node: object, key: str = "") -> list[str]:
    """Hashes of the files and the user's own code that `node` names, which may change in place."""
    if isinstance(node, dict | list):
        items = node.items() if isinstance(node, dict) else enumerate(node)
        return [found for name, value in items for found in _outside_inputs(value, str(name))]
    if not isinstance(node, str) or node.startswith(("umg.", "albumentations.")):
        return []
    if key == "_target_":
        node = sys.modules[node.rpartition(".")[0]].__file__ or ""
    with suppress(OSError, RuntimeError):  # most texts name no file
        return [file_digest(weights_file(Path(node).expanduser()))]
    return []


def _own_modules(detector: Detector) -> list[str]:
    """umg's modules that its classes come from, or inherit from."""
    classes = (kind for part in detector.parts() for kind in type(part).__mro__)
    return sorted({kind.__module__ for kind in classes if kind.__module__.startswith("umg.")})


def _folder_names(jobs: Sequence[Job]) -> list[str]:
    """Names without `=` or other characters that Hydra would want quoted."""
    names = []
    for job in jobs:
        about = job.record
        dataset = about.dataset * (len({other.data.name for other in jobs}) > 1)
        words = [
            dataset,
            about.sensor,
            about.target_sensor,
            about.held_out,
            *(f"{key}_{value}" for key, value in job.arm.items()),
        ]
        name = "-".join(filter(None, words)).replace("=", "_")
        names.append(re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("._-")[:120] or "run")
    counts = Counter(name.lower() for name in names)
    return [
        name if counts[name.lower()] == 1 else f"{name}-{job.identity[:8]}"
        for name, job in zip(names, jobs, strict=True)
    ]


def _link_baselines(jobs: Sequence[Job]) -> list[Job]:
    """Point each `init_from=baseline` job at its twin, and run the twins first."""
    plain, tuned = [], []
    for job in jobs:
        if job.config["init_from"] != BASELINE or job.generator is None:
            plain.append(job)
            continue
        twins = [other for other in jobs if other.generator is None and _are_twins(job, other)]
        if not twins:
            raise UmgError("init_from=baseline needs the other arm: add -m generator=none,umg.")
        tuned.append(replace(job, init_from=twins[0].run))
    return plain + tuned


def _are_twins(job: Job, other: Job) -> bool:
    keys = ("data", "protocol", "patches", "detector", "seed", "trainer", "init_from")
    return all(job.config[key] == other.config[key] for key in keys)


def _check(jobs: Sequence[Job]) -> None:
    for job in jobs:
        job.run.check_free(job.identity)
    unfinished = [job for job in jobs if not job.run.is_finished()]
    for generator in {job.generator for job in unfinished}:
        if generator is not None:
            generator.check_weights()
    for job in {
        digest(j.config["detector"], j.config["init_from"]): j for j in unfinished
    }.values():
        detector = copy.deepcopy(job.detector)
        if job.init_from is not None and job.config["init_from"] != BASELINE:
            load_into(detector, job.init_from)
        detector.check()
