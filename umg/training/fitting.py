"""Training one module to its end: resumably, on one device or under DDP."""

import copy
import logging
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]
from pytorch_lightning.strategies import DDPStrategy
from torch.multiprocessing.spawn import ProcessException
from torch.utils.data import DataLoader

from umg.errors import UmgError
from umg.training.acceleration import FastPath
from umg.training.callbacks import PlainFloat32, SaveProgress, SeedEachStep, StoppedError, Watch
from umg.training.checkpoints import Progress, SafeCheckpoints, read_checkpoint
from umg.training.curves import Curves, replay
from umg.training.hardware import Hardware
from umg.training.module import PatchModule
from umg.training.options import TrainerOptions, needs_validation
from umg.training.stopping import deferred_stop, stop_children, stop_requested

log = logging.getLogger(__name__)

VALIDATIONS = 4
CURVE_POINTS = 500
MIN_LOG_INTERVAL = 10  # steps; reading a loss waits for the device
# Lightning's advice against what umg does on purpose.
NEEDLESS_ADVICE = (
    ".*does not have many workers",  # a batch is one read from a memory map
    r"Found \d+ module\(s\) in eval mode",  # a style head keeps BatchNorm frozen
    "GPU available but not used",  # trainer=cpu says so
    "Checkpoint directory .* exists",  # a resumed training goes on in it
    "The `srun` command is available",  # the launcher submits the jobs
    ".*LeafSpec",  # a deprecation inside Lightning
)


@dataclass(frozen=True)
class Training:
    name: str
    checkpoint: Path
    key: str
    folder: Path  # for what the user's callbacks and profiler write
    hardware: Hardware
    options: TrainerOptions
    seed: int
    batch_size: int

    def complete(
        self,
        module: PatchModule,
        batches: DataLoader[Any],
        validation: DataLoader[Any] | None,
        new_loggers: Callable[[], list[Logger]],
    ) -> dict[str, float | None]:
        """Leave `module` trained, and return the timing of the last stretch."""
        if self.batch_size < (ranks := self.hardware.ranks):
            raise UmgError(
                f"The {self.name}'s batch of {self.batch_size} is too few for {ranks} devices: "
                "raise its batch_size, or lower trainer.devices."
            )
        progress, weights = read_checkpoint(self.checkpoint, self.key)
        if progress.finished:
            replay(progress.curves, new_loggers())
        while not progress.finished:  # a signal's handler may let the work go on
            with deferred_stop(stop_children if ranks > 1 else lambda: None):
                try:
                    loggers = replay(progress.curves, new_loggers())
                    self._fit(module, batches, validation, loggers, progress)
                except StoppedError:
                    log.info("The %s is saved: repeat the command to go on.", self.name)
                except ProcessException as error:
                    if not stop_requested():
                        reason = str(error).strip().splitlines()[-1].rpartition("UmgError: ")[2]
                        raise UmgError(f"A training process failed: {reason}") from error
                else:
                    if not read_checkpoint(self.checkpoint, self.key)[0].finished:
                        raise UmgError(f"The trainer's settings leave the {self.name} no steps.")
            progress, weights = read_checkpoint(self.checkpoint, self.key)
        module.float().load_state_dict(weights)
        return progress.timing

    def _fit(
        self,
        module: PatchModule,
        batches: DataLoader[Any],
        validation: DataLoader[Any] | None,
        loggers: list[Logger],
        progress: Progress,
    ) -> None:
        hardware, steps = self.hardware, len(batches)
        if progress.steps:
            log.info("Resuming the %s at step %d.", self.name, progress.steps)
        chosen = [x for x in self.options.callbacks if validation or not needs_validation(x)]
        callbacks = [
            FastPath(hardware.compiles(steps * self.batch_size * module.side**2), hardware.graphs),
            SeedEachStep(self.seed, progress),
            *([] if hardware.fast else [PlainFloat32()]),
            *copy.deepcopy(chosen),
            Watch(self.name, self.checkpoint, progress, self.batch_size, hardware),
            SaveProgress(self.checkpoint, progress, hardware.checkpoint_seconds),
        ]
        arguments = {
            "default_root_dir": self.folder,
            "val_check_interval": min(1.0, max(MIN_LOG_INTERVAL / steps, 1 / VALIDATIONS) + 1e-9),
            "log_every_n_steps": min(steps, max(MIN_LOG_INTERVAL, steps // CURVE_POINTS)),
            **copy.deepcopy(dict(self.options.arguments)),
            **({} if validation else {"limit_val_batches": 0}),
            "logger": [*loggers, Curves(points=progress.curves)],
        }
        with warnings.catch_warnings():
            unused = module.has_unused_weights or not module.is_built_in
            trainer = new_trainer(hardware, arguments, callbacks, unused)
            resumed = self.checkpoint if progress.steps else None
            trainer.fit(module, batches, validation, ckpt_path=resumed)


def new_trainer(
    hardware: Hardware, arguments: dict[str, Any], callbacks: list[Callback], unused: bool = False
) -> Trainer:
    """`arguments` go over umg's defaults. DDP is told whether some weights are `unused`."""
    strategy: DDPStrategy | str = "auto"
    if hardware.ranks > 1:
        if sys.platform == "linux":
            os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        # Ranks live for this training alone, so they can never drift into different jobs.
        strategy = DDPStrategy(start_method="spawn", find_unused_parameters=unused)
    defaults: dict[str, Any] = {
        "max_epochs": -1 if "max_steps" in arguments else 1,
        "benchmark": hardware.accelerator == "cuda" and not arguments.get("deterministic"),
        "num_sanity_val_steps": 0,
        "enable_checkpointing": any(isinstance(one, Checkpoint) for one in callbacks),
        "enable_model_summary": False,
        "enable_progress_bar": False,
    }
    # Left to itself, Lightning would take a SLURM job's tasks and signals for its own.
    plugins: list[Any] = [SafeCheckpoints(), LightningEnvironment(), *arguments.pop("plugins", ())]
    return Trainer(
        accelerator=hardware.accelerator,
        devices=hardware.devices,
        precision=hardware.training_precision,
        strategy=strategy,
        plugins=plugins,
        callbacks=[_Quiet(), *callbacks],
        use_distributed_sampler=False,  # each rank takes its share of every batch
        **defaults | arguments,
    )


class _Quiet(Callback):
    """Hides Lightning's banner and needless advice, also in a rank, which unpickles this."""

    def __init__(self) -> None:
        for banner in ("rank_zero", "distributed"):
            for library in ("pytorch_lightning", "lightning_fabric"):
                logging.getLogger(f"{library}.utilities.{banner}").setLevel(logging.WARNING)
        for advice in NEEDLESS_ADVICE:
            warnings.filterwarnings("ignore", advice)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Quiet, ()
