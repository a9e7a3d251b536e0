"""What can go wrong with a GPU: one that PyTorch cannot use, too little memory, wrong gradients."""

import logging
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

log = logging.getLogger(__name__)

Result = TypeVar("Result")

AMPLE_MEMORY = 32 * 2**30  # bytes, for which the batches of synthesis and scoring are sized


@cache
def usable_gpus() -> int:
    """How many CUDA devices this PyTorch can run on. It warns once of one that it cannot."""
    has_driver = shutil.which("nvidia-smi") is not None
    if not torch.cuda.is_available():
        if has_driver and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
            built = torch.version.cuda
            why = f"finds no GPU for CUDA {built}" if built else "was built for CPUs only"
            _warn_unusable(f"This computer has NVIDIA's driver, but its PyTorch {why}")
        return 0
    # Asking the device itself would start CUDA, before a launcher's job has chosen its GPU.
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True).stdout if has_driver else ""
    cards = [int(found.replace(".", "")) for found in re.findall(r"^\d+\.\d$", listed, re.M)]
    oldest = oldest_supported()
    if cards and max(cards) < oldest:
        _warn_unusable(f"The GPU (sm_{max(cards)}) is older than this PyTorch allows (sm_{oldest})")
        return 0
    return torch.cuda.device_count()


def oldest_supported() -> int:
    return min(map(int, re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))), default=0)


def _warn_unusable(problem: str) -> None:
    log.warning("%s, so the CPU is used. pytorch.org/get-started has the build for it.", problem)


def batch_pixels(most: int, device: torch.device) -> int:
    """`most`, or less on a GPU with little memory."""
    if device.type != "cuda":
        return most
    memory = torch.cuda.get_device_properties(device).total_memory
    return int(most * min(1, memory / AMPLE_MEMORY))


def with_shrinking_batches(work: Callable[[int], Result], size: int) -> Result:
    """Call `work` with a batch size, and again with half of it while memory runs out."""
    while size > 1:
        try:
            return work(size)
        except torch.OutOfMemoryError:
            size //= 2
        torch.cuda.empty_cache()  # here, where the error no longer holds the tensors
        log.warning("The GPU ran out of memory, so batches shrink to %d patches.", size)
    return work(1)


class PaddedPools(TorchFunctionMode):
    """Notices padded average pooling, whose CUDA gradients are wrong in channels-last.

    That is PyTorch's issue 188344.
    """

    found = False

    def __torch_function__(
        self, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if function is F.avg_pool2d:
            padding = args[3] if len(args) > 3 else (kwargs or {}).get("padding", 0)
            self.found |= bool(torch.tensor(padding).any())
        return function(*args, **kwargs or {})
