"""What the generator's and the detector's LightningModules share."""

import math
from typing import Any, NamedTuple

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from umg.training.hardware import Hardware

WARMUP_SHARE = 0.05


class Losses(NamedTuple):
    total: Tensor  # what is minimised
    logged: dict[str, Tensor]


class PatchModule(LightningModule):
    """An ordinary module under any Trainer. Its `losses` are what `FastPath` speeds up."""

    side = 96  # of the images that its networks see
    has_unused_weights = False  # DDP must be told of those

    def losses(self, batch: Any) -> Losses:
        raise NotImplementedError("write losses, or a training_step of your own")

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        total, logged = self.losses(batch)
        self.log_dict(logged)
        return total

    def setup(self, stage: str) -> None:
        if self.trainer.strategy.root_device.type == "mps":
            Hardware(accelerator="mps").place(self)

    @property
    def is_built_in(self) -> bool:
        """Code of a user's own may do anything, such as change from step to step."""
        known = ("umg.", "torch.", "torchmetrics.", "timm.")
        parts = [*self.modules(), getattr(self, "loss", self)]
        return all(type(part).__module__.startswith(known) for part in parts)

    @property
    def may_fuse(self) -> bool:
        """Under mixed precision, Lightning does not clip a fused optimiser's gradients."""
        return not self.trainer.gradient_clip_val


class CosineDecay(LRScheduler):
    """The learning rate rises over the first few steps, and then falls to 0."""

    def __init__(self, optimizer: Optimizer, total_steps: int) -> None:
        self.total_steps = total_steps
        super().__init__(optimizer)

    def get_lr(self) -> list[float | Tensor]:
        step, steps = self.last_epoch, self.total_steps
        rise = min(1.0, (step + 1) / (WARMUP_SHARE * steps))
        factor = rise * (1 + math.cos(math.pi * min(step, steps) / steps)) / 2
        return [rate * factor for rate in self.base_lrs]


def constant(value: float) -> Tensor:
    """A module's setting as a tensor: each new Python number would be compiled again."""
    return torch.nn.Buffer(torch.tensor(float(value)), persistent=False)
