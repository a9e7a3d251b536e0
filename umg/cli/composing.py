"""From overrides to plain configurations, with each mistake explained in one line."""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from umg.cli.arguments import CONF, Request, options
from umg.cli.overrides import Choices, as_lines, expand, read_overrides
from umg.errors import UmgError

Config = dict[str, Any]

HINTS = {
    "data.root": "choose data=folder, manifest, livdet, msu_fpad or atvs with it",
    "hydra": "use output_dir, -m for a sweep, and hydra/launcher=NAME to spread it",
    "trainer.strategy": "use trainer=ddp, or trainer.devices=N",
    "trainer.max_epochs": "set detector.steps and generator.steps",
    "trainer.max_steps": "set detector.steps and generator.steps",
}


@dataclass(frozen=True)
class Composed:
    config: Config
    overrides: dict[str, str]
    swept: dict[str, str]  # the overrides that differ between the jobs


def compose_jobs(name: str, request: Request) -> tuple[list[Composed], bool]:
    """Every job's resolved configuration, and whether they are a sweep."""
    with initialize_config_dir(str(CONF), version_base="1.3"):
        preset = [line for line in request.overrides if line.lstrip("+").startswith("experiment=")]
        first, *others = expand(read_overrides(preset, True))
        if others:
            raise UmgError("An experiment is a sweep of its own: run one at a time.")
        hydra = _compose(name, first, request, with_hydra=True).hydra
        multirun = request.multirun or hydra.mode == RunMode.MULTIRUN
        params = [f"{key}={value}" for key, value in (hydra.sweeper.params or {}).items()]
        choices = read_overrides(params, True) | read_overrides(request.settings, multirun)
        _require_whole_arms(choices)
        typed = {key.lstrip("+").removeprefix("synthesis.") for key in choices}
        if "alpha" in typed and "alpha_spread" not in typed:  # they get that one, for every patch
            choices["synthesis.alpha_spread"] = ["0"]
        jobs = [
            Composed(
                _resolve(_compose(name, job, request)),
                job,
                {key: value for key, value in job.items() if len(choices[key]) > 1},
            )
            for job in expand(choices)
        ]
    return jobs, multirun


def _require_whole_arms(choices: Choices) -> None:
    """A typed group beats an arm's own choice, and would leave a result under a wrong name."""
    for arm in set(choices.get("arm", ())) & set(options("arm")):
        chosen = re.findall(r"override /(\w+):", (CONF / "arm" / f"{arm}.yaml").read_text("utf-8"))
        if typed := set(chosen) & choices.keys():
            raise UmgError(f"arm={arm} chooses its own {min(typed)}: leave out one of the two.")


def search_path(request: Request) -> list[str]:
    own = request.config_dir
    return [f"hydra.searchpath=['file://{own.absolute()}']"] if own else []


def _compose(
    name: str, job: Mapping[str, str], request: Request, with_hydra: bool = False
) -> DictConfig:
    own = search_path(request)
    job = _with_detector_preset(
        {_unprefixed_group(key): value for key, value in job.items()}, request
    )
    groups = {key: value for key, value in job.items() if (CONF / key).is_dir()}
    for group, value in groups.items():
        if value not in (known := _options(group, request)):
            raise UmgError(f"{group}={value} is not a choice: use {', '.join(known)}.")
    try:
        base = compose(name, own + as_lines(groups), return_hydra_config=with_hydra)
        if len(groups) == len(job):
            return base
        _check_keys([key for key in job if key not in groups], base)
        return compose(name, own + as_lines(job))
    except HydraException as error:
        raise UmgError(" ".join(str(error).split())) from error


def _unprefixed_group(key: str) -> str:
    """Hydra users often type +experiment=..."""
    return key.lstrip("+") if (CONF / key.lstrip("+")).is_dir() else key


def _options(group: str, request: Request) -> list[str]:
    return options(group) + (options(group, request.config_dir) if request.config_dir else [])


def _with_detector_preset(job: dict[str, str], request: Request) -> dict[str, str]:
    """Let `detector=` name a timm backbone or a class, and `detector._target_=` start afresh."""
    presets, named = _options("detector", request), job.get("detector")
    if named is None:
        return {"detector": "custom"} | job if "detector._target_" in job else job
    if named in presets:
        return job
    if "." in named and named.rpartition(".")[2][:1].isupper():
        return job | {"detector": "custom", "detector._target_": named}
    import timm

    if not timm.is_model(named):
        close = difflib.get_close_matches(named, presets + timm.list_models(), 1)
        raise UmgError(
            f"detector={named} is not a choice: use {', '.join(presets)}, a timm backbone or "
            f"module.Class.{''.join(f' Did you mean {name}?' for name in close)}"
        )
    return job | {"detector": "timm", "detector.backbone": named}


def _check_keys(keys: list[str], base: DictConfig) -> None:
    known = list(_all_keys(OmegaConf.to_container(base)))
    for key in keys:
        bare = key.lstrip("+")
        parent, _, last = bare.rpartition(".")
        if bare in known or (key.startswith("+") and parent in known and bare not in HINTS):
            continue
        alike = [k for k in known if k.rpartition(".")[2] == last and not k.startswith("recipe.")]
        close = difflib.get_close_matches(bare, known, 1, 0.75) + alike
        guess = f"did you mean {' or '.join(list(dict.fromkeys(close))[:3])}?" if close else None
        hint = HINTS.get(bare) or HINTS.get(bare.replace("/", ".").split(".")[0])
        if hint is None and parent == "detector" and "backbone" not in base.detector:
            hint = f"write +{bare} to pass a new argument to the detector"
        raise UmgError(f"{bare} is not a setting: {hint + '.' if hint else guess or 'see --cfg.'}")


def _all_keys(node: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield f"{prefix}{key}"
            yield from _all_keys(value, f"{prefix}{key}.")


def _resolve(config: DictConfig) -> Config:
    try:
        return cast(Config, OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise UmgError(f"{error.full_key} needs a value: {str(error).splitlines()[0]}") from error


def show(jobs: list[Composed]) -> int:
    print("---\n".join(OmegaConf.to_yaml(job.config) for job in jobs), end="")
    return 0
