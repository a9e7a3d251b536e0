"""Anyone's score file: ours, bob.pad's, or a spreadsheet's with a label and a score."""

import gc
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from umg.data.names import material_name, name_key
from umg.data.readers.manifest import HEADINGS as MANIFEST_HEADINGS
from umg.data.readers.spreadsheet import Row, read_rows
from umg.data.readers.words import FLAGS, filled, parse_label, parse_split, splits_of_rows
from umg.data.samples import COLUMNS, LABELS
from umg.errors import UmgError
from umg.files import write_csv
from umg.metrics.rates import THRESHOLD
from umg.metrics.score_scales import (
    BOB,
    LIVDET,
    LIVDET_THRESHOLD,
    OURS,
    RUN,
    Direction,
    find_direction,
    lies_within,
    mark_failures,
)
from umg.metrics.scores import ScoreTable, recorded_metrics, require_as_recorded
from umg.metrics.summary import NON_RESPONSES
from umg.parallel import progress

BOB_COLUMNS = ("claimed_id", "test_label", "is_bonafide", "attack_type", "score")
# Columns of true and false that name their class.
TRUE_MEANS = {"isbonafide": "live", "islive": "live", "isspoof": "spoof", "isattack": "spoof"}
HEADINGS = {
    "path": (*MANIFEST_HEADINGS["path"], "testlabel"),
    "subject": (*MANIFEST_HEADINGS["subject"], "claimedid"),
    "sensor": MANIFEST_HEADINGS["sensor"],
    "label": (*MANIFEST_HEADINGS["label"], *TRUE_MEANS),
    "material": (*MANIFEST_HEADINGS["material"], "species"),
    "split": MANIFEST_HEADINGS["split"],
    "score": ("scores", "spoofness", "spoofscore"),
    "status": (),
    **dict.fromkeys(TRUE_MEANS, ()),
}


