"""The words that folders, manifests and score files use for classes and splits."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from umg.data.names import name_key, sensor_name
from umg.data.samples import Label, SplitName
from umg.errors import UmgError

_LIVE = ("live", "lives", "alive", "real", "reals", "genuine", "bonafide", "bonafides")
_SPOOF = ("spoof", "spoofs", "spoofed", "fake", "fakes", "attack", "attacks", "presentationattack")

LABEL_WORDS: dict[str, Label] = {
    **dict.fromkeys(_LIVE, "live"),
    **dict.fromkeys(_SPOOF, "spoof"),
}
# Each word's plain spelling, and the split that it names unless `assign_splits` finds otherwise.
_SPELLINGS: dict[tuple[str, ...], SplitName] = {
    ("train", "training"): "train",
    ("development",): "train",
    ("val", "valid", "validation"): "val",
    ("dev",): "val",
    ("test", "testing"): "test",
    ("eval", "evaluation"): "test",
    ("holdout", "heldout"): "test",
}
SPLIT_WORDS = {word: split for words, split in _SPELLINGS.items() for word in words}
FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

# With their case, since Na and Nan are people's names.
_NO_VALUE = {"-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "none", "NONE"}
_PLAIN = {word: words[0] for words in _SPELLINGS for word in words}
_KNOWN = "(?:un)?(?:known|seen)"
_FILLER = re.compile(f"{_KNOWN}|set|data|dataset|images|split|materials?")
_WORD = f"(?P<word>{'|'.join(sorted(_PLAIN, key=len, reverse=True))})(?:{_FILLER.pattern})*"
_SPLIT_FIRST = re.compile(f"{_WORD}(?P<stem>.*)")
_SPLIT_LAST = re.compile(f"(?P<stem>.*?){_WORD}")
_KNOWN_MATERIALS = re.compile(f"{_KNOWN}(?:materials?)?")
_BEFORE_SPLIT = re.compile(rf"^livdet\d*|{_KNOWN_MATERIALS.pattern}$")  # LivDet2015_Training
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)")


class NamedSplit(NamedTuple):
    word: str  # for `assign_splits`; "" if the name holds none
    stem: str = ""  # the rest of the name, as `name_key` gives it
    apart: bool = False  # a word of its own, unlike the end of `Contest`


def filled(cell: str) -> str:
    """The cell, or "" if it is a way of writing that there is no value."""
    return "" if cell in _NO_VALUE else cell


def words_of(name: str) -> list[str]:
    return [word.casefold() for word in _BETWEEN_WORDS.split(name) if word]


@lru_cache
def parse_label(cell: str) -> Label:
    if label := LABEL_WORDS.get(name_key(cell)):
        return label
    if re.sub(r"[.,]0+$", "", name_key(cell)) in FLAGS:
        raise UmgError(f"the label {cell!r} could mean either class: write live or spoof.")
    raise UmgError(f"the label {cell!r} is not a class: write live or spoof, or delete the row.")


@lru_cache
def parse_split(cell: str) -> str:
    """The cell's word for `assign_splits`, or "" if it is empty."""
    if filled(cell) and not split_word(cell):
        raise UmgError(f"the split {cell!r} is not known: write train, val or test, or nothing.")
    return split_word(cell)


@lru_cache(maxsize=2**16)
def split_word(name: str) -> str:
    """The word of a name that says nothing but a split, as `Training` or `test_unknown` does."""
    word, stem, _ = split_in(name)
    return "" if stem else word


@lru_cache(maxsize=2**16)
def split_in(name: str) -> NamedSplit:
    words = words_of(name)
    found = [
        (at, match["word"]) for at, word in enumerate(words) if (match := re.fullmatch(_WORD, word))
    ]
    if len(found) == 1:
        ((at, word),) = found
        before = _BEFORE_SPLIT.sub("", "".join(words[:at]))
        stem = "".join((before, *dropwhile(_FILLER.fullmatch, words[at + 1 :])))
        return NamedSplit(_PLAIN[word], stem, apart=True)
    key = name_key(name)
    if found or not (match := _SPLIT_LAST.fullmatch(key) or _SPLIT_FIRST.fullmatch(key)):
        return NamedSplit("", key)
    return NamedSplit(_PLAIN[match["word"]], _BEFORE_SPLIT.sub("", match["stem"]))


def assign_splits(words: Iterable[str]) -> dict[str, SplitName]:
    """What the words of one data set mean beside each other. Two never share a split."""
    found = set(words) - {""}
    splits = {word: SPLIT_WORDS[word] for word in sorted(found)}
    if {"train", "development"} <= found:
        splits["development"] = "val"
    if "eval" in found and found & {"test", "holdout"}:
        splits["eval"] = "val"
    taken: dict[SplitName, str] = {}
    for word, split in splits.items():
        if taken.setdefault(split, word) != word:
            raise UmgError(
                f"Both {taken[split]} and {word} would be the {split} split, among "
                f"{', '.join(splits)}: name the splits train, val and test."
            )
    return splits | {"": ""}


def says_known_or_unknown(folder: str) -> bool:
    """As those in `test/known` and `test/unknown_materials` do."""
    return bool(_KNOWN_MATERIALS.fullmatch(name_key(folder)))


def splits_of_rows(file: Path, sensors: Sequence[str], words: Sequence[str]) -> list[SplitName]:
    """Each row's split. Words are read beside the others of the same sensor."""
    keys = {sensor: name_key(sensor_name(sensor)) for sensor in set(sensors)}
    used = defaultdict(set)
    for sensor, word in set(zip(sensors, words, strict=True)):
        used[keys[sensor]].add(word)
    try:
        splits = {key: assign_splits(found) for key, found in used.items()}
    except UmgError as error:
        raise UmgError(f"{file}: {error}") from None
    return [splits[keys[sensor]][word] for sensor, word in zip(sensors, words, strict=True)]


def names_spoofs_or_tests(folder: str) -> bool:
    word, _, apart = split_in(folder)
    is_test = SPLIT_WORDS.get(word) == "test" and (apart or bool(split_word(folder)))
    return is_test or LABEL_WORDS.get(name_key(folder)) == "spoof"
