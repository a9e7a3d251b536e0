"""Training one module to its last step: resumably, on one device or under DDP."""

import logging
import math
import os
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]
from pytorch_lightning.strategies import DDPStrategy
from torch.multiprocessing.spawn import ProcessException
from torch.utils.data import DataLoader

from umg.errors import UmgError
from umg.training.checkpoints import Progress, SafeCheckpoints, read_checkpoint
from umg.training.curves import Curves, replay
from umg.training.hardware import Hardware
from umg.training.meter import Meter
from umg.training.stepping import SteppedModule, Steps
from umg.training.stopping import deferred_stop, listen, stop_children, stop_requested

log = logging.getLogger(__name__)

VALIDATIONS = 4
CURVE_POINTS = 500
MIN_LOG_INTERVAL = 10  # steps; reading a loss waits for the device
GO_ON, SAVE, STOP = 0, 1, 2


@dataclass(frozen=True)
class Training:
    name: str
    checkpoint: Path
    key: str
    hardware: Hardware
    seed: int
    batch_size: int

    def complete(
        self,
        module: SteppedModule,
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
                    self._fit(
                        module,
                        batches,
                        validation,
                        replay(progress.curves, new_loggers()),
                        progress,
                    )
                except _StoppedError:
                    log.info("The %s is saved: repeat the command to go on.", self.name)
                except ProcessException as error:
                    if not stop_requested():
                        reason = str(error).strip().splitlines()[-1].rpartition("UmgError: ")[2]
                        raise UmgError(f"A training process failed: {reason}") from error
            progress, weights = read_checkpoint(self.checkpoint, self.key)
        module.load_state_dict(weights)
        return progress.timing

    def _fit(
        self,
        module: SteppedModule,
        batches: DataLoader[Any],
        validation: DataLoader[Any] | None,
        loggers: list[Logger],
        progress: Progress,
    ) -> None:
        steps, on_cuda = len(batches), self.hardware.accelerator == "cuda"
        if progress.steps:
            log.info("Resuming the %s at step %d of %d.", self.name, progress.steps, steps)
            if not isinstance(batches.sampler, Steps):
                raise TypeError("only a loader whose sampler is Steps can be resumed")
            batches.sampler.start = progress.steps
        module.steps_taken = progress.steps
        module.accelerate(self.hardware, steps * self.batch_size)
        with warnings.catch_warnings():
            _quieten()
            trainer = Trainer(
                accelerator=self.hardware.accelerator,
                devices=self.hardware.devices,
                strategy=self._strategy(module),
                # Left to itself, Lightning would take a SLURM job's tasks and signals for its own.
                plugins=[SafeCheckpoints(), LightningEnvironment()],
                use_distributed_sampler=False,  # each rank takes its share of every batch
                benchmark=on_cuda,
                max_epochs=1,  # max_steps would count a GAN's two optimisers double
                val_check_interval=min(steps, max(MIN_LOG_INTERVAL, steps // VALIDATIONS)),
                limit_val_batches=None if validation else 0,
                num_sanity_val_steps=0,
                log_every_n_steps=min(steps, max(MIN_LOG_INTERVAL, steps // CURVE_POINTS)),
                logger=[*loggers, Curves(points=progress.curves)],
                callbacks=[_Supervisor(self, progress, steps)],
                default_root_dir=self.checkpoint.parent,
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=False,
            )
            resumed = self.checkpoint if progress.steps else None
            try:
                trainer.fit(module, batches, validation, ckpt_path=resumed)
            finally:
                module.teardown("fit")  # Lightning skips it after an error

    def _strategy(self, module: SteppedModule) -> DDPStrategy | str:
        """Ranks live for this training alone, so they can never drift into different jobs."""
        if self.hardware.ranks == 1:
            return "auto"
        if sys.platform == "linux":
            os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        return DDPStrategy(start_method="spawn", find_unused_parameters=module.skips_weights)


class _StoppedError(Exception):
    def __str__(self) -> str:
        return "it was told to stop; repeat the command to go on."


class _Supervisor(Callback):
    """Shows progress, saves checkpoints, and stops a training on a signal or when it diverges."""

    def __init__(self, training: Training, progress: Progress, steps: int) -> None:
        self.training, self.progress, self.steps = training, progress, steps

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _quieten()  # a rank is a new process, which begins by unpickling this

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        listen()  # in place of Lightning's handler, which saves nothing and exits with status 0
        left = (self.steps - self.progress.steps) * self.training.batch_size
        title = f"Training the {self.training.name}"
        self.meter = Meter(title, left, self.training.hardware, shown=trainer.is_global_zero)
        self.saved_at = time.monotonic()
        torch.manual_seed(self._step_seed(trainer))

    def on_train_batch_start(
        self, trainer: Trainer, module: LightningModule, batch: Any, index: int
    ) -> None:
        # On resuming, Lightning counts one too many, which would shift the curves.
        trainer.fit_loop.epoch_loop._batches_that_stepped = self.progress.steps
        if (action := self._agree(trainer)) != GO_ON:
            trainer.save_checkpoint(self.training.checkpoint, False, self.progress)
            self.saved_at = time.monotonic()
        if action == STOP:
            raise _StoppedError
        torch.default_generator.manual_seed(self._step_seed(trainer))

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        self.progress.steps += 1
        if outputs:
            if not math.isfinite(loss := float(outputs["loss"])):
                self._diverged(f"its loss is {loss}")
            self.meter.bar.set_postfix(loss=f"{loss:.3g}", refresh=False)
        self.meter.update(self.training.batch_size)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.meter.bar.close()
        if not all(tensor.isfinite().all() for tensor in module.state_dict().values()):
            self._diverged("some weights are not finite")
        self.progress.finished, self.progress.timing = True, self.meter.timing()
        trainer.save_checkpoint(self.training.checkpoint, True, self.progress)

    def on_exception(self, trainer: Trainer, module: LightningModule, error: BaseException) -> None:
        if hasattr(self, "meter"):
            self.meter.bar.close()
        # The loader's workers ignore signals, so any that are left would keep the process alive.
        trainer.fit_loop.teardown()

    def _agree(self, trainer: Trainer) -> int:
        """What to do before this step. Every rank gets the same answer."""
        hardware = self.training.hardware
        is_due = time.monotonic() - self.saved_at >= hardware.checkpoint_seconds
        action = STOP if stop_requested() else SAVE if is_due else GO_ON
        if hardware.ranks == 1:
            return action
        if hardware.accelerator == "cuda" and self.progress.steps % MIN_LOG_INTERVAL:
            return GO_ON  # asking the others waits for the device
        vote = torch.tensor(action, device=trainer.strategy.root_device)
        return int(trainer.strategy.reduce(vote, reduce_op="max"))

    def _step_seed(self, trainer: Trainer) -> int:
        return hash((self.training.seed, self.progress.steps, trainer.global_rank)) % 2**32

    def _diverged(self, sign: str) -> None:
        self.training.checkpoint.unlink(missing_ok=True)  # it would only diverge again
        name = self.training.name
        raise UmgError(
            f"The {name} diverged: {sign} at step {self.progress.steps}. "
            f"Lower {name.split()[-1]}.learning_rate."
        )


def _quieten() -> None:
    for library in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(library).setLevel(logging.WARNING)
    # Advice on Trainer arguments, which our users do not set.
    warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
    warnings.filterwarnings("ignore", ".*capturable=True")  # the steps before a graph
