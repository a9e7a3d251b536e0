"""The stage that fits a generator, once for all the jobs that need the same one."""

import copy
import shutil
from dataclasses import replace
from pathlib import Path

import torch

from umg.cache.sources import code_digest
from umg.cache.stages import StageCache, digest
from umg.data.pairs import Pairs
from umg.generator.interface import Generator
from umg.runtime import Runtime
from umg.training.curves import Curves, read_points, replay

WEIGHTS, CURVES = "generator.safetensors", "curves"


def fit_generator(
    name: str, pairs: list[Pairs], generator: Generator, runtime: Runtime, cache: StageCache
) -> Path:
    """The file of a generator that has seen `pairs` and nothing else. It may write none."""

    def fit(folder: Path) -> None:
        # The checkpoints lie in the cache, so any job that needs this generator takes them up.
        own = replace(
            runtime,
            loggers=lambda stage: [*runtime.loggers(stage), Curves(folder / CURVES / stage)],
            checkpoints=folder / "checkpoints",
            key=key,
            prefix=f"{name}_",
        )
        torch.manual_seed(runtime.seed)
        copy.deepcopy(generator).fit(pairs, own, folder / WEIGHTS)
        shutil.rmtree(folder / "checkpoints", ignore_errors=True)
        fitted.append(folder)

    key = digest(
        [code_digest(__name__), generator.key, name, *(one.key for one in pairs)],
        [runtime.seed, runtime.hardware.numerics, runtime.options.key],
    )
    fitted: list[Path] = []
    folder = cache.get("generators", key, fit, resumes=True)
    if not fitted:  # a run that reuses a generator still shows how it was trained
        for file in folder.glob(f"{CURVES}/*"):
            replay(read_points(file), runtime.loggers(file.name))
    return folder / WEIGHTS
