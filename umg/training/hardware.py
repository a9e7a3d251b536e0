"""The device, and the fastest arithmetic that it supports."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Annotated, Any, Literal, Self, TypeVar, cast

import torch
from joblib import cpu_count
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from umg.errors import UmgError
from umg.settings import Settings
from umg.training.gpus import oldest_supported, usable_gpus

Network = TypeVar("Network", bound=torch.nn.Module)

Precision = Literal["16-mixed", "bf16-mixed", "16-true", "bf16-true", "32-true", "64-true"]

SHORT_PRECISIONS: dict[object, Precision] = {
    16: "16-mixed",
    "bf16": "bf16-mixed",
    32: "32-true",
    64: "64-true",
}
MAX_WORKERS = 16
PIXELS_WORTH_COMPILING = 3e9  # 46,000 patches at 256 px; compiling takes about a minute


class Hardware(Settings):
    """The `trainer` settings that umg reads itself. The others go to Lightning's Trainer."""

    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"] = Field("auto", validate_default=True)
    # Several mean DDP: a number of them, a list of GPUs, or -1 for all.
    devices: PositiveInt | Literal[-1] | Annotated[list[NonNegativeInt], Field(min_length=1)] = 1
    precision: Literal["auto", 16, 32, 64, "bf16"] | Precision = "auto"
    compile: Literal["auto"] | bool = "auto"
    fast: bool = True  # False: what is left at "auto" is plain float32, with no compiler or graph
    exact_scores: bool = False  # score in float32 on a GPU too, as a CPU and ONNX Runtime do
    workers: Literal["auto"] | NonNegativeInt = "auto"
    checkpoint_seconds: NonNegativeFloat = 60

    @classmethod
    def elsewhere(cls, gpus: int, **settings: Any) -> Self:
        """For a node with so many GPUs. What this machine cannot ask it is fixed in advance."""
        planned = cls.model_validate(settings, context={"gpus": gpus})
        if planned.precision != "auto":
            return planned
        bfloat16 = planned.fast if planned.accelerator == "cuda" else planned.bfloat16
        return planned.model_copy(update={"precision": "bf16-mixed" if bfloat16 else "32-true"})

    @field_validator("accelerator")
    @classmethod
    def _find(cls, wanted: str, info: ValidationInfo) -> str:
        if wanted in ("auto", "gpu", "cuda") and _gpus(info):
            return "cuda"
        if wanted in ("auto", "gpu", "mps") and not info.context and torch.mps.is_available():
            return "mps"
        if wanted in ("auto", "cpu"):
            return "cpu"
        raise ValueError("there is no such device here; use trainer.accelerator=auto")

    @field_validator("devices")
    @classmethod
    def _count(cls, wanted: int | list[int], info: ValidationInfo) -> int | list[int]:
        accelerator = info.data.get("accelerator")
        present = _gpus(info) if accelerator == "cuda" else 1
        wanted = present if wanted == -1 else wanted
        if isinstance(wanted, list) and len(set(wanted)) < len(wanted):
            raise ValueError("it names a GPU twice")
        needed = max(wanted) + 1 if isinstance(wanted, list) else wanted
        if accelerator == "cuda" and needed > present:
            raise ValueError(f"that is past the {present} GPUs here")
        count = len(wanted) if isinstance(wanted, list) else wanted
        if accelerator == "mps" and count > 1:
            raise ValueError("Apple's GPU is one device")
        return wanted if accelerator == "cuda" else count

    @model_validator(mode="after")
    def _check_alone(self) -> Self:
        if "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1":
            raise ValueError("umg starts its own ranks; leave out torchrun, and pass trainer=ddp")
        return self

    @property
    def ranks(self) -> int:
        return len(self.devices) if isinstance(self.devices, list) else self.devices

    @property
    def device(self) -> torch.device:
        """The one that synthesizes and scores."""
        if self.accelerator == "cuda" and isinstance(self.devices, list):
            return torch.device("cuda", self.devices[0])
        return torch.device(self.accelerator)

    @property
    def bfloat16(self) -> bool:
        """By default, only where the hardware has it: emulated, it is slower than float32."""
        if self.precision != "auto":
            return str(self.precision).startswith("bf16")
        if not self.fast:
            return False
        if self.accelerator == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return self.accelerator == "cpu" and torch.cpu._is_avx512_bf16_supported()

    @property
    def training_precision(self) -> Precision:
        if self.precision == "auto":
            return "bf16-mixed" if self.bfloat16 else "32-true"
        return SHORT_PRECISIONS.get(self.precision, cast(Precision, self.precision))

    @property
    def loader_workers(self) -> int:
        if self.workers != "auto":
            return self.workers
        spare = cpu_count() // self.ranks - 1
        return max(0, min(MAX_WORKERS, spare)) if self.accelerator == "cuda" else 0

    @property
    def graphs(self) -> bool:
        return self.fast and self.accelerator == "cuda"

    @property
    def numerics(self) -> tuple[object, ...]:
        """The part of these settings that changes results, if only in their last digits."""
        exact = self.exact_scores and self.accelerator == "cuda"
        fast_path = self.graphs, self.compile
        return self.accelerator, self.ranks, self.training_precision, *fast_path, exact

    def compiles(self, pixels: int) -> bool:
        """Whether to compile a stage that will put so many pixels through a network."""
        if self.compile != "auto":
            return self.compile
        return self.fast and self.accelerator == "cuda" and pixels >= PIXELS_WORTH_COMPILING

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """For work outside the Trainer."""
        lower = torch.autocast(self.accelerator, torch.bfloat16) if self.bfloat16 else nullcontext()
        with lower, nullcontext() if self.fast else without_tf32():
            yield

    def scoring(self) -> AbstractContextManager[None]:
        """In float32, which a CPU is quick enough for, scores do not depend on the batch."""
        is_rounded = self.accelerator == "cuda" and not self.exact_scores
        return self.autocast() if is_rounded else without_tf32()

    def describe(self) -> str:
        name = {"cpu": f"the CPU ({torch.get_num_threads()} threads)", "mps": "Apple's GPU"}
        device = name.get(self.accelerator) or torch.cuda.get_device_name(self.device)
        return f"{self.ranks} x {device}" if self.ranks > 1 else device

    def place(self, network: Network) -> Network:
        # On Apple's GPU, BatchNorm's gradients are wrong in channels-last (PyTorch issue 175189).
        layout = torch.contiguous_format if self.accelerator == "mps" else torch.channels_last
        return network.to(self.device).to(memory_format=layout)

    def check_present(self) -> None:
        """On the machine, and the card, where the job runs."""
        if self.accelerator == "cuda" and not usable_gpus():
            raise UmgError("This job was planned for a GPU, but its node has none that works.")
        if self.accelerator == "cuda":
            major, minor = torch.cuda.get_device_capability(self.device)
            if 10 * major + minor < oldest_supported():
                raise UmgError(
                    f"{self.describe()} is older than this PyTorch allows: choose another with "
                    "trainer.devices=[N], install an older build, or pass trainer=cpu."
                )

    def wait(self) -> None:
        if self.accelerator != "cpu":
            torch.accelerator.synchronize(self.device if self.ranks == 1 else None)


@contextmanager
def without_tf32() -> Iterator[None]:
    """By default, cuDNN rounds float32 convolutions to 10 bits."""
    earlier, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = earlier


def _gpus(info: ValidationInfo) -> int:
    return info.context["gpus"] if info.context else usable_gpus()
