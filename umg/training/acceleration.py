"""Taking Python out of the inner loop: compilation, and a CUDA graph over a whole step."""

import logging
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from umg.errors import describe

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])
Step = Callable[..., dict[str, Tensor]]

GRAPH_WARMUP = 3  # real steps, which compile, tune kernels and create the optimisers' state


def constant(value: float) -> Tensor:
    """A module's setting as a tensor: each new Python number would be compiled again."""
    return torch.nn.Buffer(torch.tensor(float(value)), persistent=False)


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
            warn_uncompiled(error)
            current = function
            return function(*arguments)

    return cast(Function, call)


def warn_uncompiled(error: Exception) -> None:
    log.warning("Going on without torch.compile: %.200s", describe(error))


class GraphedStep:
    """A step on CUDA tensors of fixed shapes, recorded once and then replayed.

    The tensors that it returns are overwritten by the next call.
    """

    def __init__(self, step: Step) -> None:
        self.step, self.calls, self.recordable = step, 0, True
        self.stream = torch.cuda.Stream()
        self.graph: torch.cuda.CUDAGraph | None = None
        self.inputs: list[Tensor] = []
        self.outputs: dict[str, Tensor] = {}

    def __call__(self, *batch: Tensor) -> dict[str, Tensor]:
        self.calls += 1
        if self.calls == GRAPH_WARMUP:
            return self._probe(batch)
        if self.calls == GRAPH_WARMUP + 1 and self.recordable:
            self._record(batch)
        if self.graph is None:
            return self._run_aside(batch)
        for fixed, fresh in zip(self.inputs, batch, strict=True):
            fixed.copy_(fresh, non_blocking=True)
        self.graph.replay()
        return self.outputs

    def _run_aside(self, batch: tuple[Tensor, ...]) -> dict[str, Tensor]:
        # Recording needs a stream other than the default, and autograd remembers which was used.
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            outputs = self.step(*batch)
        torch.cuda.current_stream().wait_stream(self.stream)
        return outputs

    def _probe(self, batch: tuple[Tensor, ...]) -> dict[str, Tensor]:
        """A step that waits for the GPU cannot be recorded, and trying would spoil CUDA's state."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                outputs = self._run_aside(batch)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        if any("called a synchronizing" in str(warning.message) for warning in caught):
            self.recordable = False
            log.warning("Going on without a CUDA graph: the network waits for the GPU.")
        return outputs

    def _record(self, batch: tuple[Tensor, ...]) -> None:
        """Recording runs no kernel, so a failure leaves the weights as they were."""
        self.inputs = [tensor.clone() for tensor in batch]
        graph, default = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        try:
            # The loader's thread pins memory meanwhile, which the default mode forbids.
            with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
                self.outputs = self.step(*self.inputs)
        except RuntimeError as error:
            torch.cuda.set_stream(default)
            log.warning("Going on without a CUDA graph: %.200s", describe(error))
        else:
            self.graph = graph
