"""The tables behind the headline: intervals, comparisons, seeds and the other rates."""

from collections.abc import Callable, Mapping

import numpy as np

from umg.data.samples import LABELS
from umg.metrics.bootstrap import ACE, EER, LEVEL, TDR, Bootstrap, Estimate
from umg.metrics.rates import mean_and_deviation
from umg.metrics.results import NOT_APPLICABLE, Grid, Measure, percent
from umg.metrics.summary import APCERS, Summary, non_responses
from umg.report.table import Table
from umg.report.tables import (
    TEST_THRESHOLD,
    cell,
    column,
    rate,
    row_names,
    threshold_notes,
    unresolved_notes,
)

ALL_SCORED = "Every test image got a score."

Cells = Callable[[str | None, str], list[str]]  # from a row (None for the mean) and an arm


def interval_table(bootstrap: Bootstrap) -> Table:
    def cells(row: str | None, arm: str) -> list[str]:
        return _with_intervals(bootstrap.estimate(row, arm))

    subject = f"{percent(LEVEL)} confidence intervals"
    return _estimate_table(bootstrap, "intervals", subject, bootstrap.grid.arms, cells, "Value", [])


def comparison_table(bootstrap: Bootstrap) -> Table | None:
    baseline, *others = bootstrap.grid.arms
    if not others:
        return None

    def cells(row: str | None, arm: str) -> list[str]:
        return _with_intervals(bootstrap.difference(row, arm, baseline))

    notes = [
        f"Each arm minus {baseline}, in percentage points, on the same resamples. An interval "
        "that holds 0 does not establish a difference. None is corrected for multiple comparisons.",
    ]
    subject = f"paired differences from {baseline}"
    return _estimate_table(bootstrap, "comparison", subject, others, cells, "Change", notes)


def seed_table(grid: Grid) -> Table | None:
    """How far the mean over the rows moves from one training seed to another."""
    arms = [arm for arm in grid.arms if len(grid.seeds(arm)) > 1]
    rows = []
    for arm in arms:
        for heading, measure in {grid.tdr_heading: grid.tdr, "ACE %": rate("ace")}.items():
            found = [grid.values(row, arm, measure) for row in grid.rows]
            figures = ["incomplete"] * 4
            if not any(isinstance(values, str) for values in found):
                means = 100 * np.average(np.array(found), axis=0, weights=grid.weights(arm))
                figures = [f"{x:.2f}" for x in (*mean_and_deviation(means), min(means), max(means))]
            rows.append([arm or "all", heading, str(len(grid.seeds(arm))), *figures])
    header = ["Arm", "Measure", "Seeds", "Mean", "Deviation", "Lowest", "Highest"]
    notes = ["Each seed gives one mean over the rows; the deviation is the sample one."]
    notes += [*threshold_notes(grid), TEST_THRESHOLD]
    title = grid.title("spread over seeds")
    return Table(title, header, rows, notes, text_columns=2, name="seeds") if rows else None


def rate_table(grid: Grid) -> Table:
    fdrs = sorted({float(f) for metrics in _metrics(grid) for f in metrics.get("tdr_at_fdr", ())})
    measures = {
        **{f"{key.upper()} %": rate(key) for key in ("ace", "flr", "ffr")},
        "Accuracy %": rate("accuracy"),
        **{f"{key.upper()} %": rate(key) for key in ("eer", "auc")},
        **{f"TDR % at FDR {percent(fdr)}": rate("tdr_at_fdr", str(fdr)) for fdr in fdrs},
    }
    if _has_unscored(grid):
        measures["ACE %, unscored rejected"] = rate("with_non_responses_rejected", "ace")
    notes = [
        *threshold_notes(grid),
        "So are FLR (spoofs called live), FFR (lives called spoof) and accuracy.",
        "EER and TDR take their thresholds from the test set.",
        *unresolved_notes(grid, fdrs),
    ]
    return _measure_table(grid, "rates", "all rates", measures, notes)


def iso_table(grid: Grid) -> Table:
    measures = {
        "Largest APCER %": rate("iso", "max_apcer"),
        "Pooled APCER %": rate("flr"),
        "BPCER %": rate("iso", "bpcer"),
        **{f"{name.upper()} %": rate("iso", name) for name in APCERS},
    }
    notes = [
        *(note.replace("ACE is", "APCER and BPCER are") for note in threshold_notes(grid)),
        "BPCER10, 20 and 100 take their thresholds from the test spoofs: no species has an APCER "
        "above 10%, 5% and 1%.",
    ]
    for name, apcer in APCERS.items():
        if not all(one["iso"]["resolved"][name] for one in _metrics(grid) if "iso" in one):
            notes.append(
                f"Too few spoofs to resolve {name.upper()}, which takes {1 / apcer:.0f} of each "
                "species: a species with fewer is held to APCER 0."
            )
    return _measure_table(grid, "iso", "ISO/IEC 30107-3 rates", measures, notes)


def species_table(grid: Grid) -> Table | None:
    rows = []
    for row in grid.rows:
        tested = [result.metrics or {} for result in grid.select(row) if result.tested]
        for name in sorted({name for metrics in tested for name in metrics["iso"]["apcer"]}):
            facts: Summary = next(
                (m["materials"][name] for m in tested if name in m["materials"]), {}
            )
            known = {True: "known", False: "unknown", None: "not stated"}[facts.get("known")]
            apcers = [cell(grid.values(row, a, rate("iso", "apcer", name))) for a in grid.arms]
            rows.append([row, name, known, *apcers])
        if not tested:
            rows.append([row, "", "", *(cell(grid.values(row, a, rate("ace"))) for a in grid.arms)])
    if all(row[1] in ("", row[0]) for row in rows):
        return None  # one species a fold: the ISO table has it all
    return Table(
        grid.title("APCER of each attack species"),
        [grid.row_heading, "Species", "In training", *["APCER %"] * len(grid.arms)],
        rows,
        [note.replace("ACE is", "APCER is") for note in threshold_notes(grid)],
        ["", "", "", *grid.arms],
        text_columns=3,
        name="species",
    )


