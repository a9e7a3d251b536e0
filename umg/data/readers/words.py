"""The words that folders, manifests and score files use for classes and splits."""

import re
from functools import lru_cache

from umg.data.names import name_key
from umg.data.samples import Label, SplitName
from umg.errors import UmgError

_LIVE = ("live", "lives", "alive", "real", "reals", "genuine", "bonafide", "bonafides")
_SPOOF = ("spoof", "spoofs", "spoofed", "fake", "fakes", "attack", "attacks", "presentationattack")

LABEL_WORDS: dict[str, Label] = {
    **dict.fromkeys(_LIVE, "live"),
    **dict.fromkeys(_SPOOF, "spoof"),
}
SPLIT_WORDS: dict[str, SplitName] = {
    **dict.fromkeys(("train", "training", "development"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

# With their case, since Na and Nan are people's names.
_NO_VALUE = {"-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "none", "NONE"}
_SPLIT = f"(?P<split>{'|'.join(sorted(SPLIT_WORDS, key=len, reverse=True))})(?:set|data|images)?"
_SPLIT_FIRST = re.compile(f"{_SPLIT}(?P<stem>.*)")
_SPLIT_LAST = re.compile(f"(?P<stem>.*?){_SPLIT}")
_EDITION = re.compile(r"^livdet\d*")  # as in LivDet2015_Training


def filled(cell: str) -> str:
    """The cell, or "" if it is a way of writing that there is no value."""
    return "" if cell in _NO_VALUE else cell


@lru_cache
def parse_label(cell: str) -> Label:
    if label := LABEL_WORDS.get(name_key(cell)):
        return label
    if re.sub(r"[.,]0+$", "", name_key(cell)) in FLAGS:
        raise UmgError(f"the label {cell!r} could mean either class: write live or spoof.")
    raise UmgError(f"the label {cell!r} is not a class: write live or spoof, or delete the row.")


@lru_cache
def parse_split(cell: str) -> SplitName:
    if filled(cell) and name_key(cell) not in SPLIT_WORDS:
        raise UmgError(f"the split {cell!r} is not known: write train, val or test, or nothing.")
    return SPLIT_WORDS.get(name_key(cell), "")


@lru_cache(maxsize=4096)
def split_and_stem(folder: str) -> tuple[SplitName, str]:
    key = _EDITION.sub("", name_key(folder))
    match = _SPLIT_FIRST.fullmatch(key) or _SPLIT_LAST.fullmatch(key)
    return (SPLIT_WORDS[match["split"]], match["stem"]) if match else ("", key)


def names_spoofs_or_tests(folder: str) -> bool:
    return LABEL_WORDS.get(name_key(folder)) == "spoof" or split_and_stem(folder) == ("test", "")
