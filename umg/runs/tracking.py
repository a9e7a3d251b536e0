"""Training curves and results: always in files, and mirrored to W&B."""

import inspect
import logging
import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat
from pytorch_lightning.loggers import Logger, WandbLogger

from umg.files import read_json, write_json
from umg.runs.folder import RunFolder
from umg.runs.privacy import shareable, shareable_arm
from umg.runs.record import RunRecord, arm_label
from umg.settings import Settings
from umg.training.curves import Curves

if TYPE_CHECKING:
    import wandb

log = logging.getLogger(__name__)

TAGGED = ("data", "protocol", "held_out", "sensor", "target_sensor", "generator", "alpha")
MAX_TAG_LENGTH = 64


@dataclass(frozen=True)
class JobLog:
    run: "wandb.Run | None"
    sends_images: bool
    others: Sequence[Callable[..., Logger]]

    def loggers(self, folder: Path, stage: str) -> list[Logger]:
        loggers: list[Logger] = [Curves(folder / "curves" / stage / "metrics.csv")]
        for new in self.others:
            place = {"save_dir": folder / "curves", "name": stage, "version": ""}
            taken, chosen = inspect.signature(new).parameters, getattr(new, "keywords", {})
            loggers.append(new(**{k: v for k, v in place.items() if k in taken} | chosen))
        if self.run is not None:
            loggers.append(WandbLogger(experiment=self.run, prefix=stage))
        return loggers

    def summarise(self, metrics: Mapping[str, Any], examples: Path) -> None:
        if self.run is None:
            return
        import wandb

        # W&B reads a dot in a key as nesting, so the dashboard cannot name `tdr_at_fdr.0.002`.
        flat = {
            f"tdr_{f.replace('.', '_')}": tdr for f, tdr in metrics.get("tdr_at_fdr", {}).items()
        }
        self.run.summary.update(shareable(metrics) | flat)
        if self.sends_images and examples.exists():
            with np.load(examples) as stored:
                sheet = np.vstack(
                    [np.hstack(stored[row]) for row in ("content", "style", "patches")]
                )
            caption = f"Rows: content, style, synthetic. Data: {metrics['data']}."
            self.run.log({"synthesis": wandb.Image(sheet[..., None], caption=caption)})


class Tracking(Settings):
    """The `logger` settings: W&B's, and any of Lightning's loggers besides."""

    others: Sequence[Callable[..., Logger]] = ()
    mode: Literal["auto", "online", "offline", "disabled"] = "disabled"
    project: Annotated[str, Field(pattern=r"^[^/\\#?%:,]{1,128}$")] = "umg"
    entity: str | None = None
    real_images: bool = False
    timeout: PositiveFloat = 30  # seconds, for starting and for finishing

    @contextmanager
    def job(
        self, folder: Path, group: str, record: RunRecord, config: Mapping[str, Any]
    ) -> Iterator[JobLog]:
        """One W&B run for all of a job's attempts, marked as failed if the block raises."""
        arm = arm_label(shareable_arm(record.arm))
        about = shareable(record.model_dump()) | {"arm": arm or "only"}
        tags = [f"{key}={about[key]}" for key in TAGGED if about[key] not in (None, "")]
        title = f"{record.row}, {arm or 'generator=' + about['generator']}"
        labels = {"name": title, "group": group, "job_type": "job", "tags": tags}
        identity = RunFolder(folder).record["identity"]
        with self._run(folder, identity, labels, shareable(config) | {"job": about}) as run:
            yield JobLog(run, self.real_images or record.data == "simulated", self.others)

    def summarise_sweep(self, folder: Path, group: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """A run of its own that holds the sweep's table."""
        tags = sorted({f"data={row['data']}" for row in rows})
        labels = {"name": group, "group": group, "job_type": "summary", "tags": tags}
        with self._run(folder, "sweep", labels, {"jobs": len(rows)}) as run:
            if run is not None:
                import wandb

                table = wandb.Table(list(rows[0]), [list(row.values()) for row in rows])
                run.log({"results": table, "failed": sum(r["status"] != "finished" for r in rows)})

    @contextmanager
    def _run(
        self, folder: Path, identity: str, labels: dict[str, Any], config: dict[str, Any]
    ) -> Iterator["wandb.Run | None"]:
        mode = os.environ.get("WANDB_MODE", "auto") if self.mode == "auto" else self.mode
        if mode == "disabled":
            yield None
            return
        labels["tags"] = [tag[:MAX_TAG_LENGTH] for tag in labels["tags"]]
        arguments = {"dir": folder, "config": config, "id": _run_id(folder, identity)} | labels
        run = self._start(mode not in ("offline", "dryrun"), arguments)
        run.define_metric("*", step_metric="trainer/global_step")
        exit_code = 1
        try:
            yield run
            exit_code = 0
        finally:
            run.finish(exit_code)

    def _start(self, may_go_online: bool, arguments: dict[str, Any]) -> "wandb.Run":
        import wandb

        def start(mode: Literal["online", "offline"]) -> wandb.Run:
            settings = wandb.Settings(
                mode=mode,
                init_timeout=self.timeout,
                finish_timeout=self.timeout,
                silent=True,
                resume="allow",
                # All of these would carry paths, file names or the command line.
                console="off",
                save_code=False,  # only this keeps a notebook back
                disable_code=True,
                disable_git=True,
                disable_job_creation=True,
                host="umg",
                x_disable_machine_info=True,
                x_disable_meta=True,
                x_disable_stats=True,
                x_save_requirements=False,
            )
            return wandb.init(self.entity, self.project, settings=settings, **arguments)

        try:
            if may_go_online and wandb.login(prompt=False, verify=False):
                return start("online")
        except Exception as error:  # a mirror must not stop the work
            log.warning("W&B is out of reach (%s): logging offline.", type(error).__name__)
        return start("offline")


def _run_id(folder: Path, identity: str) -> str:
    """Random, so that it tells nothing, and kept for as long as the folder holds the same job."""
    file = folder / "wandb" / "run_id.json"
    with suppress(KeyError, OSError, TypeError, ValueError):
        return read_json(file)[identity]
    write_json(file, {identity: (new := uuid.uuid4().hex[:16])})
    return new
