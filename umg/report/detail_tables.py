"""The tables behind the headline: intervals, comparisons, seeds and the other rates."""

from collections.abc import Callable
from functools import partial
from itertools import chain

import numpy as np

from umg.data.samples import LABELS
from umg.metrics.bootstrap import ACE, EER, LEVEL, NOT_PAIRED, TDR, Bootstrap, Estimate
from umg.metrics.rates import mean_and_deviation
from umg.metrics.results import INCOMPLETE, NOT_APPLICABLE, Grid
from umg.metrics.summary import APCERS
from umg.report.headings import percent, row_heading, tdr_heading, title
from umg.report.table import Table
from umg.report.tables import (
    TEST_THRESHOLD,
    Measures,
    arm_table,
    cell,
    threshold_notes,
    unresolved_notes,
)


def problem_table(grid: Grid) -> Table | None:
    rows = [[r.row, r.arm, r.problem, r.reason] for r in grid.results if r.metrics is None]
    caption = title(grid, f"{len(rows)} of {len(grid.results)} runs have no result")
    header = [row_heading(grid), "Arm", "Status", "Reason"]
    notes = ["Repeat the sweep's command to finish them. A mean that lacks a run is withheld."]
    return Table(caption, header, rows, notes, text_columns=4, name="problems") if rows else None


def interval_table(bootstrap: Bootstrap) -> Table:
    subject, arms = f"{percent(LEVEL)} confidence intervals", bootstrap.grid.arms
    return _estimate_table(bootstrap, "intervals", subject, arms, bootstrap.estimate, "Value")


def comparison_table(bootstrap: Bootstrap) -> Table | None:
    baseline, *others = bootstrap.grid.arms
    if not others:
        return None
    note = (
        f"Each arm minus {baseline}, in percentage points, on the same resamples. An interval "
        "that holds 0 does not establish a difference. None is corrected for multiple comparisons."
    )
    subject = f"paired differences from {baseline}"
    difference = partial(bootstrap.difference, baseline=baseline)
    return _estimate_table(bootstrap, "comparison", subject, others, difference, "Change", note)


def seed_table(grid: Grid) -> Table | None:
    """How far the mean over the rows moves from one training seed to another."""
    rows = []
    for arm in (arm for arm in grid.arms if grid.seeds[arm] > 1):
        for heading, measure in {tdr_heading(grid.fdr): grid.tdr, "ACE %": "ace"}.items():
            found = [grid.values(row, arm, measure) for row in grid.rows]
            figures = [INCOMPLETE] * 4
            if not any(isinstance(values, str) for values in found):
                means = 100 * np.average(np.array(found), axis=0, weights=grid.weights(arm))
                figures = [f"{x:.2f}" for x in (*mean_and_deviation(means), min(means), max(means))]
            rows.append([arm or "all", heading, str(grid.seeds[arm]), *figures])
    header = ["Arm", "Measure", "Seeds", "Mean", "Deviation", "Lowest", "Highest"]
    notes = ["Each seed gives one mean over the rows; the deviation is the sample one."]
    notes += [*threshold_notes(grid), TEST_THRESHOLD]
    caption = title(grid, "spread over seeds")
    return Table(caption, header, rows, notes, text_columns=2, name="seeds") if rows else None


def rate_table(grid: Grid) -> Table:
    fdrs = sorted(map(float, grid.keys_below("tdr_at_fdr")))
    measures = {"ACE %": "ace", "FLR %": "flr", "FFR %": "ffr", "Accuracy %": "accuracy"}
    measures |= {"EER %": "eer", "AUC %": "auc"} | {tdr_heading(x): f"tdr_at_fdr.{x}" for x in fdrs}
    if _has_unscored(grid):
        measures["ACE %, unscored rejected"] = "with_non_responses_rejected.ace"
    notes = [
        *threshold_notes(grid),
        "So are FLR (spoofs called live), FFR (lives called spoof) and accuracy.",
        "EER and TDR take their thresholds from the test set.",
        *unresolved_notes(grid, fdrs),
    ]
    return _measure_table(grid, "rates", "all rates", measures, notes)


def iso_table(grid: Grid) -> Table:
    measures = {"Largest APCER %": "iso.max_apcer", "Pooled APCER %": "flr"}
    measures |= {f"{name.upper()} %": f"iso.{name}" for name in ("bpcer", *APCERS)}
    notes = [
        *threshold_notes(grid, "APCER and BPCER are"),
        "BPCER10, 20 and 100 take their thresholds from the test spoofs: no species has an APCER "
        "above 10%, 5% and 1%.",
    ]
    notes += [
        f"Too few spoofs to resolve {name.upper()}, which takes {1 / apcer:.0f} of each "
        "species: a species with fewer is held to APCER 0."
        for name, apcer in APCERS.items()
        if not grid.measure(f"iso.resolved.{name}").all()
    ]
    return _measure_table(grid, "iso", "ISO/IEC 30107-3 rates", measures, notes)


