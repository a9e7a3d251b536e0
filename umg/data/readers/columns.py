"""Which column holds the true class, and which the split, whatever a file calls them."""

import re
from collections.abc import Sequence

from umg.data.names import name_key
from umg.data.readers.words import LABEL_WORDS, filled, split_word
from umg.data.samples import Label
from umg.errors import UmgError

TRUTHS = ("groundtruth", "truth", "gt", "truelabel", "trueclass", "gtlabel", "ytrue", "actual")
_PREDICTION = re.compile("pred|decision|output|result|verdict|classified|yhat")
_CLASS_AS_FLAG = re.compile(
    f"y|target|gold|expected|.*tru(e|th).*|(is)?({'|'.join(LABEL_WORDS)})(flag)?"
)
_MAX_VALUES = 50  # a column with more holds neither classes nor splits

Rows = Sequence[Sequence[str]]


def require_one_class(header: Sequence[str], rows: Rows, named: int, free: Sequence[int]) -> None:
    """`label` may be a prediction, if one of the `free` columns holds other classes."""
    if name_key(header[named]) not in ("label", "class", "liveness"):
        return
    for at in free:
        heading, cells = name_key(header[at]), _cells(rows, at)
        is_worded = len(set(map(_class, cells)) - {None}) == 2 and not _PREDICTION.search(heading)
        is_flag = len(cells) == 2 and _CLASS_AS_FLAG.fullmatch(heading)
        if not (is_worded or is_flag):
            continue
        pairs = {(_class(row[named]), row[at]) for row in rows if _class(row[named]) and row[at]}
        if is_worded:
            differ = any(_class(cell) not in (None, label) for label, cell in pairs)
        else:
            differ = len(pairs) > 2
        if differ:
            raise UmgError(
                f"{header[named]!r} and {header[at]!r} both hold classes, and differ: "
                "call the true one ground_truth, and write live or spoof in it."
            )


def split_column(header: Sequence[str], rows: Rows, candidates: Sequence[int]) -> int | None:
    """The one that holds the words of splits, if any does."""

    def holds_splits(at: int) -> bool:
        cells = _cells(rows, at)
        return bool(cells) and 2 * sum(bool(split_word(cell)) for cell in cells) >= len(cells)

    found = list(filter(holds_splits, candidates))
    found = [at for at in found if name_key(header[at]) == "split"] or found
    for other in found[1:]:
        if any(split_word(row[found[0]]) != split_word(row[other]) for row in rows):
            raise UmgError(
                f"{header[found[0]]!r} and {header[other]!r} both hold splits, and differ: "
                "call the one to use split, and the other something else."
            )
    return next(iter(found), None)


def _class(cell: str) -> Label | None:
    return LABEL_WORDS.get(name_key(cell))


def _cells(rows: Rows, at: int) -> set[str]:
    found: set[str] = set()
    for row in rows:
        found.add(row[at])
        if len(found) > _MAX_VALUES:
            return set()
    return set(filter(filled, found))
