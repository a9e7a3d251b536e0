"""The stage that trains a generator."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import torch
from pytorch_lightning.loggers import Logger

from umg.cache.sources import code_digest
from umg.cache.stages import StageCache, digest
from umg.data.batches import PairBatches
from umg.data.pairs import Pairs
from umg.data.store import PatchSet, join
from umg.generator.module import GeneratorModule
from umg.generator.settings import GeneratorSettings
from umg.training.curves import Curves, read_points, replay
from umg.training.runtime import Runtime

WEIGHTS, CURVES = "generator.safetensors", "metrics.csv"


def train_generator(
    name: str,
    pairs: Sequence[Pairs],
    settings: GeneratorSettings,
    runtime: Runtime,
    cache: StageCache,
) -> Path:
    """The file of a generator that has seen `pairs` and nothing else."""

    stage = f"{name}_generator"

    def train(folder: Path) -> None:
        def loggers(_: str) -> list[Logger]:
            return [*runtime.loggers(stage), Curves(folder / CURVES)]

        torch.manual_seed(runtime.seed)
        module = GeneratorModule(settings)
        batches = PairBatches(
            pairs, settings.batch_size, settings.steps, runtime.seed, settings.crop
        )
        # The checkpoint lies in the cache, so any job that needs this generator takes it up.
        own = Runtime(
            runtime.hardware, runtime.seed, loggers, folder / "checkpoints", key, runtime.timings
        )
        own.fit(stage, module, batches.loader(runtime.hardware), settings.batch_size)
        module.generator.save(folder / WEIGHTS)
        shutil.rmtree(folder / "checkpoints")
        trained.append(folder)

    key = digest(
        code_digest(__name__),
        *(one.key for one in pairs),
        settings.key,
        runtime.seed,
        runtime.hardware.numerics,
    )
    trained: list[Path] = []
    folder = cache.get("generators", key, train, resumes=True)
    if not trained:  # a run that reuses a generator still shows how it was trained
        replay(read_points(folder / CURVES), runtime.loggers(stage))
    return folder / WEIGHTS


def sensor_pairs(source: PatchSet, target: PatchSet, settings: GeneratorSettings) -> Pairs:
    """What a generator trains on in order to restyle `source` as `target`.

    The paper shows it the target alone. Residual synthesis subtracts the source's reconstruction,
    so it moves the style only if the decoder has learnt to reconstruct the source as well.
    """
    return (
        Pairs(join([source, target]), target) if settings.source_content else Pairs.within(target)
    )
