"""Labels that tell arms apart, across inputs too, without giving away a path."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import yaml

from umg.metrics.results import Result, grids
from umg.runs.folder import RunFolder

Settings = dict[str, str]
Kind = tuple[object, ...]

DESCRIBED = ("generator", "detector", "recipe", "alpha", "lambda_c", "lambda_s")
SECTIONS = ("detector", "patches", "generator", "synthesis", "augment", "data")
OTHERS = ("seed", "split_seed", "split_by", "protocol", "init_from", "trainer", "arm", "calibrate")
TOP_KEYS = "|".join([*DESCRIBED, *SECTIONS, *OTHERS])
# Only these words begin a setting, since a path may itself hold a space and an equals sign.
SETTING = re.compile(rf"(?:^| )(?=(?:{TOP_KEYS})(?:\.[\w.]+)?=)")
PATH_KEY = re.compile(r"(roots?\b.*|init_from|weights|prints|folder|dir|file|pattern)$")
PATH_VALUE = re.compile(r"[/\\~]|\.(csv|pth?|ckpt|bin|safetensors)\b")


def name_arms(inputs: Sequence[Sequence[Result]], private: bool) -> list[Result]:
    results = [result for listed in inputs for result in listed]
    source = {id(result): number for number, listed in enumerate(inputs, 1) for result in listed}
    arms = {id(result): parse_arm(result.arm) for result in results if result.folder}
    for grid in grids([result for result in results if result.folder]):
        # One folder may hold several sweeps, whose labels need not tell their runs apart.
        kinds = _kinds(grid.results, source)
        mixed = len(set(kinds.values())) > len(grid.arms)
        if mixed or len({source[id(result)] for result in grid.results}) > 1:
            arms |= _across_inputs(grid.results, source, kinds)
    hidden: dict[str, int] = {}

    def word(key: str, value: str) -> str:
        is_path = PATH_KEY.search(key) or PATH_VALUE.search(value)
        if is_path and not private and value not in ("null", "None", "baseline"):
            value = f"#{hidden.setdefault(value, len(hidden) + 1)}"
        return f"{key}={value}"

    return [
        replace(one, arm=" ".join(word(*item) for item in arms[id(one)].items()))
        if one.folder
        else one
        for one in results
    ]


def parse_arm(arm: str) -> Settings:
    return {key: value for key, _, value in (x.partition("=") for x in SETTING.split(arm) if x)}


def read_config(result: Result) -> dict[str, Any]:
    """The run's configuration, or nothing if it has none."""
    try:
        return RunFolder(result.folder).config if result.folder else {}
    except (OSError, yaml.YAMLError):
        return {}


def _kinds(results: Sequence[Result], source: Mapping[int, int]) -> dict[int, Kind]:
    """Equal for the folds and seeds of one training, and for those of its jobs that never began."""
    kinds: dict[int, Kind] = {}
    usual: dict[Kind, Kind] = {}
    for result in sorted(results, key=lambda one: one.metrics is None):
        label = source[id(result)], result.pooled_arm, *map(result.description.get, DESCRIBED)
        settings = tuple(item for item in _settings(result).items() if item[0] != "init_from")
        usual.setdefault(label, settings)
        kinds[id(result)] = label, settings if result.metrics else usual[label]
    return kinds


def _across_inputs(
    results: Sequence[Result], source: Mapping[int, int], kinds: Mapping[int, Kind]
) -> dict[int, Settings]:
    """Label by the fewest settings that separate the runs, so that equal ones share an arm."""
    settings: dict[Kind, Settings] = {}
    for result in sorted(results, key=lambda one: one.metrics is None):
        if (kind := kinds[id(result)]) not in settings:
            settings[kind] = _settings(result)
    chosen: list[str] = []
    for key in dict.fromkeys([*DESCRIBED, *(key for one in settings.values() for key in one)]):
        values: dict[tuple[str | None, ...], set[str]] = {}
        for one in settings.values():
            if key in one:
                values.setdefault(tuple(map(one.get, chosen)), set()).add(one[key])
        if any(len(found) > 1 for found in values.values()):
            chosen.append(key)
    several_seeds = len({result.description["seed"] for result in results}) > 1
    labels = {}
    for result in results:
        one = settings[kinds[id(result)]]
        labels[id(result)] = {key: one[key] for key in chosen if key in one}
        if several_seeds:
            labels[id(result)]["seed"] = str(result.description["seed"])
    if max(Counter((one.row, str(labels[id(one)])) for one in results).values()) > 1:
        for result in results:
            labels[id(result)]["input"] = str(source[id(result)])
    return labels


def _settings(result: Result) -> Settings:
    config, about = read_config(result), result.description
    unused = ("generator", "synthesis") if about["generator"] == "none" else ()
    found = {key: str(about[key]) for key in DESCRIBED if about[key] is not None}
    for section in (*SECTIONS, "split_seed", "init_from", "calibrate"):
        if section in config and section not in unused:
            found = found | {k: v for k, v in _leaves(section, config[section]) if k not in found}
    return found | {k: v for k, v in parse_arm(result.pooled_arm).items() if k not in found}


def _leaves(key: str, node: object) -> Iterator[tuple[str, str]]:
    if isinstance(node, dict | list):
        for name, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _leaves(f"{key}.{name}", child)
    else:
        yield key, str(node)
