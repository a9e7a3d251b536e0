"""What is wrong with a data set."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from umg.cache.stages import StageCache
from umg.data.links import Links, find_links
from umg.data.problems import Problem
from umg.data.protocol_settings import tested_split
from umg.data.readers.base import Index, Reader
from umg.data.readers.files import count_of, describe_skipped, some_of
from umg.data.readers.published import ANY, compare_counts, published_for
from umg.data.readers.real import RealIndex
from umg.data.readers.resolution import wrong_resolutions
from umg.data.rehearsal import rehearse
from umg.data.samples import LABELS, Sample
from umg.data.shortcuts import find_shortcuts
from umg.data.store import Print
from umg.data.traits import examine


def audit(reader: Reader, index: Index) -> tuple[list[Problem], list[list[str]]]:
    """The problems, blocking ones first, and if none blocks, each sensor's training settings."""
    samples = sorted(index.samples, key=lambda sample: str(sample.path))  # as in training
    by_sensor = defaultdict(list)
    for sample in samples:
        by_sensor[sample.sensor].append(sample)
    tested = {sensor: tested_split(its) for sensor, its in by_sensor.items()}
    # Minutiae are personal data, and a check leaves none behind.
    with TemporaryDirectory() as scratch:
        cache = StageCache(Path(scratch))
        prints = examine(samples, cache)
        usable = [item for item in prints if item.status == "ok"]
        links, sides = find_links(prints, cache), _sides(samples, tested)
        shortcuts = find_shortcuts(prints, links, cache)
        problems = [
            *_unusable(prints),
            *_skipped(index.skipped if isinstance(index, RealIndex) else ()),
            *_unplaced(index.unplaced),
            *(Problem("wrong_dpi", doubt) for doubt in wrong_resolutions(index.samples)),
            *_copies(usable, links, sides),
            *_shared_fingers(usable, links, sides),
            *(Problem("shortcut", one.note()) for one in shortcuts if one.found),
            *_missing_classes(samples, [item.sample for item in usable], tested),
            *_without_split(samples, tested),
            *_shared_subjects(samples),
            *_similar_subjects(samples),
            *_unpublished_counts(index),
        ]
        settings: list[list[str]] = []
        if not any(problem.blocking for problem in problems):
            refusals, settings = rehearse(reader, prints, links, cache)
            problems += refusals
    return sorted(problems, key=lambda problem: not problem.blocking), settings


def _sides(samples: Sequence[Sample], tested: Mapping[str, str]) -> dict[Sample, str]:
    """What the data's own split makes of each image: train, val, test or nothing."""
    marked = {sample.sensor for sample in samples if sample.split == "train"}

    def side(one: Sample) -> str:
        if not one.split:
            return "train" if tested[one.sensor] and one.sensor not in marked else ""
        return "test" if one.split == tested[one.sensor] else one.split

    return {sample: side(sample) for sample in samples}


def _unusable(prints: Sequence[Print]) -> Iterator[Problem]:
    for item in prints:
        if item.status == "unreadable":
            path = item.sample.path
            yield Problem("unreadable", f"{path} cannot be read: {item.reason}.", paths=(path,))
    if paths := tuple(item.sample.path for item in prints if item.status == "no_fingerprint"):
        yield Problem(
            "no_fingerprint",
            f"No fingerprint was found in {count_of(paths, 'image')}: {some_of(paths)}. "
            "Training leaves such images out, and testing counts them as non-responses.",
            paths=paths,
        )


def _skipped(paths: Sequence[Path]) -> Iterator[Problem]:
    if paths:
        yield Problem("skipped_files", " ".join(describe_skipped(paths)), paths=tuple(paths))


def _unplaced(paths: Sequence[Path]) -> Iterator[Problem]:
    if paths:
        yield Problem(
            "unplaced",
            f"{count_of(paths, 'image')} left out, since the folders do not show the class or the "
            f"sensor: {some_of(paths)}.",
            paths=tuple(paths),
        )


def _copies(
    prints: Sequence[Print], links: Links, sides: Mapping[Sample, str]
) -> Iterator[Problem]:
    by_picture = defaultdict(list)
    for item in prints:
        by_picture[links.pictures[item.pixel_hash]].append(item.sample)
    groups = [group for group in by_picture.values() if len(group) > 1]

    def leaks(group: list[Sample]) -> bool:
        return len({sides[one] == "test" for one in group if sides[one]}) > 1

    def disagrees(group: list[Sample]) -> bool:
        return len({sample.label for sample in group}) > 1

    if found := [group for group in groups if leaks(group)]:
        yield _copies_problem(
            "identical_across_splits",
            found,
            "both trained on and tested",
            "Train with protocol.duplicates=drop to keep the test copy only, "
            "or with protocol=holdout to draw a new split.",
        )
    if found := [group for group in groups if disagrees(group)]:
        yield _copies_problem(
            "identical_across_classes", found, "both live and spoof", "Remove the wrong copies."
        )
    if found := [group for group in groups if not (leaks(group) or disagrees(group))]:
        yield _copies_problem(
            "repeated_images",
            found,
            "present more than once",
            "Training runs with them.",
            blocking=False,
        )