def validation_table(grid: Grid) -> Table | None:
    """What a deployed detector would give: its threshold is set before the test."""
    fixed = [r for r in grid.results if "at_validation_threshold" in (r.metrics or {})]
    if not fixed:
        return None
    fdr = str(grid.fdr)
    measures = {
        f"Test {key.upper()} %": rate("at_validation_threshold", fdr, key) for key in ("tdr", "fdr")
    }
    measures["Validation ACE %"] = rate("validation", "ace")
    sources: dict[str, dict[str, None]] = {}
    for result in fixed:
        source = (result.metrics or {})["validation"].get("source", "the file's validation rows")
        sources.setdefault(source, {})[result.pooled_arm] = None
    notes = [
        f"Validation data{' of ' + '; '.join(arms) if len(sources) > 1 else ''}: {source}."
        for source, arms in sources.items()
    ]
    if not all((result.metrics or {})["validation"]["fdr_resolved"][fdr] for result in fixed):
        notes.append(
            f"Too few validation lives to resolve FDR {percent(grid.fdr)}: "
            "the threshold lies just above the highest of them."
        )
    subject = f"at the threshold that gives FDR {percent(grid.fdr)} on validation"
    return _measure_table(grid, "validation", subject, measures, notes)


def _metrics(grid: Grid) -> list[Summary]:
    return [result.metrics for result in grid.results if result.metrics]


def _has_unscored(grid: Grid) -> bool:
    return any(non_responses(metrics, label) for metrics in _metrics(grid) for label in LABELS)


def _unscored(grid: Grid, row: str | None, arm: str) -> list[str]:
    if not _has_unscored(grid):
        return []
    tested = [r.metrics or {} for r in grid.select(row, arm) if r.tested and row is not None]
    return [str(max((non_responses(m, label) for m in tested), default="")) for label in LABELS]


def _measure_table(
    grid: Grid, name: str, subject: str, measures: Mapping[str, Measure], notes: list[str]
) -> Table:
    columns = {
        arm: [column(grid, arm, measure, spread=False) for measure in measures.values()]
        for arm in grid.arms
    }

    def cells(row: str | None, arm: str) -> list[str]:
        at = -1 if row is None else grid.rows.index(row)
        return [*(one[at] for one in columns[arm]), *_unscored(grid, row, arm)]

    header = [*measures, *["Unscored lives", "Unscored spoofs"] * _has_unscored(grid)]
    notes = [*notes, "Rates cover scored images." if _has_unscored(grid) else ALL_SCORED]
    if any(len(grid.seeds(arm)) > 1 for arm in grid.arms):
        notes = [*notes, "Cells are means over seeds."]
    return _long_table(grid, name, subject, grid.arms, header, [""] * len(header), cells, notes)


def _estimate_table(
    bootstrap: Bootstrap,
    name: str,
    subject: str,
    arms: list[str],
    cells: Cells,
    heading: str,
    notes: list[str],
) -> Table:
    grid = bootstrap.grid
    groups = [measure for measure in (grid.tdr_heading, "ACE %", "EER %") for _ in range(3)]
    notes = [*notes, bootstrap_note(bootstrap), *threshold_notes(grid)]
    notes += ["EER and TDR take their thresholds from the test set, anew in each resample."]
    if unresolved := unresolved_notes(grid, [grid.fdr]):
        notes += [*unresolved, "Its interval is then optimistic: no resample has a worse live."]
    header = [heading, "Low", "High"] * 3
    table = _long_table(grid, name, subject, arms, header, groups, cells, notes)
    if any(NOT_APPLICABLE in row for row in table.rows):
        notes.append(f"{NOT_APPLICABLE}: too few subjects to resample.")
    if any("not paired" in row for row in table.rows):
        notes.append("not paired: the two arms do not name the same test subjects or images.")
    return table


def bootstrap_note(bootstrap: Bootstrap) -> str:
    units = "subjects"
    if not bootstrap.with_subjects:
        units = "images (no subjects are given, so the intervals may be too narrow)"
    elif bootstrap.without_subjects:
        units = "subjects, and of images where no subject is given"
    return (
        f"{percent(LEVEL)} percentile intervals from {bootstrap.count} resamples of {units}, with "
        f"seed {bootstrap.seed}. They cover the choice of test data, not the luck of training."
    )


def _with_intervals(estimate: Estimate | str) -> list[str]:
    if isinstance(estimate, str):
        return [estimate, "", ""] * 3
    cells = []
    for measure in (TDR, ACE, EER):
        interval = estimate.interval(measure)
        cells += [f"{100 * x:z.2f}" for x in (estimate.value[measure], *(interval or ()))]
        cells += [NOT_APPLICABLE] * 2 * (interval is None)
    return cells


def _long_table(
    grid: Grid,
    name: str,
    subject: str,
    arms: list[str],
    header: list[str],
    groups: list[str],
    cells: Cells,
    notes: list[str],
) -> Table:
    """A line for each row and arm."""
    lead = [grid.row_heading, "Arm"][: 1 + any(arms)]
    rows = [
        [*[label, arm][: len(lead)], *cells(row, arm)]
        for label, row in zip(row_names(grid), [*grid.rows, None], strict=False)
        for arm in arms
    ]
    means = len(arms) * (len(grid.rows) > 1)
    groups = [""] * len(lead) + groups
    return Table(grid.title(subject), lead + header, rows, notes, groups, len(lead), means, name)
