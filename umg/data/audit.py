"""What is wrong with a data set."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from umg.data.protocol_settings import tested_split
from umg.data.readers.base import Index
from umg.data.readers.files import count_of, describe_skipped, some_of
from umg.data.readers.published import ANY, compare_counts, published_for
from umg.data.readers.real import RealIndex
from umg.data.readers.resolution import wrong_resolutions
from umg.data.samples import LABELS, Sample
from umg.parallel import map_on_all_cores
from umg.prints.reading import UnreadableImageError, pixel_digest, read_image


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str
    blocking: bool = False  # training would refuse the set, or its results would be wrong
    paths: tuple[Path, ...] = ()  # every file concerned; the message names only a few


def audit(index: Index) -> list[Problem]:
    """Decode every image. Blocking problems come first."""
    problems = []
    by_pixels = defaultdict(list)
    decoded = map_on_all_cores(_decode, [sample.path for sample in index.samples], "Reading images")
    for sample, result in zip(index.samples, decoded, strict=True):
        if isinstance(result, Problem):
            problems.append(result)
        else:
            by_pixels[result].append(sample)
    readable = [sample for group in by_pixels.values() for sample in group]
    by_sensor = defaultdict(list)
    for sample in index.samples:
        by_sensor[sample.sensor].append(sample)
    tested = {sensor: tested_split(samples) for sensor, samples in by_sensor.items()}
    problems += [
        *_skipped(index.skipped if isinstance(index, RealIndex) else ()),
        *_unplaced(index.unplaced),
        *(Problem("wrong_dpi", doubt) for doubt in wrong_resolutions(index.samples)),
        *_identical([group for group in by_pixels.values() if len(group) > 1], tested),
        *_missing_classes(index.samples, readable),
        *_without_split(index.samples, tested),
        *_shared_subjects(index.samples),
        *_similar_subjects(index.samples),
        *_unpublished_counts(index),
    ]
    return sorted(problems, key=lambda problem: not problem.blocking)


def _decode(path: Path) -> str | Problem:
    """A hash of the pixels, so that a copy in another format is still found."""
    try:
        return pixel_digest(read_image(path))
    except UnreadableImageError as error:
        return Problem("unreadable", f"{path} cannot be read: {error}.", paths=(path,))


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


def _identical(groups: Sequence[list[Sample]], tested: Mapping[str, str]) -> Iterator[Problem]:
    def leaks(group: list[Sample]) -> bool:
        return len({one.split == tested[one.sensor] for one in group if one.split}) > 1

    def disagrees(group: list[Sample]) -> bool:
        return len({sample.label for sample in group}) > 1

    if found := [group for group in groups if leaks(group)]:
        yield _identical_problem(
            "identical_across_splits",
            found,
            "both trained on and tested",
            "Train with protocol.duplicates=drop to keep the test copy only, "
            "or with protocol=holdout to draw a new split.",
        )
    if found := [group for group in groups if disagrees(group)]:
        yield _identical_problem(
            "identical_across_classes", found, "both live and spoof", "Remove the wrong copies."
        )
    if found := [group for group in groups if not (leaks(group) or disagrees(group))]:
        yield _identical_problem(
            "repeated_images",
            found,
            "present more than once",
            "Training runs with them.",
            blocking=False,
        )


def _identical_problem(
    kind: str, groups: Sequence[list[Sample]], fault: str, advice: str, blocking: bool = True
) -> Problem:
    def pair(group: list[Sample]) -> str:
        first = group[0]
        other = max(group[1:], key=lambda one: (one.label != first.label, one.split != first.split))
        return f"{first.path} = {other.path}"

    examples = some_of([pair(group) for group in groups])
    paths = tuple(sample.path for group in groups for sample in group)
    message = f"{count_of(groups, 'identical image')} {fault}: {examples}. {advice}"
    return Problem(kind, message, blocking, paths)


def _missing_classes(samples: Sequence[Sample], readable: Sequence[Sample]) -> Iterator[Problem]:
    parts = {(sample.sensor, sample.split) for sample in samples}
    present = {(sample.sensor, sample.split, sample.label) for sample in readable}
    with_splits = {sensor for sensor, split in parts if split}
    with_spoofs = {sample.sensor for sample in samples if sample.label == "spoof"}
    for (sensor, split), label in product(sorted(parts), LABELS):
        if (sensor, split, label) in present or (sensor in with_splits and not split):
            continue
        where = ", ".join(filter(None, (sensor, split and f"{split} split"))) or "the data set"
        # Beside a sensor with spoofs, lives alone are what cross_sensor adapts to.
        is_target = label == "spoof" and bool(with_spoofs) and sensor not in with_spoofs
        advice = "it can only be a target_sensor" if is_target else "training needs both classes"
        message = f"There are no readable {label} images in {where}: {advice}."
        yield Problem("missing_class", message, blocking=not is_target)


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
