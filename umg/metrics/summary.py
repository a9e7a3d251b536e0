"""The content of metrics.json, from a score file."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from umg.data.samples import LABELS
from umg.metrics.rates import THRESHOLD, Floats, Ranking, Trials, allowed_errors
from umg.metrics.scores import ScoreTable

Summary = dict[str, Any]

FDRS = (0.002, 0.01)
APCERS = {"bpcer10": 0.1, "bpcer20": 0.05, "bpcer100": 0.01}
NON_RESPONSES = ("no_fingerprint", "unreadable")
UNNAMED_SPECIES = "(not named)"


def summarise(
    table: ScoreTable,
    known_materials: Collection[str] | None,
    threshold: float = THRESHOLD,
    fdrs: Sequence[float] = FDRS,
) -> Summary:
    """The test split's rates at the top level, and validation's below `validation`."""
    test, val = table.part("test"), table.part("val")
    summary: Summary = {"threshold": threshold}
    on_val = val.trials() if all(val.scored(label).any() for label in LABELS) else None
    fixed = {str(fdr): on_val.threshold_at_fdr(fdr) for fdr in fdrs} if on_val else {}
    if len(test):
        trials, species = test.trials(), _species(test)
        summary |= _rates(test, trials, threshold, fdrs)
        summary |= _by_material(trials.lives, species, known_materials, threshold, fdrs)
        summary["iso"] = iso_rates(trials.lives, species, threshold)
        if fixed:
            summary["at_validation_threshold"] = {
                fdr: {"threshold": value, "tdr": trials.tdr(value), "fdr": trials.ffr(value)}
                for fdr, value in fixed.items()
            }
    if on_val:
        summary["validation"] = _rates(val, on_val, threshold, fdrs) | {"threshold_at_fdr": fixed}
    return summary


def average(summaries: Sequence[Any]) -> Any:
    """Rates averaged and counts added, over what all of `summaries` hold."""
    if None in summaries:  # a mean over only some of them would pass for the whole
        return None
    first = summaries[0]
    if isinstance(first, dict):
        shared = [key for key in first if all(key in summary for summary in summaries)]
        return {key: average([summary[key] for summary in summaries]) for key in shared}
    if isinstance(first, bool):
        return all(summaries)
    if isinstance(first, int):
        return sum(summaries)
    return fmean(summaries) if isinstance(first, float) else first


def average_directions(directions: Sequence[Summary]) -> Summary:
    """Like `average`, but a species that only one direction tests keeps its rates."""
    mean = average([{k: v for k, v in one.items() if k != "details"} for one in directions])
    apcers = [one["iso"]["apcer"] for one in directions]
    mean["iso"]["apcer"] = _average_where_present(apcers)
    mean["materials"] = _average_where_present([one["materials"] for one in directions])
    return mean


def iso_rates(lives: Ranking, species: Mapping[str, Floats], threshold: float) -> Summary:
    """ISO/IEC 30107-3's rates, in which the most successful attack species counts."""
    scored = {name or UNNAMED_SPECIES: x[~np.isnan(x)] for name, x in species.items()}
    attacks = {name: Trials(lives, scores) for name, scores in scored.items() if len(scores)}
    apcers = {name: trials.flr(threshold) for name, trials in attacks.items()}
    every = list(attacks.values())
    fewest = min(trials.spoofs.count for trials in every)
    return {
        "apcer": apcers,
        "max_apcer": max(apcers.values()),
        "bpcer": every[0].ffr(threshold),
        **{name: max(t.ffr(t.threshold_at_flr(x)) for t in every) for name, x in APCERS.items()},
        "resolved": {name: allowed_errors(apcer, fewest) > 0 for name, apcer in APCERS.items()},
    }


def _average_where_present(parts: Sequence[Summary]) -> Summary:
    names = sorted({name for part in parts for name in part})
    return {name: average([part[name] for part in parts if name in part]) for name in names}


def _rates(table: ScoreTable, scored: Trials, threshold: float, fdrs: Sequence[float]) -> Summary:
    classes = {label: table.label == label for label in LABELS}
    # An image without a score is never accepted as live.
    rejecting = np.where(table.status == "ok", table.score, np.inf)
    everyone = Trials(*(rejecting[rows] for rows in classes.values()))
    with_rejections = _errors(everyone, threshold, fdrs)
    for fdr in fdrs:
        if everyone.threshold_at_fdr(fdr) == np.inf:  # the rejected lives alone exceed this FDR
            with_rejections["tdr_at_fdr"][str(fdr)] = 0.0
    return {
        **_errors(scored, threshold, fdrs),
        "eer": scored.eer(),
        "auc": scored.auc(),
        "fdr_resolved": {str(fdr): scored.resolves(fdr) for fdr in fdrs},
        "images": {label: int(rows.sum()) for label, rows in classes.items()},
        "non_responses": {
            label: {status: int((table.status[rows] == status).sum()) for status in NON_RESPONSES}
            for label, rows in classes.items()
        },
        "with_non_responses_rejected": with_rejections,
    }


def _errors(trials: Trials, threshold: float, fdrs: Sequence[float]) -> Summary:
    return {
        "ace": trials.ace(threshold),
        "accuracy": trials.accuracy(threshold),
        "flr": trials.flr(threshold),
        "ffr": trials.ffr(threshold),
        "tdr_at_fdr": {str(fdr): trials.tdr_at_fdr(fdr) for fdr in fdrs},
    }


def _species(test: ScoreTable) -> dict[str, Floats]:
    """Each material's scores, with NaN for its non-responses."""
    spoofs = test.label == "spoof"
    materials = test.material[spoofs]
    scores = np.where(test.status == "ok", test.score, np.nan)[spoofs]
    return {name: scores[materials == name] for name in sorted(set(materials))}


def _by_material(
    lives: Ranking,
    species: Mapping[str, Floats],
    known: Collection[str] | None,
    threshold: float,
    fdrs: Sequence[float],
) -> Summary:
    def against_all_lives(materials: Collection[str]) -> Summary:
        spoofs = np.concatenate([species[material] for material in materials])
        scores = spoofs[~np.isnan(spoofs)]
        counts = {"images": len(spoofs), "non_responses": len(spoofs) - len(scores)}
        return counts | (_errors(Trials(lives, scores), threshold, fdrs) if len(scores) else {})

    tested = set(species) - {""}
    materials = {name: against_all_lives([name]) for name in sorted(tested)}
    if known is None:
        return {"materials": materials}
    groups = {"known_materials": tested & set(known), "unknown_materials": tested - set(known)}
    return {
        **{name: against_all_lives(members) for name, members in groups.items() if members},
        "materials": {name: {"known": name in known, **one} for name, one in materials.items()},
    }
