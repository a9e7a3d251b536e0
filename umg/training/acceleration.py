"""torch.compile and CUDA graphs, as a layer over an ordinary module."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar, cast

import torch
from pytorch_lightning import Callback, LightningModule, Trainer, callbacks
from pytorch_lightning.profilers import PassThroughProfiler
from torch import nn

from umg.errors import describe
from umg.training.module import Losses, PatchModule

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

# Any other callback might freeze, prune or hook the network, which a recorded graph would miss.
OBSERVERS = (
    *(callbacks.EarlyStopping, callbacks.ModelCheckpoint, callbacks.Timer, callbacks.ModelSummary),
    *(callbacks.LearningRateMonitor, callbacks.DeviceStatsMonitor, callbacks.ProgressBar),
)


@cache  # so that a sweep compiles once
def compiled(function: Function) -> Function:
    """`function` through torch.compile, or as it is where that lacks its toolchain."""
    from torch._dynamo.exc import TorchDynamoException

    current: Callable[..., Any] = torch.compile(function, dynamic=False)

    def call(*arguments: Any) -> Any:
        nonlocal current
        try:
            return current(*arguments)
        except TorchDynamoException as error:
            _step_aside("torch.compile", describe(error))
            current = function
            return function(*arguments)

    return cast(Function, call)


class FastPath(Callback):
    """Replaces the module's `losses` for one training. Lightning still runs every step."""

    def __init__(self, compiles: bool, graphs: bool) -> None:
        self.compiles, self.graphs, self.is_applied = compiles, graphs, False

    def on_train_batch_start(
        self, trainer: Trainer, module: LightningModule, batch: Any, index: int
    ) -> None:
        if not self.is_applied and isinstance(module, PatchModule):
            self.is_applied = True
            with _buffers_kept(module):
                vars(module)["losses"] = self._accelerate(trainer, module, batch)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        vars(module).pop("losses", None)  # a graph holds a step's worth of GPU memory

    def _accelerate(self, trainer: Trainer, module: PatchModule, batch: Any) -> "_Forward":
        forward = _Forward(module, type(module).losses)
        if self.compiles and (conflict := _conflict(trainer, module, records=False)):
            _step_aside("torch.compile", conflict)
        elif self.compiles:
            with _attempt("torch.compile"):  # the backward pass is compiled when it first runs
                forward = _Forward(module, compiled(type(module).losses)).tried(batch)
        if self.graphs and (conflict := _conflict(trainer, module, records=True)):
            _step_aside("a CUDA graph", conflict)
        elif self.graphs:
            with _attempt("a CUDA graph"):
                forward = _recorded(forward.tried(batch), batch)
        return forward


class _Forward(nn.Module):
    def __init__(self, module: PatchModule, losses: Callable[[Any, Any], Losses]) -> None:
        super().__init__()
        self.module, self.losses = module, losses
        self.precision = module.trainer.precision_plugin.forward_context

    def forward(self, batch: Any) -> Losses:
        with self.precision():
            return self.losses(self.module, batch)

    def tried(self, batch: Any) -> "_Forward":
        """After one pass there and back, which changes no weight and no gradient."""
        trained = [weight for weight in self.parameters() if weight.requires_grad]
        torch.autograd.grad(self(batch).total, trained, allow_unused=True)
        return self


def _recorded(forward: _Forward, batch: Any) -> _Forward:
    # A pass that waits for the GPU cannot be recorded, and trying would spoil CUDA's state.
    torch.cuda.set_sync_debug_mode("error")
    try:
        forward.tried(batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    inputs: Any = (type(batch)(*(tensor.clone() for tensor in batch)),)
    with torch.cuda.stream(torch.cuda.current_stream()):  # a failure would leave another active
        return cast(
            _Forward, torch.cuda.make_graphed_callables(forward, inputs, allow_unused_input=True)
        )


def _conflict(trainer: Trainer, module: PatchModule, records: bool) -> str | None:
    """Why compiling, or recording a graph, would defeat a setting."""
    others = [
        type(callback).__name__
        for callback in trainer.callbacks  # type: ignore[attr-defined]
        if not isinstance(callback, OBSERVERS) and not callback.__module__.startswith("umg.")
    ]
    conflicts = {
        "trainer.detect_anomaly must see each operation.": torch.is_anomaly_enabled(),
        "trainer.profiler must see each operation.": records
        and not isinstance(trainer.profiler, PassThroughProfiler),  # type: ignore[attr-defined]
        "it would overwrite the gradients of trainer.accumulate_grad_batches.": records
        and trainer.accumulate_grad_batches > 1,
        "it cannot span several devices.": records and trainer.world_size > 1,
        "it would not follow a loss or a module of your own.": records and not module.is_built_in,
        f"it would not follow what {' or '.join(others)} may change.": records and others,
    }
    return next((reason for reason, holds in conflicts.items() if holds), None)


@contextmanager
def _attempt(means: str) -> Iterator[None]:
    try:
        yield
    except (AssertionError, RuntimeError) as error:
        _step_aside(means, describe(error))


def _step_aside(means: str, reason: str) -> None:
    log.warning("Going on without %s: %.200s", means, reason)


@contextmanager
def _buffers_kept(module: nn.Module) -> Iterator[None]:
    """Trial passes must not move BatchNorm's running statistics."""
    restore = [partial(buffer.copy_, buffer.clone()) for buffer in module.buffers()]
    yield
    for copy in restore:
        copy()
