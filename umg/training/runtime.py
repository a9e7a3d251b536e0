"""What a stage runs with: hardware, seed, loggers, the cache and a place for checkpoints."""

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
from umg.training.fitting import Training
from umg.training.hardware import Hardware
from umg.training.meter import Meter
from umg.training.stepping import SteppedModule


@dataclass(frozen=True)
class Runtime:
    hardware: Hardware
    seed: int = 0
    loggers: Callable[[str], list[Logger]] = lambda stage: []
    checkpoints: Path | None = None  # None: an interrupted training is lost
    key: str = ""  # a hash of what the trainings depend on; other checkpoints are not resumed
    timings: list[dict[str, Any]] = field(default_factory=list)
    cache: StageCache | None = None  # None: nothing is kept on disk
    _fits: Counter[str] = field(default_factory=Counter)

    @contextmanager
    def stage(self, title: str, patches: int, unit: str = "patch") -> Iterator[Meter]:
        meter = Meter(title, patches, self.hardware, unit=unit)
        with meter.bar:
            yield meter
        self.timings.append({"stage": title, **meter.timing()})

    def fit(
        self,
        stage: str,
        module: SteppedModule,
        batches: DataLoader[Any],
        batch_size: int,
        validation: DataLoader[Any] | None = None,
    ) -> None:
        """One pass over `batches`, from where an earlier attempt stopped."""
        self._fits[stage] += 1  # a fusion trains several detectors
        name = stage.replace("_", " ")
        curves = stage if self._fits[stage] == 1 else f"{stage}_{self._fits[stage]}"
        with tempfile.TemporaryDirectory() as scratch:
            file = (self.checkpoints or Path(scratch)) / f"{stage}-{self._fits[stage]}.ckpt"
            training = Training(name, file, self.key, self.hardware, self.seed, batch_size)
            timing = training.complete(module, batches, validation, lambda: self.loggers(curves))
        self.timings.append({"stage": f"Training the {name}", **timing})
