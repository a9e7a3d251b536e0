"""Which images may show the same finger, by their names and by their minutiae, in n log n time."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from umg.data.store import Indices
from umg.prints.matching import UNIT, Minutiae

Pair = tuple[int, int]

LEAF = 1024  # minutiae that are all compared with one another
TREES = 3
CANDIDATES = 4  # for each print
VOTE_POWER = 8  # a close likeness counts for far more than several loose ones

FIELD = re.compile(r"[^\W_]+")
WORD = re.compile(r"\d+|[A-Z]?[^\W\d_A-Z]+|[A-Z]")
# The parts of a name that may say which finger it is, within its folder.
SCHEMES: list[Callable[[str], list[str]]] = [
    lambda stem: [],  # the folder itself
    lambda stem: FIELD.findall(stem)[:1],  # 12_3
    lambda stem: FIELD.findall(stem)[:2],  # 002_2_9
    lambda stem: FIELD.findall(stem)[:3],
    lambda stem: FIELD.findall(stem)[:-1],  # u01_f_fo_li_01
    lambda stem: FIELD.findall(stem)[-1:],  # 3_12, with the impression first
    lambda stem: WORD.findall(stem)[:-1],  # 12c
    lambda stem: WORD.findall(stem)[:1] + WORD.findall(stem)[-2:],  # 034.2TrrRmdlItd
]


class Name(NamedTuple):
    source: tuple[str, ...]  # images of one source are taken to be named in one way
    folder: int
    stem: str


def name_neighbours(names: Sequence[Name]) -> Iterable[Pair]:
    """Files that follow one another, with 9 before 10."""
    keys = [(name.folder, [word.zfill(20) for word in WORD.findall(name.stem)]) for name in names]
    return pairwise(sorted(range(len(names)), key=keys.__getitem__))


def named_alike(names: Sequence[Name], groups: Sequence[int]) -> Iterator[Pair]:
    """Chains of files with one finger's name, under the scheme that `groups` bear out best."""
    sources: dict[Hashable, list[int]] = {}
    for number, name in enumerate(names):
        sources.setdefault(name.source, []).append(number)
    for members in sources.values():
        best: dict[int, Hashable] = {}
        best_margin = 0
        for scheme in SCHEMES:
            keys: dict[int, Hashable] = {
                n: (names[n].folder, *scheme(names[n].stem)) for n in members
            }
            confirmed = _count_pairs((key, groups[n]) for n, key in keys.items())
            unconfirmed = _count_pairs(keys.values()) - confirmed
            if confirmed - unconfirmed > best_margin:
                best, best_margin = keys, confirmed - unconfirmed
        yield from equal_pairs(best.items())


def equal_pairs(keys: Iterable[tuple[int, Hashable]]) -> Iterator[Pair]:
    """Each image, with the last one before it that has the same key."""
    last: dict[Hashable, int] = {}
    for number, key in keys:
        if key in last:
            yield last[key], number
        last[key] = number


def look_alikes(prints: Sequence[Minutiae], groups: Sequence[int], seed: int) -> Iterator[Pair]:
    """Each minutia votes for the print, in another group, that has the one most like it."""
    vectors = np.concatenate([item.surroundings for item in prints])
    owners = np.repeat(np.arange(len(prints)), [len(item.points) for item in prints])
    owner_groups = np.array(groups, np.int32)[owners]
    nearest, likeness = owners.copy(), np.zeros(len(owners))
    rng = np.random.default_rng(seed)
    for _ in range(TREES if len(owners) else 0):
        for leaf in _leaves(vectors, np.arange(len(owners)), rng):
            block = vectors[leaf].astype(np.float32)
            products = block @ np.ascontiguousarray(block.T)
            products[owner_groups[leaf, None] == owner_groups[leaf]] = 0
            closest = products.argmax(1)
            found = products[np.arange(len(leaf)), closest] / UNIT**2
            better = found > likeness[leaf]
            nearest[leaf[better]] = owners[leaf[closest[better]]]
            likeness[leaf[better]] = found[better]
    votes = sparse.csr_array((likeness**VOTE_POWER, (owners, nearest)), (len(prints),) * 2)
    votes += votes.T
    for number, (start, stop) in enumerate(pairwise(votes.indptr)):
        leading = np.argsort(-votes.data[start:stop], kind="stable")[:CANDIDATES]
        yield from ((number, int(other)) for other in votes.indices[start + leading])


def _leaves(
    vectors: NDArray[np.int8], members: Indices, rng: np.random.Generator
) -> Iterator[Indices]:
    """A random projection tree: like vectors tend to end in the same leaf."""
    if len(members) <= LEAF:
        yield members
        return
    one, other = vectors[rng.choice(members, 2)].astype(np.float32)
    blocks = np.array_split(members, len(members) // LEAF)
    heights = np.concatenate([vectors[block] @ (one - other) for block in blocks])
    for half in np.array_split(members[np.argsort(heights, kind="stable")], 2):
        yield from _leaves(vectors, half, rng)


def _count_pairs(keys: Iterable[Hashable]) -> int:
    return sum(count * (count - 1) // 2 for count in Counter(keys).values())
