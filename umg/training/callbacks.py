"""The callbacks of every training: seeding, progress, divergence, checkpoints and signals."""

import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from umg.errors import UmgError
from umg.training.checkpoints import Progress
from umg.training.hardware import Hardware, without_tf32
from umg.training.meter import Meter
from umg.training.stopping import listen, stop_requested

GO_ON, SAVE, STOP = 0, 1, 2
VOTE_INTERVAL = 10  # steps; asking the other GPUs waits for the device


class StoppedError(Exception):
    def __str__(self) -> str:
        return "it was told to stop; repeat the command to go on."


class SeedEachStep(Callback):
    """Dropout and noise then depend on the step alone, so that resuming is exact."""

    def __init__(self, seed: int, progress: Progress) -> None:
        self.seed, self.progress = seed, progress

    def on_train_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        seed = hash((self.seed, self.progress.steps, trainer.global_rank)) % 2**32
        torch.default_generator.manual_seed(seed)
        if trainer.strategy.root_device.type != "cpu":
            torch.get_device_module(trainer.strategy.root_device).manual_seed(seed)


class PlainFloat32(Callback):
    """As a callback, it reaches every rank."""

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.held = ExitStack()
        self.held.enter_context(without_tf32())

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.held.close()


class Watch(Callback):
    """Counts the steps, shows their progress, and stops a training that has diverged."""

    def __init__(
        self, name: str, checkpoint: Path, progress: Progress, batch_size: int, hardware: Hardware
    ) -> None:
        self.name, self.checkpoint, self.progress = name, checkpoint, progress
        self.batch_size, self.hardware = batch_size, hardware

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        planned = trainer.estimated_stepping_batches * trainer.accumulate_grad_batches
        left = int(min(planned, 2**40) - self.progress.steps) * self.batch_size
        title = f"Training the {self.name}"
        self.meter = Meter(title, left, self.hardware, shown=trainer.is_global_zero)

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        self.progress.steps += 1
        if outputs and (logs_now(trainer) or trainer.is_last_batch):
            if not math.isfinite(loss := float(outputs["loss"])):
                self._diverged(f"its loss is {loss}")
            self.meter.bar.set_postfix(loss=f"{loss:.3g}", refresh=False)
        self.meter.update(self.batch_size)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.meter.bar.close()
        if not all(tensor.isfinite().all() for tensor in module.state_dict().values()):
            self._diverged("some weights are not finite")
        self.progress.timing = self.meter.timing()

    def on_exception(self, trainer: Trainer, module: LightningModule, error: BaseException) -> None:
        if hasattr(self, "meter"):
            self.meter.bar.close()
        # The loader's workers ignore signals, so any that are left would keep the process alive.
        trainer.fit_loop.teardown()

    def _diverged(self, sign: str) -> None:
        self.checkpoint.unlink(missing_ok=True)  # it would only diverge again
        raise UmgError(
            f"The {self.name} diverged: {sign} at step {self.progress.steps}. "
            f"Lower {self.name.split()[-1]}.learning_rate."
        )


class SaveProgress(Callback):
    """Saves a checkpoint every so many seconds, at the end, and before it obeys a signal."""

    def __init__(self, checkpoint: Path, progress: Progress, seconds: float) -> None:
        self.checkpoint, self.progress, self.seconds = checkpoint, progress, seconds

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        listen()  # in place of Lightning's handler, which saves nothing and exits with status 0
        self.saved_at, self.action, self.has_waited = time.monotonic(), GO_ON, False

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        self.action = max(self.action, self._agree(trainer))
        validates = trainer.enable_validation and not (index + 1) % (trainer.val_check_batch or 1)
        is_due = not (index + 1) % trainer.accumulate_grad_batches  # gradients are not saved
        if self.action == GO_ON or not is_due or trainer.is_last_batch or trainer.should_stop:
            return
        # On resuming, Lightning skips the logging and the validation that follow the saved step.
        if (validates or logs_now(trainer)) and not self.has_waited:
            self.has_waited = True
            return
        trainer.save_checkpoint(self.checkpoint, False, self.progress)
        if self.action == STOP:
            raise StoppedError
        self.saved_at, self.action, self.has_waited = time.monotonic(), GO_ON, False

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        best = trainer.checkpoint_callback
        if getattr(best, "monitor", None) and (file := getattr(best, "best_model_path", "")):
            trainer.strategy.barrier()
            module.load_state_dict(trainer.strategy.load_checkpoint(file)["state_dict"])
        self.progress.finished = True
        trainer.save_checkpoint(self.checkpoint, True, self.progress)

    def _agree(self, trainer: Trainer) -> int:
        """What to do after this step. Every rank gets the same answer."""
        is_due = time.monotonic() - self.saved_at >= self.seconds
        action = STOP if stop_requested() else SAVE if is_due else GO_ON
        if trainer.world_size == 1:
            return action
        device = trainer.strategy.root_device
        if device.type == "cuda" and self.progress.steps % VOTE_INTERVAL:
            return GO_ON
        return int(trainer.strategy.reduce(torch.tensor(action, device=device), reduce_op="max"))


def logs_now(trainer: Trainer) -> bool:
    return not trainer.global_step % trainer.log_every_n_steps  # type: ignore[attr-defined]
