"""The base of both LightningModules: a training step as one function of tensors."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.utils.data import Sampler

from umg.training.acceleration import GraphedStep, compiled, warn_uncompiled
from umg.training.hardware import Hardware

Result = TypeVar("Result")

WARMUP_SHARE = 0.05


def cosine_decay(step: int, steps: int) -> float:
    """The learning rate's factor: up to 1 over the first few steps, then down to 0."""
    rise = min(1.0, (step + 1) / (WARMUP_SHARE * steps))
    return rise * (1 + math.cos(math.pi * min(step, steps) / steps)) / 2


class Steps(Sampler[int]):
    """The steps from `start` on. Its length stays the whole, as Lightning expects on resuming."""

    def __init__(self, count: int) -> None:
        self.count, self.start = count, 0

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.start, self.count))

    def __len__(self) -> int:
        return self.count


class SteppedModule(LightningModule):
    """Plain under any Trainer. After `accelerate`, it takes the hardware's fast path."""

    skips_weights = False  # a backward pass leaves some without a gradient, which DDP must know

    def __init__(self, side: int, learning_rate: float, decay_steps: int | None) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.side, self.learning_rate, self.decay_steps = side, learning_rate, decay_steps
        self.hardware = Hardware(fast=False)
        self.compiles = False
        self.steps_taken = 0
        self._graphed: GraphedStep | None = None

    @abstractmethod
    def step(self, *batch: Tensor) -> dict[str, Tensor]:
        """Update the weights and return values to log, the loss first. Never wait for the GPU."""

    def accelerate(self, hardware: Hardware, patches: int) -> None:
        self.hardware, self.compiles = hardware, hardware.compiles(patches * self.side**2)

    def compute(self, forward: Callable[..., Result], *arguments: Any) -> Result:
        """A forward pass, compiled and in 16 bits where that pays."""
        with self.hardware.autocast():
            return (compiled(forward) if self.compiles else forward)(*arguments)

    def optimizer_options(self, rate: float | None = None) -> dict[str, Any]:
        rate = self.learning_rate if rate is None else rate
        if not self.hardware.graphs:
            return {"lr": rate}
        # A graph would freeze a number, but reads a tensor anew.
        return {"lr": torch.tensor(rate, device=self.device), "capturable": True}

    def turn_of(self, number: int) -> AbstractContextManager[None]:
        """Around a forward and backward pass. DDP must know which weights get no gradient."""
        if self.trainer.world_size == 1:
            return nullcontext()
        return self.toggled_optimizer(self.trainer.optimizers[number])

    def descend(self, number: int, loss: Tensor) -> None:
        """One step of that optimiser, computing no other gradients."""
        optimizers = self.optimizers()
        optimizer = optimizers[number] if isinstance(optimizers, list) else optimizers
        optimizer.zero_grad()
        trained = [p for g in optimizer.param_groups for p in g["params"] if p.requires_grad]
        self.manual_backward(loss, inputs=trained)
        optimizer.step()

    def setup(self, stage: str) -> None:
        if self.trainer.strategy.root_device.type == "mps":
            Hardware(accelerator="mps").place(self)

    def on_fit_start(self) -> None:
        """Before a checkpoint replaces them with its own, which have decayed."""
        self._full_rates = [float(group["lr"]) for group in self._groups()]

    def on_train_start(self) -> None:
        self._graphed = GraphedStep(self.step) if self.hardware.graphs else None
        for group, rate in zip(self._groups(), self._full_rates, strict=True):
            group.update(self.optimizer_options(rate))  # a checkpoint's rate lies on the CPU

    def teardown(self, stage: str) -> None:
        self._graphed = None  # it holds a step's worth of GPU memory

    def training_step(self, batch: Sequence[Tensor], index: int) -> Tensor | None:
        if self.decay_steps:
            self._scale_rates(cosine_decay(self.steps_taken, self.decay_steps))
        if (ranks := self.hardware.ranks) > 1:
            batch = [tensor.tensor_split(ranks)[self.global_rank] for tensor in batch]
        values = self._take_step(batch)
        self.steps_taken += 1
        interval = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if self.steps_taken % interval and not self.trainer.is_last_batch:
            return None
        self.log_dict(values)
        return next(iter(values.values()))

    def _take_step(self, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        try:
            return (self._graphed or self.step)(*batch)
        except (AssertionError, RuntimeError) as error:
            # The backward pass is compiled only when it first runs, and can fail then.
            if not self.compiles or self.steps_taken:
                raise
            warn_uncompiled(error)
            self.compiles = False
        return self._take_step(batch)

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.trainer.optimizers for group in optimizer.param_groups]

    def _scale_rates(self, factor: float) -> None:
        for group, full in zip(self._groups(), self._full_rates, strict=True):
            group["lr"] = (
                group["lr"].fill_(full * factor) if self.hardware.graphs else full * factor
            )
