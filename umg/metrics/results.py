"""A job's result, and the grid of rows, arms and seeds that several of them form."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from umg.data.samples import LABELS
from umg.metrics.rates import THRESHOLD
from umg.metrics.scores import ScoreTable
from umg.metrics.summary import FDRS, Summary, non_responses

Measure = Callable[[Summary], float]

SCORE_FILE = "score_file"  # stands for the protocol, which such a file does not state
NOT_APPLICABLE = "n/a"
TITLES = {
    "leave_one_out": ("Leave one material out", "Unknown material"),
    "official": ("Official split", "Sensor"),
    "holdout": ("Held-out subjects", "Sensor"),
    "cross_sensor": ("Cross-sensor", "Source to target"),
    "swap": ("Mean of both directions of the swap", "Sensor"),
    SCORE_FILE: ("Score files", "Test set"),
}


@dataclass(frozen=True)
class Result:
    description: Mapping[str, Any]
    arm: str
    metrics: Summary | None  # None if the job did not finish
    # The rest is filled in when a result is loaded from disk.
    problem: str = "failed"  # stands in the tables in place of its rates
    reason: str = ""
    folder: Path | None = None
    scores: tuple[ScoreTable, ...] = field(default=(), repr=False, compare=False)  # two in a swap
    known_materials: frozenset[str] = frozenset()
    threshold_note: str = f"ACE is at the fixed threshold {THRESHOLD}."
    notes: tuple[str, ...] = ()

    @property
    def row(self) -> str:
        return row_name(self.description)

    @property
    def pooled_arm(self) -> str:
        """The arm that it shares with its other seeds."""
        return re.sub(r"(^| )seed=\S+", "", self.arm).strip()

    @property
    def tested(self) -> bool:
        return "ace" in (self.metrics or {})

    @cached_property
    def tests(self) -> tuple[ScoreTable, ...]:
        return tuple(table.part("test") for table in self.scores) if self.tested else ()

    def flat(self) -> dict[str, object]:
        """One line of table.csv."""
        metrics = self.metrics or {}
        return {
            **self.description,
            "arm": self.arm,
            "status": "finished" if self.metrics else self.problem,
            **{name: metrics.get(name) for name in ("ace", "flr", "ffr", "eer")},
            **{f"tdr_at_fdr_{f}": metrics.get("tdr_at_fdr", {}).get(str(f)) for f in FDRS},
            **{f"{label}_images": metrics.get("images", {}).get(label) for label in LABELS},
            **{f"{label}_non_responses": non_responses(metrics, label) for label in LABELS},
        }


class Grid:
    """Results on one data set under one protocol: folds or sensors down, arms across."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.results = list(results)
        self.about = results[0].description
        self.protocol: str = self.about["protocol"]
        self.weighted = self.protocol == "leave_one_out"
        self.fdr: float = self.about.get("fdr") or (0.002 if self.weighted else 0.01)
        self.rows = list(dict.fromkeys(result.row for result in results))
        # The baseline comes first, and the other arms are compared with it.
        ordered = sorted(results, key=lambda result: result.description["generator"] == "umg")
        self.arms = list(dict.fromkeys(result.pooled_arm for result in ordered))
        self.row_heading = TITLES[self.protocol][1]
        self.mean_heading = "Weighted mean" if self.weighted else "Mean"
        self.tdr_heading = f"TDR % at FDR {percent(self.fdr)}"

    @property
    def origin(self) -> str:
        data, dataset = self.about["data"], self.about["dataset"]
        return data if dataset in ("simulated", "") else f"{data} ({dataset})"

    @property
    def name(self) -> str:
        sensor = self.weighted and self.about["sensor"]
        return TITLES[self.protocol][0] + (f", sensor {sensor}" if sensor else "")

    def title(self, subject: str = "") -> str:
        return f"{self.name}{': ' * bool(subject)}{subject}. Data: {self.origin}."

    def select(self, row: str | None = None, arm: str | None = None) -> list[Result]:
        return [r for r in self.results if row in (None, r.row) and arm in (None, r.pooled_arm)]

    def seeds(self, arm: str) -> list[int]:
        return list(dict.fromkeys(result.description["seed"] for result in self.select(arm=arm)))

    def values(self, row: str, arm: str, measure: Measure) -> list[float] | str:
        """The measure under each of the arm's seeds, or why it cannot be given."""
        found = {result.description["seed"]: result for result in self.select(row, arm)}
        seeds, values, problems = self.seeds(arm), [], []
        for seed in seeds:
            if (result := found.get(seed)) is None or result.metrics is None:
                problems.append(result.problem if result else "missing")
                continue
            try:
                values.append(measure(result.metrics))
            except KeyError:
                return NOT_APPLICABLE
        if problems and values:
            return f"{len(problems)}/{len(seeds)} {problems[0]}"
        return problems[0] if problems else values

    def weights(self, arm: str) -> list[float]:
        """Each row's share in the mean of a complete arm: under leave-one-out, its spoofs."""
        if not self.weighted:
            return [1.0] * len(self.rows)
        firsts = [self.select(row, arm)[0].metrics or {} for row in self.rows]
        return [one["images"]["spoof"] - non_responses(one, "spoof") for one in firsts]

    def tdr(self, metrics: Summary) -> float:
        return metrics["tdr_at_fdr"][str(self.fdr)]


def grids(results: Sequence[Result]) -> list[Grid]:
    kinds: dict[tuple[object, ...], list[Result]] = {}
    for result in results:
        about = result.description
        sensor = about["sensor"] if about["protocol"] == "leave_one_out" else ""
        kind = (about["data"], about["dataset"], about["protocol"], about["split_by"], sensor)
        kinds.setdefault(kind, []).append(result)
    return [Grid(members) for members in kinds.values()]


def row_name(description: Mapping[str, Any]) -> str:
    if description["target_sensor"]:
        return f"{description['sensor'] or 'source'} to {description['target_sensor']}"
    return description["held_out"] or description["sensor"] or "all images"


def percent(rate: float) -> str:
    return f"{100 * rate:g}%"


def joined(*names: str) -> str:
    return ", ".join(filter(None, names))
