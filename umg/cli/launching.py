"""Handing a sweep's jobs to one of Hydra's launchers."""

import logging
import shutil
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from hydra import initialize_config_dir
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from joblib import cpu_count
from joblib.externals.loky import get_reusable_executor
from omegaconf import DictConfig

from umg.cli.arguments import CONF, Request
from umg.cli.building import build
from umg.cli.composing import search_path
from umg.cli.overrides import quoted
from umg.errors import UmgError, describe
from umg.experiment import worker
from umg.experiment.job import Job
from umg.experiment.sweep import run_in_turn
from umg.training.hardware import Hardware
from umg.training.stopping import deferred_stop, stop_children, stop_requested

log = logging.getLogger(__name__)

POLL_SECONDS = 5
CPU_JOBS = 4  # at once, unless n_jobs says otherwise; each takes gigabytes of memory


@dataclass(frozen=True)
class Launcher:
    overrides: list[str]
    engine: str  # the class of Hydra's launcher
    settings: Mapping[str, Any]

    @classmethod
    def of(cls, request: Request) -> "Launcher":
        if not request.launcher:
            return cls([], "BasicLauncher", {})
        overrides = [*search_path(request), *request.launcher]
        with _hydra(overrides) as (_, config):
            settings = dict(config.hydra.launcher)
        if any(settings.get(key, 1) != 1 for key in ("nodes", "tasks_per_node")):
            raise UmgError(
                "A job is one task on one node: for several GPUs, set "
                "hydra.launcher.gpus_per_node and trainer=ddp."
            )
        return cls(overrides, settings["_target_"].rpartition(".")[2], settings)

    @property
    def is_plain(self) -> bool:
        return self.engine == "BasicLauncher"

    def hardware(self, node: Any) -> Hardware:
        """The `trainer` settings as they will be where the jobs run."""
        if self.engine == "SlurmLauncher":
            return build("trainer", partial(Hardware.elsewhere, self._gpus_asked()), node)
        hardware = build("trainer", Hardware, node)
        if self.engine == "JoblibLauncher" and hardware.devices != 1:
            raise UmgError(
                "hydra/launcher=joblib gives each job one GPU: leave out trainer.devices, "
                "and choose the GPUs with CUDA_VISIBLE_DEVICES."
            )
        return hardware

    def __call__(self, jobs: Sequence[Job], sweep: Path) -> list[str]:
        """Run the jobs, and return their failures."""
        is_local_pool = self.engine == "JoblibLauncher"
        at_once = self._at_once(jobs) if is_local_pool else None
        if self.is_plain or at_once == 1:
            return run_in_turn(jobs, sweep)
        folder = sweep / "launches" / uuid.uuid4().hex[:8]
        batch = worker.store(jobs, folder / "jobs", pooled=is_local_pool)
        place = quoted(str(folder).replace("${", r"\${"))
        overrides = [*self.overrides, f"hydra.sweep.dir={place}"]
        overrides += [f"hydra.launcher.n_jobs={at_once}"] * is_local_pool
        log.info("Launching %d jobs. Each keeps a train.log in its folder.", len(jobs))

        def pass_on_stop() -> None:
            batch.cancel()
            stop_children()

        with (
            _hydra(overrides) as (context, config),
            _counting_finished(jobs),
            # Threads that spin while they wait would starve the other jobs.
            env_override({"OMP_WAIT_POLICY": "PASSIVE"} if is_local_pool else {}),
            deferred_stop(pass_on_stop) if is_local_pool else nullcontext(),
        ):
            try:
                launcher = Plugins.instance().instantiate_launcher(context, batch.run, config)
                ended = launcher.launch([[f"job={number}"] for number in range(len(jobs))], 0)
                failures = [failure for one in ended for failure in one.return_value]
            except Exception as error:  # such as a job that was killed, or no sbatch
                reason = "it was stopped" if stop_requested() else describe(error)[:300]
                return [f"The launcher gave up ({reason}): see {folder}, and repeat the command."]
            if is_local_pool:  # its processes hold their GPUs, which the next launch hands out anew
                get_reusable_executor(reuse=True).shutdown()
            shutil.rmtree(folder if is_local_pool else batch.folder, ignore_errors=True)
        return failures

    def _at_once(self, jobs: Sequence[Job]) -> int:
        wanted = self.settings["n_jobs"]
        if wanted < 1:
            on_cuda = jobs[0].hardware.accelerator == "cuda"
            wanted = torch.cuda.device_count() if on_cuda else min(CPU_JOBS, cpu_count())
        return min(wanted, len(jobs))

    def _gpus_asked(self) -> int:
        """From any of SLURM's spellings, such as gres=gpu:a100:2."""
        extra = self.settings["additional_parameters"]
        asked = [self.settings["gpus_per_node"], self.settings["gpus_per_task"], extra.get("gpus")]
        asked += [x for x in str(self.settings["gres"]).split(",") if x.startswith("gpu")]
        counts = [str(one).rpartition(":")[2] for one in asked if one]
        return max((int(count) if count.isdigit() else 1 for count in counts), default=0)


@contextmanager
def _counting_finished(jobs: Sequence[Job]) -> Iterator[None]:
    """A launcher is silent until its last job has ended."""

    def count() -> None:
        waiting = list(jobs)
        while not ended.wait(POLL_SECONDS):
            if len(left := [job for job in waiting if not job.run.is_finished()]) < len(waiting):
                log.info("Finished: %d of %d jobs.", len(jobs) - len(left), len(jobs))
                waiting = left

    ended = threading.Event()
    threading.Thread(target=count, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


@contextmanager
def _hydra(overrides: list[str]) -> Iterator[tuple[HydraContext, DictConfig]]:
    with initialize_config_dir(str(CONF), "umg", version_base="1.3"):
        loader = GlobalHydra.instance().config_loader()
        try:
            config = loader.load_configuration("launch", overrides, RunMode.MULTIRUN)
        except HydraException as error:
            reason = " ".join(str(error).partition("Config search path")[0].split())
            raise UmgError(f"The launcher's settings are wrong: {reason}") from error
        yield HydraContext(loader, Callbacks(config)), config