def _copies_problem(
    kind: str, groups: Sequence[list[Sample]], fault: str, advice: str, blocking: bool = True
) -> Problem:
    def pair(group: list[Sample]) -> str:
        first = group[0]
        other = max(group[1:], key=lambda one: (one.label != first.label, one.split != first.split))
        return f"{first.path} = {other.path}"

    examples = some_of([pair(group) for group in groups])
    paths = tuple(sample.path for group in groups for sample in group)
    message = f"{count_of(groups, 'picture')} {fault}, identical or edited: {examples}. {advice}"
    return Problem(kind, message, blocking, paths)


def _shared_fingers(
    prints: Sequence[Print], links: Links, sides: Mapping[Sample, str]
) -> Iterator[Problem]:
    for sensor, side in product(sorted({p.sample.sensor for p in prints}), ("test", "val")):
        own = [item for item in prints if item.sample.sensor == sensor and sides[item.sample]]
        held = [item for item in own if sides[item.sample] == side]
        copied = {links.pictures[item.pixel_hash] for item in held}  # a problem of their own
        known = [
            item
            for item in own
            if sides[item.sample] not in (side, "test")
            and links.pictures[item.pixel_hash] not in copied
        ]
        if paths := tuple(item.sample.path for item in links.of_known_fingers(held, known)):
            note = links.count_shared(held, known).note("test" if side == "test" else "validation")
            message = f"{sensor and f'{sensor}: '}{note} They are {some_of(paths)}."
            yield Problem("same_finger", message, paths=paths)


def _missing_classes(
    samples: Sequence[Sample], usable: Sequence[Sample], tested: Mapping[str, str]
) -> Iterator[Problem]:
    parts = {(sample.sensor, sample.split) for sample in samples}
    present = {(sample.sensor, sample.split, sample.label) for sample in usable}
    with_splits = {sensor for sensor, split in parts if split}
    with_spoofs = {sample.sensor for sample in samples if sample.label == "spoof"}
    for (sensor, split), label in product(sorted(parts), LABELS):
        if (sensor, split, label) in present or (sensor in with_splits and not split):
            continue
        where = ", ".join(filter(None, (sensor, split and f"{split} split"))) or "the data set"
        # Beside a sensor with spoofs, lives alone are what cross_sensor adapts to.
        is_target = label == "spoof" and bool(with_spoofs) and sensor not in with_spoofs
        is_validation = split == "val" and tested[sensor] == "test" and (sensor, "train") in parts
        advice = "training needs fingerprints of both classes"
        if is_target or is_validation:
            advice = "it can only be a target_sensor" if is_target else "validation has no rates"
        message = f"There are no readable {label} images in {where}: {advice}."
        yield Problem("missing_class", message, blocking=not (is_target or is_validation))


def _without_split(samples: Sequence[Sample], tested: Mapping[str, str]) -> Iterator[Problem]:
    split_sensors = {sample.sensor for sample in samples if sample.split == "train"}
    unmarked = [one for one in samples if not one.split and one.sensor in split_sensors]
    if paths := tuple(one.path for one in unmarked):
        untested = not all(tested[one.sensor] for one in unmarked)
        fix = " None is marked test: mark the test images, or train with protocol=holdout."
        yield Problem(
            "no_split",
            f"{count_of(paths, 'image')} in no split, while the others have one: "
            f"{some_of(paths)}.{fix if untested else ''}",
            blocking=untested,
            paths=paths,
        )


def _shared_subjects(samples: Sequence[Sample]) -> Iterator[Problem]:
    splits = defaultdict(set)
    for sample in samples:
        if sample.subject and sample.split:
            splits[sample.sensor, sample.subject].add(sample.split)
    shared = defaultdict(list)
    for (sensor, subject), found in sorted(splits.items()):
        if len(found) > 1:
            shared[sensor].append(subject)
    for sensor, subjects in shared.items():
        yield Problem(
            "subject_overlap",
            f"{sensor and f'{sensor}: '}{count_of(subjects, 'subject')} in more than one split: "
            f"{some_of(subjects)}. The given split runs as it is; protocol=holdout draws one "
            "without overlap.",
        )


def _similar_subjects(samples: Sequence[Sample]) -> Iterator[Problem]:
    spellings = defaultdict(list)
    for subject in sorted({sample.subject for sample in samples} - {""}):
        spellings[subject.lstrip("0").casefold()].append(subject)
    if similar := [" and ".join(ids) for ids in spellings.values() if len(ids) > 1]:
        yield Problem(
            "similar_subjects",
            f"Subject ids that differ only in leading zeros or case count as different people: "
            f"{some_of(similar)}. Spell them alike if they are not.",
        )


def _unpublished_counts(index: Index) -> Iterator[Problem]:
    differences = [
        " ".join(name for name in (row.sensor, row.split, row.material or row.label) if name != ANY)
        + f"{' spoof' if row.material == ANY else ''} has {row.images:,}, not {row.published:,}"
        for row in compare_counts(index)
        if row.images != row.published
    ]
    if differences and (published := published_for(index)):
        yield Problem(
            "counts_differ",
            f"The counts are not those of {published.title} ({published.source}), so results "
            f"cannot be compared exactly with published ones: {some_of(differences)}.",
        )
