"""Which images are copies of one picture, and which certainly show one finger.

Unlike `find_fingers`, this errs towards keeping images apart, since what it finds is reported. It
does not depend on the split, so all folds share it.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet
from threadpoolctl import threadpool_limits

from umg.cache.sources import code_digest
from umg.cache.stages import StageCache, digest
from umg.data.findings import SameFinger
from umg.data.finger_candidates import Pair, look_alikes, name_neighbours
from umg.data.fingers import ROUNDS, group_matches, names_of
from umg.data.store import Print
from umg.data.traits import minutiae_of, read_again
from umg.files import read_json, write_json
from umg.prints.copies import correlation, rigid_pairs
from umg.prints.matching import Minutiae, match_score

SAME_FINGER_SCORE = 8.0
FEW_IMAGES, SCORE_PER_DECADE = 500, 2.0  # the best chance match rises with the number of images
COPY_CORRELATION = 0.99
# A fine spoof, simulated over a real print, differs little from it.
RELABELLED_COPY_CORRELATION = 0.999
MAX_MISSES = 3  # comparisons of pixels that find no copy, for each image


@dataclass(frozen=True)
class Links:
    """All by the hashes of usable images' pixels."""

    pictures: dict[str, str]  # equal for copies
    fingers: dict[str, int]  # equal where the finger is certainly the same
    groups: dict[str, int]  # equal where it may be

    def of_known_fingers(self, held: Sequence[Print], known: Sequence[Print]) -> list[Print]:
        fingers = {self.fingers[item.pixel_hash] for item in known if item.status == "ok"}
        return [p for p in held if p.status == "ok" and self.fingers[p.pixel_hash] in fingers]

    def count_shared(self, held: Sequence[Print], known: Sequence[Print]) -> SameFinger:
        shared = [self.groups[item.pixel_hash] for item in self.of_known_fingers(held, known)]
        return SameFinger(len(set(shared)), len(shared), len(held))


def find_links(prints: Sequence[Print], cache: StageCache) -> Links:
    distinct = list({item.pixel_hash: item for item in prints if item.status == "ok"}.values())
    facts = [(p.pixel_hash, p.sample.dpi, p.sample.subject, p.sample.finger) for p in distinct]

    def build(folder: Path) -> None:
        minutiae = minutiae_of(distinct, cache)
        with threadpool_limits(1, "blas"):
            links = _search(distinct, minutiae) if distinct else Links({}, {}, {})
        write_json(folder / "links.json", asdict(links))

    key = digest(code_digest(__name__), facts, names_of(distinct))
    return Links(**read_json(cache.get("links", key, build) / "links.json"))


def _search(prints: Sequence[Print], minutiae: Sequence[Minutiae]) -> Links:
    """Each round looks for matches between the fingers that the last one left."""
    numbers = range(len(prints))
    needed = SAME_FINGER_SCORE + SCORE_PER_DECADE * max(0, math.log10(len(prints) / FEW_IMAGES))
    fingers, scores = DisjointSet(numbers), dict[Pair, float]()
    for seed in range(ROUNDS):
        candidates = list(look_alikes(minutiae, [fingers[n] for n in numbers], seed))
        for pair in (*candidates, *name_neighbours(names_of(prints))):
            one, other = sorted(pair)
            if one != other and (one, other) not in scores:
                scores[one, other] = match_score(minutiae[one], minutiae[other])
                if scores[one, other] >= needed:
                    fingers.merge(one, other)
    pictures = _copies(prints, minutiae, scores)
    for number in numbers:
        fingers.merge(number, pictures[number])
    groups = group_matches(prints, [(n, fingers[n]) for n in numbers], scores)
    hashes = [item.pixel_hash for item in prints]
    return Links(
        {hashes[n]: hashes[pictures[n]] for n in numbers},
        {hashes[n]: fingers[n] for n in numbers},
        dict(zip(hashes, groups, strict=True)),
    )


def _copies(
    prints: Sequence[Print], minutiae: Sequence[Minutiae], scores: dict[Pair, float]
) -> DisjointSet:
    pictures, misses = DisjointSet(range(len(prints))), Counter[int]()
    for one, other in sorted(scores, key=scores.__getitem__, reverse=True):
        if pictures.connected(one, other) or min(misses[one], misses[other]) >= MAX_MISSES:
            continue
        if (pairs := rigid_pairs(minutiae[one], minutiae[other])) is not None:
            kinds = {(prints[n].sample.label, prints[n].sample.material) for n in (one, other)}
            needed = COPY_CORRELATION if len(kinds) == 1 else RELABELLED_COPY_CORRELATION
            if correlation(read_again(prints[one]), read_again(prints[other]), pairs) >= needed:
                pictures.merge(one, other)
            else:
                misses.update((one, other))
    return pictures