def species_table(grid: Grid) -> Table | None:
    rows = []
    for row in grid.rows:
        names = grid.keys_below("iso.apcer", row)
        for name in names:
            known = grid.measure(f"materials.{name}.known", row)
            word = "not stated" if known.empty else "known" if known.iloc[0] else "unknown"
            apcers = [cell(grid, row, arm, f"iso.apcer.{name}") for arm in grid.arms]
            rows.append([row, name, word, *apcers])
        if not names:
            rows.append([row, "", "", *(cell(grid, row, arm, "ace") for arm in grid.arms)])
    if all(row[1] in ("", row[0]) for row in rows):
        return None  # one species a fold: the ISO table has it all
    caption, notes = title(grid, "APCER of each attack species"), threshold_notes(grid, "APCER is")
    header = [row_heading(grid), "Species", "In training", *["APCER %"] * len(grid.arms)]
    groups = ["", "", "", *grid.arms]
    return Table(caption, header, rows, notes, groups, text_columns=3, name="species")


def validation_table(grid: Grid) -> Table | None:
    """What a deployed detector would give: its threshold is set before the test."""
    at = f"at_validation_threshold.{grid.fdr}"
    if (jobs := grid.measure(f"{at}.tdr").index).empty:
        return None
    sources: dict[str, dict[str, None]] = {}
    for result in (grid.results[job] for job in jobs):
        source = (result.metrics or {})["validation"].get("source", "the file's validation rows")
        sources.setdefault(source, {})[result.pooled_arm] = None
    notes = [
        f"Validation data{' of ' + '; '.join(arms) if len(sources) > 1 else ''}: {source}."
        for source, arms in sources.items()
    ]
    if not grid.measure(f"validation.fdr_resolved.{grid.fdr}")[jobs].all():
        notes.append(
            f"Too few validation lives to resolve FDR {percent(grid.fdr)}: "
            "the threshold lies just above the highest of them."
        )
    measures = {"Test TDR %": f"{at}.tdr", "Test FDR %": f"{at}.fdr"}
    measures["Validation ACE %"] = "validation.ace"
    subject = f"at the threshold that gives FDR {percent(grid.fdr)} on validation"
    return _measure_table(grid, "validation", subject, measures, notes)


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


def _has_unscored(grid: Grid) -> bool:
    return any(grid.measure(f"non_responses.{label}").any() for label in LABELS)


def _measure_table(
    grid: Grid, name: str, subject: str, measures: Measures, notes: list[str]
) -> Table:
    unscored = LABELS if _has_unscored(grid) else ()

    def cells(row: str | None, arm: str) -> list[str]:
        tested = [r.measures for r in grid.select(row, arm) if r.tested and row is not None]
        counts = [max((m[f"non_responses.{x}"] for m in tested), default="") for x in unscored]
        return [*(cell(grid, row, arm, one) for one in measures.values()), *map(str, counts)]

    notes.append("Rates cover scored images." if unscored else "Every test image got a score.")
    if grid.seeds.max() > 1:
        notes.append("Cells are means over seeds.")
    header = [*measures, *(f"Unscored {label}s" for label in unscored)]
    return arm_table(grid, name, subject, header, cells, notes)


def _estimate_table(
    bootstrap: Bootstrap,
    name: str,
    subject: str,
    arms: list[str],
    estimate: Callable[[str | None, str], Estimate | str],
    heading: str,
    *remarks: str,
) -> Table:
    def cells(row: str | None, arm: str) -> list[str]:
        if isinstance(found := estimate(row, arm), str):
            return [found, "", ""] * 3
        figures = [(found.value[x], *(found.interval(x) or (None, None))) for x in (TDR, ACE, EER)]
        return [NOT_APPLICABLE if x is None else f"{100 * x:z.2f}" for x in chain(*figures)]

    grid = bootstrap.grid
    groups = [measure for measure in (tdr_heading(grid.fdr), "ACE %", "EER %") for _ in range(3)]
    notes = [*remarks, bootstrap_note(bootstrap), *threshold_notes(grid)]
    notes += ["EER and TDR take their thresholds from the test set, anew in each resample."]
    if unresolved := unresolved_notes(grid, [grid.fdr]):
        notes += [*unresolved, "Its interval is then optimistic: no resample has a worse live."]
    header = [heading, "Low", "High"] * 3
    table = arm_table(grid, name, subject, header, cells, notes, groups, arms)
    if any(NOT_APPLICABLE in row for row in table.rows):
        notes.append(f"{NOT_APPLICABLE}: too few subjects to resample.")
    if any(NOT_PAIRED in row for row in table.rows):
        notes.append(f"{NOT_PAIRED}: the two arms do not name the same test subjects or images.")
    return table
