"""Running Hydra, and turning what it composes into plain configurations."""

import math
import sys
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from umg.cli import mistakes
from umg.cli.arguments import Request
from umg.cli.overrides import hydra_overrides, parse, quoted
from umg.errors import UmgError

Config = dict[str, Any]

# Where each top-level key goes. A stored run's file holds the values, and has lost these links.
LINKS = {
    **{f"protocol.{key}": key for key in ("fold", "sensor", "target_sensor")},
    **{f"protocol.{key}": key for key in ("split_seed", "split_by")},
    **{f"generator.{key}": key for key in ("alpha", "lambda_c", "lambda_s")},
    "synthesis.alpha": "alpha",
    "data.cache_dir": "cache_dir",
    "detector.augment": "augment",
    "trainer.exact_scores": "calibrate",
}


@dataclass(frozen=True)
class Composed:
    config: Config
    overrides: dict[str, str]  # by key, without any plus


@dataclass(frozen=True)
class Batch:
    """One configuration or, in a sweep, those that its sweeper wants next."""

    jobs: list[Composed]
    launcher: Config
    swept: Collection[str] = ()
    context: HydraContext | None = None  # in a sweep
    whole: DictConfig | None = None  # in a sweep, one job's configuration with Hydra's own


@dataclass
class Task:
    """Hydra's task. `run` returns each configuration's validation metric."""

    run: Callable[[Batch], Sequence[float]]
    keys: Collection[str]
    error: Exception | None = None  # raised afterwards, or Hydra would print lines of its own

    def __call__(self, config: DictConfig) -> float:
        try:
            return self.run(Batch([self._plain(config)], _resolve(HydraConfig.get().launcher)))[0]
        except (OSError, UmgError) as error:
            self.error = error
            return math.nan

    def sweep(
        self, context: HydraContext, sweep: DictConfig, jobs: Sequence[Sequence[str]]
    ) -> Sequence[float]:
        """Called by `hydra_plugins.umg_planner`."""
        composed = []
        for overrides in jobs:
            whole = context.config_loader.load_sweep_config(sweep, list(overrides))
            HydraConfig.instance().set_config(whole)
            composed.append(
                self._plain(OmegaConf.masked_copy(whole, [str(x) for x in whole if x != "hydra"]))
            )
        params: Any = OmegaConf.to_container(sweep.hydra.sweeper).get("params") or {}  # type: ignore[union-attr]
        lines = [f"{key}={value}" for key, value in params.items()]
        lines += cast(list[str], OmegaConf.to_container(sweep.hydra.overrides.task))
        last = {override.key_or_group: override for override in map(parse, lines)}
        swept = [key for key, override in last.items() if override.is_sweep_override()]
        return self.run(Batch(composed, _resolve(whole.hydra.launcher), swept, context, whole))

    def _plain(self, config: DictConfig) -> Composed:
        about: Any = HydraConfig.get()
        lines = cast(list[str], OmegaConf.to_container(about.overrides.task))
        overrides = {key.lstrip("+"): value for key, _, value in (x.partition("=") for x in lines)}
        mistakes.check_keys(cast(Config, OmegaConf.to_container(config)), self.keys)
        mistakes.require_whole_arm(overrides.get("arm", ""), overrides)
        if OmegaConf.is_interpolation(about.sweep, "subdir") or about.sweep.subdir != ".":
            raise UmgError("umg names each job's folder: leave out hydra.sweep.subdir.")
        with open_dict(config):
            for folder in {about.run.dir, about.sweep.dir} - {"."}:
                if "output_dir" in overrides:
                    raise UmgError("Hydra's dir and output_dir both name the folder: give one.")
                config.output_dir = str(Path(about.runtime.cwd, Path(folder).expanduser()))
            _link(config, overrides)
        resolved = _resolve(config)
        kept = {
            key: resolved[key] for key in resolved if key in (*self.keys, *mistakes.OPTIONAL_KEYS)
        }
        return Composed(kept | {"recipe": {"name": resolved["recipe"]["name"]}}, overrides)


class Planning(Callback):
    """Sends a sweeper's jobs to `Task.sweep`, and its files to a folder that is gone afterwards."""

    def __init__(self, scratch: str) -> None:
        self.scratch = scratch

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        config.hydra.launcher = {"_target_": "hydra_plugins.umg_planner.Planner"}
        config.hydra.sweep.dir = self.scratch


def run_hydra(request: Request, task: Task) -> str:
    """Returns what an optimising sweeper has to say of its best trial."""
    for folder in request.roots:
        if not folder.is_dir():
            raise UmgError(f"There is no folder {folder}: name one that holds configuration.")
    others = [quoted(f"file://{root}") for root in request.roots[1:]]
    lines = [f"hydra.searchpath=[{','.join(others)}]", *hydra_overrides(request)]
    with tempfile.TemporaryDirectory() as scratch, env_override({"HYDRA_FULL_ERROR": "1"}):
        own = ["hydra/output=umg", "hydra/hydra_logging=none", "hydra/job_logging=none"]
        own += ["hydra.output_subdir=null", f"hydra.callbacks.planning.scratch={quoted(scratch)}"]
        flags = ["--multirun"] if request.multirun else []
        flags = [request.inspect] if request.inspect else flags
        earlier, sys.argv = sys.argv, [sys.argv[0], *own, *lines, *flags]
        try:
            hydra.main(str(request.roots[0]), request.config_name, "1.3")(task)()
        except HydraException as error:
            mistakes.explain(error, request, lines)
        finally:
            sys.argv = earlier
        if task.error:
            raise task.error
        return "".join(file.read_text("utf-8") for file in Path(scratch).glob("optimization_*"))


def show(batch: Batch) -> list[float]:
    print("---\n".join(OmegaConf.to_yaml(job.config) for job in batch.jobs), end="")
    return [0.0] * len(batch.jobs)


def _link(config: DictConfig, typed: Collection[str]) -> None:
    is_stored = "alpha" in typed and not OmegaConf.is_interpolation(config.synthesis, "alpha")
    if is_stored and "synthesis.alpha_spread" not in typed:
        config.synthesis.alpha_spread = None
    for link, key in LINKS.items():
        group, _, name = link.partition(".")
        is_typed = any(one.partition(".")[0] == key for one in typed) and link not in typed
        if is_typed and OmegaConf.is_dict(config.get(group)) and name in config[group].keys():  # noqa: SIM118
            config[group][name] = f"${{{key}}}"
    # An alpha that is given holds for every patch, wherever it is written. The recipe's is drawn.
    if OmegaConf.is_dict(config.synthesis) and config.synthesis.get("alpha_spread") is None:
        is_given = _resolve(config.synthesis)["alpha"] is not None
        config.synthesis.alpha_spread = 0.0 if is_given else config.recipe.get("alpha_spread", 0.0)
    if config.alpha is None:
        config.alpha = config.recipe.get("alpha", 0.5)


def _resolve(config: Any) -> Config:
    try:
        return cast(Config, OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise UmgError(f"{error.full_key} needs a value: {str(error).splitlines()[0]}") from error
