"""Which images show the same finger, where a data set does not say.

One image left out of its group puts that finger on both sides of a split, while merging a few
fingers costs little. So the grouping errs towards merging.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet
from threadpoolctl import threadpool_limits

from umg.cache.sources import code_digest
from umg.cache.stages import StageCache, digest
from umg.data.finger_candidates import (
    Name,
    Pair,
    equal_pairs,
    look_alikes,
    name_neighbours,
    named_alike,
)
from umg.data.store import Print
from umg.data.traits import minutiae_of
from umg.files import read_json, write_json
from umg.parallel import progress
from umg.prints.matching import match_score

ROUNDS = 3
MIN_SCORE = 1.3  # joins two single prints
CERTAIN_SCORE = 7.0  # joins groups of any size
LARGE_SHARE = 0.25  # of all images: only certain matches make a larger group
USUAL_SIZE = 8  # images of one finger
SMALLER_POWER, LARGER_POWER = 0.4, 0.7


def find_fingers(prints: Sequence[Print], cache: StageCache) -> list[int]:
    """For each print, the number of its group (0, 1, ... in order of first appearance).

    Prints with the same `finger` are one group. No other group mixes fingers or subjects.
    """
    if all(item.sample.finger for item in prints):
        return group_matches(prints, [], {})
    names = names_of(prints)
    facts = [(p.pixel_hash, p.sample.dpi, p.sample.subject, p.sample.finger) for p in prints]

    def build(folder: Path) -> None:
        with threadpool_limits(1, "blas"):  # on matrices this small, more threads only spin
            write_json(folder / "groups.json", _search(prints, names, cache))

    return read_json(
        cache.get("fingers", digest(code_digest(__name__), facts, names), build) / "groups.json"
    )


def names_of(prints: Sequence[Print]) -> list[Name]:
    """Folders are numbered, so that a data set can be moved and keep its place in the cache."""
    folders: dict[Path, int] = {}
    return [
        Name(
            (sample.sensor, sample.label, sample.material),
            folders.setdefault(sample.path.parent, len(folders)),
            sample.path.stem,
        )
        for sample in (item.sample for item in prints)
    ]


def _search(prints: Sequence[Print], names: Sequence[Name], cache: StageCache) -> list[int]:
    """Each round looks for matches between the groups that the last one left."""
    minutiae = minutiae_of(prints, cache)
    copies = list(equal_pairs(enumerate(item.pixel_hash for item in prints)))
    scores: dict[Pair, float] = {}
    groups = group_matches(prints, copies, scores)
    for seed in progress("Matching fingers", ROUNDS, "round", range(ROUNDS)):
        for pair in (*name_neighbours(names), *look_alikes(minutiae, groups, seed)):
            one, other = sorted(pair)
            if groups[one] != groups[other] and (one, other) not in scores:
                scores[one, other] = match_score(minutiae[one], minutiae[other])
        # Always from the start, so that a weak match gives way to a better one found later.
        matched = group_matches(prints, copies, scores)
        groups = group_matches(prints, [*copies, *named_alike(names, matched)], scores)
    return groups


def group_matches(
    prints: Sequence[Print], certain: Iterable[Pair], scores: Mapping[Pair, float]
) -> list[int]:
    """Join equal fingers, then the `certain` pairs, then the matches from the best down."""
    groups = DisjointSet(range(len(prints)))
    ids = [(item.sample.subject, item.sample.finger) for item in prints]  # valid at groups' roots

    def join(one: int, other: int, despite_ids: bool = False) -> None:
        both = list(zip(ids[groups[one]], ids[groups[other]], strict=True))
        if despite_ids or not any(a and b and a != b for a, b in both):
            groups.merge(one, other)
            subject, finger = (a or b for a, b in both)
            ids[groups[one]] = subject, finger

    for pair in equal_pairs([(n, finger) for n, (_, finger) in enumerate(ids) if finger]):
        join(*pair, despite_ids=True)
    for pair in certain:
        join(*pair)
    matches = (pair for pair, score in scores.items() if score >= MIN_SCORE)
    for pair in sorted(matches, key=scores.__getitem__, reverse=True):
        smaller, larger = sorted(map(groups.subset_size, pair))
        if scores[pair] >= _needed_score(smaller, larger, len(prints)):
            join(*pair)
    numbers: dict[int, int] = {}
    return [numbers.setdefault(groups[n], len(numbers)) for n in range(len(prints))]


def _needed_score(smaller: int, larger: int, total: int) -> float:
    """A straggler joins on a weak match. Large groups need more, so chance matches do not chain."""
    if smaller + larger > max(LARGE_SHARE * total, 2 * USUAL_SIZE):
        return CERTAIN_SCORE
    caution = smaller**SMALLER_POWER * max(1, larger / USUAL_SIZE) ** LARGER_POWER
    return min(MIN_SCORE * caution, CERTAIN_SCORE)
