"""What one folder's name says, given the other names in its tree."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from umg.data.names import known_material, known_sensor, name_key
from umg.data.readers.words import LABEL_WORDS, split_in, words_of

_PERSON = "person|subject|user|participant|donor|volunteer|patient"
_PERSONS_ID = re.compile(
    rf"(?:.*_)?(?:{_PERSON}|subj?|usr|p?id)_(?:[a-z]+_)?\d.*|(?:{_PERSON})_[a-z]+|0\d[\d_]*"
)
# Such as `107`, `s12`, `017_21_0`, `ann_1987`, `P1L`, `left_thumb` or `session_2`, but neither
# `m1` nor `ecoflex_00_30`.
_ANY_ID = re.compile(
    r"(?!m_\d+$)(?:[a-z]{1,2}_)?\d+(?:_[a-z]?_?\d+)*|.*(?<!\d)\d{3,}"
    r"|(?:finger|session|day|visit|capture|impression)_\d+"
    r"|\d{3,}_.*|[a-z]_\d+_[lr]|(?:.*_)?(?:thumb|index|(?:left|right)_(?:middle|ring|little))(?:_.*)?"
)


@dataclass(frozen=True, slots=True)
class Meaning:
    word: str = ""  # of a split
    sensor: str = ""  # one of the known sensors
    rest: str = ""  # what else it names: a wrapper, a user's own sensor, a person, a material...
    doubtful: bool = False  # the word yields to a plainer one on the same path
    names_class: bool = False  # as `Training X Live` does


def meanings(names: Collection[str]) -> dict[str, Meaning]:
    """`names` are those of the folders below a tree's wrappers, other than the classes'."""
    plain = _without_classes(names)
    splits = {name: found for name in names if (found := split_in(plain[name])).word}
    words_by_stem = defaultdict(set)
    for word, stem, _ in splits.values():
        words_by_stem[stem].add(word)
    # `AcmeTrain` is a split beside an `AcmeTest`. Alone, `Contest` and `Dev Kit` are none.
    paired = {stem for stem, words in words_by_stem.items() if stem and len(words) > 1}
    clear = {one for one in splits.values() if one.apart or one.stem in ("", *paired)}
    has_company = len({one.word for one in clear}) > 1
    # `test_A` is one of several test sets beside `train`, and sensor A's beside `B_train`.
    trained = {one.stem for one in clear if one.word == "train"}
    stems_are_sensors = "" not in words_by_stem and (bool(paired) or len(trained) > 1)

    def meaning(name: str) -> Meaning:
        word, stem, apart = split_in(plain[name])
        if (sensor := known_sensor(stem)) or not stem:
            return Meaning(word, sensor)
        if word and (stem in paired or plain[name] != name):
            return Meaning(word, rest=stem, names_class=plain[name] != name)
        if apart and has_company:
            return Meaning(word, rest=stem if stems_are_sensors else "", doubtful=True)
        return Meaning(rest=plain[name])

    return {name: meaning(name) for name in names}


def split_and_sensor(name: str) -> tuple[str, str]:
    """Reads `Training`, `GreenBit`, and both at once: `BiometrikaTrain`, `testGreenBit`."""
    word, stem, _ = split_in(name)
    sensor = known_sensor(stem)
    return (word if sensor or not stem else ""), sensor


def is_persons_id(name: str) -> bool:
    """As `person_107` or `007`. `S1` may be a sensor."""
    return bool(_PERSONS_ID.fullmatch("_".join(words_of(name))))


def is_id(name: str) -> bool:
    """A person's, a finger's or a session's: no material is named so."""
    return is_persons_id(name) or bool(_ANY_ID.fullmatch("_".join(words_of(name))))


@lru_cache(maxsize=2**16)
def material_in(name: str) -> str:
    """The known material that the name is, or holds beside an id, as `subject12_latex` does."""
    if not is_id(name):
        return known_material(name)
    words = [word for word in words_of(name) if not re.fullmatch(rf"\d+|{_PERSON}", word)]
    return known_material(name) or known_material("".join(words))


def _without_classes(names: Collection[str]) -> dict[str, str]:
    """`Training X Live` is `Training X`, and so is its twin. `Live Scan` alone stays as it is."""
    rests, classes = {}, defaultdict(set)
    for name in names:
        words = words_of(name)
        if found := {LABEL_WORDS[word] for word in words if word in LABEL_WORDS}:
            rests[name] = " ".join(word for word in words if word not in LABEL_WORDS)
            classes[name_key(rests[name])].add(frozenset(found))
    return {name: name for name in names} | {
        name: rest
        for name, rest in rests.items()
        if len(classes[name_key(rest)]) > 1 or split_in(rest).apart
    }
