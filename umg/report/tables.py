"""The paper's Tables III to V, from the metrics of finished and failed jobs."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from umg.data.samples import LABELS
from umg.metrics.rates import mean_and_deviation, weighted_mean_and_deviation
from umg.metrics.results import (
    NOT_APPLICABLE,
    Grid,
    Measure,
    Result,
    grids,
    joined,
    percent,
    row_name,
)
from umg.metrics.summary import non_responses
from umg.report.table import Table

__all__ = ["Result", "Table", "result_tables", "row_name"]

ARMS_SIDE_BY_SIDE = 2
TEST_THRESHOLD = "TDR takes its threshold from the test lives."


def result_tables(results: Sequence[Result]) -> list[Table]:
    """A table for each kind of data and protocol."""
    return [headline_table(grid) for grid in grids(results)]


def headline_table(grid: Grid) -> Table:
    measures: dict[str, Measure] = {grid.tdr_heading: grid.tdr, "ACE %": rate("ace")}
    has_unknown = any("unknown_materials" in (result.metrics or {}) for result in grid.results)
    if grid.protocol == "official" and has_unknown:
        measures |= {f"ACE %, {x}": rate(f"{x}_materials", "ace") for x in ("known", "unknown")}
    names = row_names(grid)
    counts = [[_images(grid, name, label) for label in LABELS] for name in names]
    cells = {arm: [column(grid, arm, one) for one in measures.values()] for arm in grid.arms}
    notes = [*threshold_notes(grid), TEST_THRESHOLD, *unresolved_notes(grid, [grid.fdr])]
    notes = notes if any(result.tested for result in grid.results) else []
    notes += spread_notes(grid) + _caveats(grid)
    has_mean = len(names) > len(grid.rows)

    if len(grid.arms) <= ARMS_SIDE_BY_SIDE:
        header = [grid.row_heading, "Lives", "Spoofs", *list(measures) * len(grid.arms)]
        groups = ["", "", "", *(arm for arm in grid.arms for _ in measures)]
        rows = [
            [name, *counts[at], *(one[at] for arm in grid.arms for one in cells[arm])]
            for at, name in enumerate(names)
        ]
        return Table(grid.title(), header, rows, notes, groups, 1, has_mean, "results")
    header = [grid.row_heading, "Arm", "Lives", "Spoofs", *measures]
    rows = [
        [name, arm, *counts[at], *(one[at] for one in cells[arm])]
        for at, name in enumerate(names)
        for arm in grid.arms
    ]
    return Table(grid.title(), header, rows, notes, [], 2, has_mean * len(grid.arms), "results")


def rate(*keys: str) -> Measure:
    """The measure at this place in metrics.json."""
    return lambda metrics: rate(*keys[1:])(metrics[keys[0]]) if keys[1:] else metrics[keys[0]]


def row_names(grid: Grid) -> list[str]:
    return [*grid.rows, grid.mean_heading] if len(grid.rows) > 1 else grid.rows


def column(grid: Grid, arm: str, measure: Measure, spread: bool = True) -> list[str]:
    """Each row's percentage, then their mean, which a missing row or seed withholds."""
    found = [grid.values(row, arm, measure) for row in grid.rows]
    cells = [cell(values, spread) for values in found]
    if len(found) == 1:
        return cells
    if problems := {values for values in found if isinstance(values, str)}:
        return [*cells, NOT_APPLICABLE if problems == {NOT_APPLICABLE} else "incomplete"]
    means = [100 * fmean(values) for values in found if not isinstance(values, str)]
    mean, deviation = (
        weighted_mean_and_deviation(means, grid.weights(arm))
        if grid.weighted
        else mean_and_deviation(means)
    )
    return [*cells, f"{mean:.2f} ± {deviation:.2f}" if spread else f"{mean:.2f}"]


def cell(values: Sequence[float] | str, spread: bool = False) -> str:
    """The mean over seeds as a percentage, with its deviation in brackets if asked."""
    if isinstance(values, str):
        return values
    mean, deviation = mean_and_deviation([100 * value for value in values])
    return f"{mean:.2f} ({deviation:.2f})" if spread and len(values) > 1 else f"{mean:.2f}"


def threshold_notes(grid: Grid) -> list[str]:
    notes = {result.pooled_arm: result.threshold_note for result in grid.results}
    if len(set(notes.values())) == 1:
        return [grid.results[0].threshold_note]
    return [f"{arm}: {note}" for arm, note in notes.items()]


def unresolved_notes(grid: Grid, fdrs: Sequence[float]) -> list[str]:
    notes = []
    for fdr in fdrs:
        resolved = {
            result: metrics["fdr_resolved"][str(fdr)] for result, metrics in _tested(grid).items()
        }
        if short := [name for name, enough in resolved.items() if not enough]:
            where = f" in {'; '.join(short)}" * (len(short) < len(resolved))
            notes.append(
                f"Too few lives{where} to resolve FDR {percent(fdr)}, which takes "
                f"{math.ceil(1 / fdr - 1e-9)}: TDR is at FDR 0."
            )
    return notes


def spread_notes(grid: Grid) -> list[str]:
    notes = []
    if len(grid.rows) > 1:
        notes.append(
            "The mean and its ± (the population deviation) weight each material by its spoofs."
            if grid.weighted
            else "± is the sample deviation over the rows."
        )
    if seeds := sorted({len(grid.seeds(arm)) for arm in grid.arms} - {1}):
        count = " or ".join(map(str, seeds))
        notes.append(f"Cells are means over {count} seeds, with the sample deviation in brackets.")
    return notes


def _tested(grid: Grid) -> Mapping[str, dict[str, dict[str, bool]]]:
    return {joined(r.row, r.arm): r.metrics or {} for r in grid.results if r.tested}


def _images(grid: Grid, row: str, label: str) -> str:
    counts = {(r.metrics or {})["images"][label] for r in grid.select(row) if r.tested}
    return f"{min(counts)}-{max(counts)}" if len(counts) > 1 else "".join(map(str, counts))


def _caveats(grid: Grid) -> list[str]:
    notes = [note for result in grid.results for note in result.notes]
    losses: dict[tuple[str, int, int], list[str]] = {}
    for result in grid.results:
        if result.metrics and not result.tested:
            notes.append(f"{result.row} has no test set; metrics.json holds validation's rates.")
        elif result.metrics:
            lives, spoofs = (non_responses(result.metrics, label) for label in LABELS)
            if lives or spoofs:
                ace = f"{100 * result.metrics['with_non_responses_rejected']['ace']:.2f}%"
                which = f" ({result.arm})" * bool(result.arm)
                losses.setdefault((result.row, lives, spoofs), []).append(ace + which)
    notes += [
        f"{row}: {lives} lives and {spoofs} spoofs got no score; "
        f"with those rejected, ACE is {', '.join(aces)}."
        for (row, lives, spoofs), aces in losses.items()
    ]
    materials = set(grid.rows).union(*(result.known_materials for result in grid.results))
    if grid.weighted and 1 < len(grid.rows) < len(materials):
        left = ", ".join(sorted(materials - set(grid.rows)))
        notes.append(f"The mean covers {len(grid.rows)} folds. Missing, as never held out: {left}.")
    if grid.about["split_by"] == "image":
        notes.append("Split by image: one person may be on both sides.")
    return list(dict.fromkeys(notes))
