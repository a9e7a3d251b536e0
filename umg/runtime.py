"""What a stage runs with: hardware, seed, loaders, loggers, the cache and the Trainer's options."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger
from torch.utils.data import DataLoader

from umg.cache.stages import StageCache
from umg.data.loaders import PatchDataModule
from umg.training.fitting import Training
from umg.training.hardware import Hardware
from umg.training.meter import Meter
from umg.training.module import PatchModule
from umg.training.options import TrainerOptions


@dataclass(frozen=True)
class Runtime:
    hardware: Hardware
    seed: int = 0
    loggers: Callable[[str], list[Logger]] = lambda stage: []
    checkpoints: Path | None = None  # None: an interrupted training is lost
    key: str = ""  # a hash of what the trainings depend on; other checkpoints are not resumed
    timings: list[dict[str, Any]] = field(default_factory=list)
    cache: StageCache | None = None  # None: nothing is kept on disk
    data: PatchDataModule | None = None
    options: TrainerOptions = field(default_factory=TrainerOptions)
    outputs: Path | None = None  # each training's callbacks and profiler write below it
    prefix: str = ""  # of the trainings' names
    _fits: Counter[str] = field(default_factory=Counter, init=False)

    @property
    def loaders(self) -> PatchDataModule:
        """The job's DataModule, or outside a job one that holds no patches of its own."""
        return self.data or PatchDataModule(hardware=self.hardware)

    @contextmanager
    def stage(self, title: str, patches: int, unit: str = "patch") -> Iterator[Meter]:
        meter = Meter(title, patches, self.hardware, unit=unit)
        with meter.bar:
            yield meter
        self.timings.append({"stage": title, **meter.timing()})

    def fit(
        self,
        stage: str,
        module: PatchModule,
        batches: DataLoader[Any],
        batch_size: int,
        validation: DataLoader[Any] | None = None,
    ) -> None:
        """Train `module` with the job's Trainer, from where an earlier attempt stopped."""
        stage = self.prefix + stage
        self._fits[stage] += 1  # a fusion trains several detectors
        name = stage.replace("_", " ")
        curves = stage if self._fits[stage] == 1 else f"{stage}_{self._fits[stage]}"
        with tempfile.TemporaryDirectory() as scratch:
            file = (self.checkpoints or Path(scratch)) / f"{stage}-{self._fits[stage]}.ckpt"
            folder = (self.outputs or Path(scratch)) / curves
            training = Training(
                name, file, self.key, folder, self.hardware, self.options, self.seed, batch_size
            )
            timing = training.complete(module, batches, validation, lambda: self.loggers(curves))
        self.timings.append({"stage": f"Training the {name}", **timing})