@dataclass(frozen=True)
class ScoreFile:
    table: ScoreTable  # its scores are spoofness: negated, if higher meant live
    threshold: float  # in the table's terms
    threshold_note: str
    notes: tuple[str, ...]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """It would walk through a million rows again and again, and find no garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def read_score_file(
    file: Path,
    higher: Direction | None = None,
    threshold: float | None = None,
    shared_higher: bool = False,
    shared_threshold: bool = False,
) -> ScoreFile:
    """`threshold` is in the file's own terms. Rows with no split are test rows.

    A shared value was given for several files at once, and is left aside where it cannot fit.
    """
    table, columns = _read_table(file)
    form = BOB if "isbonafide" in columns else OURS if {*COLUMNS, "status"} <= columns else None
    if recorded := recorded_metrics(file):
        require_as_recorded(table, recorded, file)
        form = RUN
    try:
        failures = mark_failures(table)
        for label in LABELS:
            if not (table.scored(label) & (table.split == "test")).any():
                raise UmgError(f"there are no {label} test scores: error rates need both classes.")
        bounded = lies_within(table, 1)
        if failures and not bounded and lies_within(table, 100):
            form = LIVDET
        direction, why = find_direction(table, form, higher, shared_higher)
        if threshold is not None and bounded and not 0 < threshold < 1:
            if shared_threshold:
                threshold = None
            elif threshold not in (0, 1):
                raise UmgError(
                    f"the scores lie in [0, 1], and --threshold {threshold:g} does not: "
                    "give it in the file's own scores."
                )
    except UmgError as error:
        raise UmgError(f"In {file} {error}") from None

    notes = [why]
    if failures:
        notes.append(
            f"{failures:,} scores of -1000 are failures, as in LivDet, and count as unscored."
        )
    if (sensors := len(set(table.sensor) - {""})) > 1:
        notes.append(f"The scores of {sensors} sensors are pooled.")
    if direction == "live":
        np.negative(table.score, out=table.score)
    if threshold is None and form is not BOB:
        threshold = LIVDET_THRESHOLD if form is LIVDET else THRESHOLD if bounded else None
    return ScoreFile(table, *_threshold(table, direction, threshold), tuple(notes))


@_collector_paused()
def _read_table(file: Path) -> tuple[ScoreTable, set[str]]:
    """The rows as they stand, and the columns that the file has."""
    cells: dict[str, list[str]] = {name: [] for name in (*COLUMNS, "status")}
    scores, row = [], {}
    for line, row in progress("Reading", 0, "row", read_rows(file, HEADINGS, ("label", "score"))):
        try:
            label, status = _label(row), _status(row.get("status", ""))
            cells["split"].append(parse_split(row.get("split", "")))
            scores.append(_number(row["score"]) if status == "ok" else math.nan)
        except UmgError as error:
            raise UmgError(f"{file} line {line}: {error}") from None
        cells["label"].append(label)
        cells["status"].append(status)
        cells["material"].append(_material(row.get("material", "")) if label == "spoof" else "")
        cells["subject"].append(filled(row.get("subject", "")))
        cells["path"].append(row.get("path", ""))
        cells["sensor"].append(row.get("sensor", ""))
    splits = splits_of_rows(file, cells["sensor"], cells["split"])
    cells["split"] = [split or "test" for split in splits]
    texts = {name: np.array(values, object) for name, values in cells.items()}
    return ScoreTable(**texts, score=np.array(scores, np.float64)), set(row)


def write_bob(file: Path, table: ScoreTable, alias: Callable[[str, str], str]) -> None:
    """The scored rows. Spoofness is negated, since 1 - x would round small scores into ties.

    `alias` gives what is written for a "subject" or an "image".
    """
    one = table[table.status == "ok"]
    rows = (
        (
            alias("subject", subject) if subject else alias("image", path or str(number)),
            alias("image", path or str(number)),
            label == "live",
            "" if label == "live" else material or "spoof",
            -float(score),
        )
        for number, (subject, path, label, material, score) in enumerate(
            zip(one.subject, one.path, one.label, one.material, one.score, strict=True)
        )
    )
    write_csv(file, BOB_COLUMNS, rows)


def _threshold(table: ScoreTable, direction: Direction, fixed: float | None) -> tuple[float, str]:
    sign = 1 if direction == "spoof" else -1
    if fixed is not None:
        # Where higher means live, a score at the threshold is live, as in bob.pad and LivDet.
        value = fixed if direction == "spoof" else math.nextafter(-fixed, math.inf)
        return value, f"ACE is at the fixed threshold {fixed:g}."
    val = table.part("val")
    if all(val.scored(label).any() for label in LABELS):
        value = val.trials().eer_threshold()
        return value, f"ACE is at validation's EER threshold, {sign * value:g}."
    value = table.part("test").trials().eer_threshold()
    return value, (
        f"ACE is at the EER threshold taken from the test set, {sign * value:g}, which flatters "
        "it: fix one with --threshold."
    )


def _label(row: Row) -> str:
    for column, meaning in TRUE_MEANS.items():
        if row.get(column) == row["label"]:
            if (flag := FLAGS.get(row[column].lower())) is None:
                raise UmgError(f"is_{column[2:]} is {row[column]!r}: write True or False.")
            return LABELS[flag == (meaning == "spoof")]
    return parse_label(row["label"])


@cache
def _status(text: str) -> str:
    statuses = {name_key(status): status for status in ("ok", *NON_RESPONSES)}
    if status := statuses.get(name_key(text) or "ok"):
        return status
    raise UmgError(f"the status {text!r} is not known: write ok, {' or '.join(NON_RESPONSES)}.")


@cache
def _material(text: str) -> str:
    return material_name(filled(text))


def _number(text: str) -> float:
    plain = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        value = float(f"{plain[:-1].strip()}e-2" if plain.endswith("%") else plain)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UmgError(
            f"the score {text!r} is not a finite number: write it as in 0.25, or give an image "
            "without a score the status no_fingerprint or unreadable."
        )
    return value
