"""Anyone's score file: ours, bob.pad's, or a spreadsheet's with a label and a score."""

import gc
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from umg.data.names import material_name, name_key
from umg.data.readers.manifest import HEADINGS as MANIFEST_HEADINGS
from umg.data.readers.spreadsheet import Row, read_rows
from umg.data.readers.words import FLAGS, assign_splits, filled, parse_label, parse_split
from umg.data.samples import COLUMNS, LABELS
from umg.errors import UmgError
from umg.files import write_csv
from umg.metrics.rates import THRESHOLD
from umg.metrics.scores import ScoreTable
from umg.metrics.summary import NON_RESPONSES
from umg.parallel import progress

Direction = Literal["spoof", "live"]  # what a higher score means

BOB_COLUMNS = ("claimed_id", "test_label", "is_bonafide", "attack_type", "score")
HEADINGS = {
    "path": (*MANIFEST_HEADINGS["path"], "testlabel"),
    "subject": (*MANIFEST_HEADINGS["subject"], "claimedid"),
    "sensor": MANIFEST_HEADINGS["sensor"],
    "label": (*MANIFEST_HEADINGS["label"], "isbonafide"),
    "material": (*MANIFEST_HEADINGS["material"], "species"),
    "split": MANIFEST_HEADINGS["split"],
    "score": ("scores", "spoofness", "spoofscore"),
    "status": (),
    "isbonafide": (),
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


@_collector_paused()
def read_score_file(
    file: Path, higher: Direction | None = None, threshold: float | None = None
) -> ScoreFile:
    """`threshold` is in the file's own terms. Rows with no split are test rows."""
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
    splits = assign_splits(cells["split"]) | {"": "test"}
    cells["split"] = [splits[word] for word in cells["split"]]
    texts = {name: np.array(values, object) for name, values in cells.items()}
    table = ScoreTable(**texts, score=np.array(scores, np.float64))
    for label in LABELS:
        if not (table.scored(label) & (table.split == "test")).any():
            raise UmgError(f"{file} has no {label} test scores: error rates need both classes.")

    is_bob, is_ours = "isbonafide" in row, {*COLUMNS, "status"} <= set(row)
    bounded = bool(np.nanmin(table.score) >= 0 and np.nanmax(table.score) <= 1)
    direction = higher or ("live" if is_bob else _usual_direction(file, table, bounded, is_ours))
    why = "as stated" if higher else "as in bob.pad" if is_bob else "as in umg's own files"
    notes = [f"A higher score means {direction}, {why}."]
    if (sensors := len(set(table.sensor) - {""})) > 1:
        notes.append(f"The scores of {sensors} sensors are pooled.")
    if direction == "live":
        np.negative(table.score, out=table.score)
    if threshold is None and bounded and not is_bob:
        threshold = THRESHOLD
    return ScoreFile(table, *_threshold(table, direction, threshold), tuple(notes))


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


def _usual_direction(file: Path, table: ScoreTable, bounded: bool, is_ours: bool) -> Direction:
    fix = "say what a higher score means, with --higher spoof or --higher live."
    if not bounded:
        low, high = np.nanmin(table.score), np.nanmax(table.score)
        raise UmgError(f"{file} has scores from {low:g} to {high:g}, outside [0, 1]: {fix}")
    if not is_ours and table.part("test").trials().auc() < 0.5:
        raise UmgError(f"In {file} the lives score higher than the spoofs: {fix}")
    return "spoof"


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
    if row.get("isbonafide") != row["label"]:
        return parse_label(row["label"])
    if (is_live := FLAGS.get(row["label"].lower())) is None:
        raise UmgError(f"is_bonafide is {row['label']!r}: write True or False.")
    return "live" if is_live else "spoof"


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
