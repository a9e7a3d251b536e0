"""Arms that tell runs apart, across inputs too, without giving away a path."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from umg.metrics.results import Grid, Result, grids, leaves
from umg.runs.privacy import names_a_path
from umg.runs.record import Arm

RECORDED = ("generator", "detector", "recipe", "alpha", "lambda_c", "lambda_s")
SECTIONS = (
    *("detector", "patches", "generator", "synthesis", "augment", "data"),
    *("split_seed", "init_from", "calibrate", "trainer", "callbacks"),
)
# A run adds keys to these at will. Elsewhere, a key that it lacks is of another class or release.
OPEN = ("trainer.", "callbacks.", "detector.optimizer.", "detector.loss.", "detector.scheduler.")
# Arguments of the trainer and its callbacks that say where and how visibly it works.
INCIDENTAL = frozenset(
    {"accelerator", "devices", "num_nodes", "strategy", "workers", "compile", "checkpoint_seconds"}
    | {"default_root_dir", "dirpath", "filename", "profiler", "verbose", "log_every_n_steps"}
    | {"enable_progress_bar", "enable_model_summary"}
)


def name_arms(inputs: Sequence[Sequence[Result]], private: bool) -> list[Result]:
    source = {result: number for number, listed in enumerate(inputs, 1) for result in listed}
    arms = {result: result.record.arm for result in source}
    for grid in grids([result for result in source if result.folder]):
        arms |= _separating_arms(grid, source)
    hidden: dict[str, str] = {}

    def shown(key: str, value: str) -> str:
        is_hidden = not private and names_a_path(key, value)
        return hidden.setdefault(value, f"#{len(hidden) + 1}") if is_hidden else value

    named = ({key: shown(key, value) for key, value in arm.items()} for arm in arms.values())
    return [
        replace(result, record=result.record.model_copy(update={"arm": arm}))
        for result, arm in zip(arms, named, strict=True)
    ]


def _separating_arms(grid: Grid, source: Mapping[Result, int]) -> dict[Result, Arm]:
    """The fewest settings that separate the runs, so that equal ones share an arm."""
    trainings = _trainings(grid.results, source)
    # One folder may hold several sweeps, whose own arms need not tell their runs apart.
    is_mixed = len(set(trainings.values())) > len(grid.arms)
    if not is_mixed and len({source[result] for result in grid.results}) == 1:
        return {}
    settings = pd.DataFrame([_settings(first) for first in trainings.values()])
    settings = settings.reindex(columns=pd.Index(RECORDED).union(settings.columns, sort=False))
    # A configuration also holds the keys of generators that it does not use.
    for key in settings.filter(regex=r"^generator\.").columns:
        varies = settings.groupby("generator")[key].transform("nunique") > 1
        settings[key] = settings[key].where(varies)
    chosen = _separating_keys(settings, [])
    began = settings[[bool(first.config) for first in trainings.values()]]
    added = {key: "None" for key in settings.columns if key.startswith(OPEN)}
    chosen = _separating_keys(began[list(dict.fromkeys([*chosen, *added]))].fillna(added), chosen)

    arms: dict[Result, Arm] = {}
    for result, (_, line) in zip(trainings, settings[chosen].iterrows(), strict=True):
        arms[result] = dict(line.dropna()) or {key: added[key] for key in chosen if key in added}
        if grid.frame["seed"].nunique() > 1:
            arms[result]["seed"] = str(result.record.seed)
    if len({(result.row, *arm.items()) for result, arm in arms.items()}) < len(arms):
        return {result: arm | {"input": str(source[result])} for result, arm in arms.items()}
    return arms


def _separating_keys(settings: pd.DataFrame, chosen: list[str]) -> list[str]:
    """`chosen`, and each further key that varies among runs which agree in those before it."""
    for key in settings.columns[settings.nunique() > 1]:
        if not chosen or settings.groupby(chosen, dropna=False)[key].nunique().max() > 1:
            chosen = [*chosen, key]
    return chosen


def _trainings(results: Sequence[Result], source: Mapping[Result, int]) -> dict[Result, Result]:
    """For each job, the first of the folds and seeds that train as it does."""
    firsts: dict[object, Result] = {}
    found = {}
    for result in sorted(results, key=lambda one: one.metrics is None):
        planned = source[result], result.pooled_arm, *(getattr(result.record, x) for x in RECORDED)
        # init_from differs from fold to fold, and a job that never began has no configuration.
        settings = [item for item in _settings(result).items() if item[0] != "init_from"]
        usual = firsts.setdefault(planned, result)
        found[result] = firsts.setdefault((planned, *settings), result) if result.metrics else usual
    return found


def _settings(result: Result) -> Arm:
    record, found = result.record, Arm()
    unused = () if record.has_generator else ("generator", "synthesis")
    recorded = [(key, value) for key in RECORDED if (value := getattr(record, key)) is not None]
    config = {key: result.config[key] for key in SECTIONS if key in result.config.keys() - unused}
    configured = [
        (key, value)
        for key, value in leaves(config)
        if not (key.startswith(("trainer.", "callbacks.")) and INCIDENTAL & set(key.split(".")))
    ]
    for key, value in (*recorded, *configured, *result.pooled_settings.items()):
        found.setdefault(key, str(value))
    return found
