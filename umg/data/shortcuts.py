"""Whether lives and spoofs can be told apart without the finger.

All of a sensor's images are measured, test images too. The figure is only reported.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from umg.cache.sources import code_digest
from umg.cache.stages import StageCache, digest
from umg.data.findings import Shortcut
from umg.data.links import Links
from umg.data.samples import LABELS, sensors_of
from umg.data.store import Indices, Print
from umg.data.traits import backgrounds_of
from umg.files import read_json, write_json
from umg.prints.orientation import Field
from umg.prints.reading import FORMATS

MAX_IMAGES = 500  # of each class
FOLDS = 5  # and as many fingers of each class are needed
TREES = 30
MIN_MEASURED = 0.25  # the share of each class in which a place must lie away from the finger
MAX_EER, MAX_CHANCE = 0.2, 0.005

Flags = NDArray[np.bool_]


def find_shortcuts(prints: Sequence[Print], links: Links, cache: StageCache) -> list[Shortcut]:
    """A figure for each sensor that has enough fingers of both classes."""
    usable = [item for item in prints if item.status == "ok"]
    measured = (
        _of_sensor([item for item in usable if item.sample.sensor == sensor], links, cache)
        for sensor in sensors_of(item.sample for item in usable)
    )
    return list(filter(None, measured))


def _of_sensor(every: Sequence[Print], links: Links, cache: StageCache) -> Shortcut | None:
    shuffled = sorted(every, key=lambda item: item.pixel_hash)
    lives, spoofs = ([p for p in shuffled if p.sample.label == x][:MAX_IMAGES] for x in LABELS)
    prints, is_spoof = lives + spoofs, np.arange(len(lives) + len(spoofs)) >= len(lives)
    if (groups := _groups(prints, is_spoof, links)) is None:
        return None

    def build(folder: Path) -> None:
        rated = {
            cue: _rate(x, is_spoof, groups) for cue, x in _cues(prints, is_spoof, cache).items()
        }
        eers = {cue: eer for cue, (eer, _) in rated.items()}
        found = [cue for cue, (eer, p) in rated.items() if eer <= MAX_EER and p <= MAX_CHANCE]
        eer = min(eers[cue] for cue in found or eers)
        write_json(folder / "shortcut.json", asdict(Shortcut(sensor, eer, eers, found)))

    sensor = prints[0].sample.sensor
    # The same pixels in another format are a file of another size.
    facts = [(p.pixel_hash, p.sample.dpi, p.sample.path.stat().st_size) for p in prints]
    key = digest(code_digest(__name__), sensor, facts, len(lives), groups.tolist())
    return Shortcut(**read_json(cache.get("shortcuts", key, build) / "shortcut.json"))


def _groups(prints: Sequence[Print], is_spoof: Flags, links: Links) -> Indices | None:
    """Images of one sitting share their background: subjects if there are enough, else fingers."""
    fingers = [f"#{links.groups[item.pixel_hash]}" for item in prints]
    subjects = [p.sample.subject or finger for p, finger in zip(prints, fingers, strict=True)]
    for names in (subjects, fingers):
        groups = np.unique(names, return_inverse=True)[1]
        if min(len(set(groups[is_spoof])), len(set(groups[~is_spoof]))) >= FOLDS:
            return groups
    return None


def _cues(prints: Sequence[Print], is_spoof: Flags, cache: StageCache) -> dict[str, Field]:
    backgrounds = backgrounds_of(prints, cache)

    def columns(*names: str) -> Field:
        tables = (np.stack([getattr(one, name) for one in backgrounds]) for name in names)
        return np.hstack([_filled(table, is_spoof) for table in tables])

    formats = np.array([_file_format(item.sample.path) for item in prints])
    return {
        "background": columns("grey", "noise"),
        "border": columns("edges", "frames"),
        "image_size": columns("size"),
        "file_format": (formats[:, None] == np.unique(formats)).astype(np.float32),
    }


def _filled(table: Field, is_spoof: Flags) -> Field:
    """The places that are often measured, and their mean departure from the usual.

    A gap shows where the finger lay, so it gets a random other image's value.
    """
    shares = [np.isfinite(table[rows]).mean(0) for rows in (is_spoof, ~is_spoof)]
    if not (table := table[:, np.minimum(*shares) >= MIN_MEASURED]).size:
        return table
    departures = np.ma.masked_invalid(table - np.nanmedian(table, 0))
    table = np.column_stack([table, departures.mean(1).filled(np.nan)])
    rng = np.random.default_rng(0)
    for column in table.T:
        gaps = np.isnan(column)
        column[gaps] = rng.choice(column[~gaps], gaps.sum())
    return table


def _file_format(path: Path) -> str:
    """By its content, with its colour mode and a JPEG's quality."""
    with suppress(OSError), Image.open(path, formats=FORMATS) as image:
        return f"{image.format} {image.mode} {getattr(image, 'quantization', '')}"
    return path.suffix.lower()


def _rate(cues: Field, is_spoof: Flags, groups: Indices) -> tuple[float, float]:
    """The EER on groups that were left out, and the chance of a ranking as good without a cue."""
    if not (cues := cues[:, np.ptp(cues, axis=0) > 0]).size:
        return 0.5, 1.0
    # Here, since they take a second to import.
    from scipy.stats import mannwhitneyu
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.metrics import roc_curve

    folds, scores = _folds(groups, is_spoof), np.empty(len(cues))
    for held in (folds == fold for fold in range(FOLDS)):
        forest = ExtraTreesClassifier(TREES, class_weight="balanced", random_state=0)
        scores[held] = forest.fit(cues[~held], is_spoof[~held]).predict_proba(cues[held])[:, 1]
    scores = scores.round(6)  # ties must stay ties
    fdr, tdr, _ = roc_curve(is_spoof, scores)
    # A finger's images are no independent evidence, so each finger counts once in each class.
    spoofs, lives = (
        [scores[rows & (groups == group)].mean() for group in np.unique(groups[rows])]
        for rows in (is_spoof, ~is_spoof)
    )
    chance = mannwhitneyu(spoofs, lives, alternative="greater").pvalue
    return float(np.interp(1, fdr + tdr, fdr)), float(chance)


def _folds(groups: Indices, is_spoof: Flags) -> Indices:
    """Groups are dealt out in order of their share of spoofs, so every fold leaves both classes."""
    shares = np.bincount(groups, is_spoof) / np.bincount(groups)
    return (np.argsort(np.argsort(shares, kind="stable")) % FOLDS)[groups]
