"""What folder names say of the images in them. Every reader of a tree classifies paths here."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile

from umg.data.names import known_material, material_name, name_key
from umg.data.readers.files import Folders
from umg.data.readers.folder_names import (
    Meaning,
    is_id,
    is_persons_id,
    material_in,
    meanings,
    split_and_sensor,
)
from umg.data.readers.words import SPLIT_WORDS, assign_splits, says_known_or_unknown, split_word
from umg.data.samples import Label, SplitName

MAX_MATERIALS = 40  # more folders of unknown names side by side are people's


@dataclass(frozen=True)
class Place:
    label: Label
    split: SplitName
    sensor: str  # one of the known sensors, or ""
    material: str
    others: Folders  # the folders above the class that are none of these: wrappers, own sensors
    named_sensor: str = ""  # the X of `Training X Live`


class Layout:
    """Whole folder names are matched, at any depth: `ScreenSpoof` is not a class."""

    def __init__(
        self,
        tree: Collection[Folders],
        labels: Mapping[str, Label],
        is_personal: Callable[[str], bool],
    ) -> None:
        """`is_personal` tells the folder of one subject or capture from a material's."""
        self._labels = labels
        self._is_personal = cache(lambda name: is_personal(name) or is_persons_id(name))
        self._wrappers = shared_start(tree)
        depths = {folders: self._class_depth(folders) for folders in tree}
        self._depths = {folders: depth for folders, depth in depths.items() if depth is not None}
        self._meanings = self._read_names()
        self._lone_splits = self._folders_with_lone_splits()
        self._materials = self._material_folders()

    def places(self) -> dict[Folders, Place]:
        """The place of each folder whose class is beyond doubt."""
        found = {folders: self._place(folders, depth) for folders, depth in self._depths.items()}
        words = defaultdict(set)
        for place, word in found.values():
            words[place.sensor or place.others].add(word)
        splits = {sensor: assign_splits(used) for sensor, used in words.items()}
        return {
            folders: replace(place, split=splits[place.sensor or place.others][word])
            for folders, (place, word) in found.items()
        }

    def _class_depth(self, folders: Folders) -> int | None:
        labels = {
            depth: label
            for depth, name in enumerate(folders)
            if (label := self._labels.get(name_key(name)))
        }
        # A wrapper that happens to be called `spoof` yields to the folders within it.
        inner = {depth: label for depth, label in labels.items() if depth >= self._wrappers}
        if not inner:
            return max(labels, default=None)
        return min(inner) if len(set(inner.values())) == 1 else None

    def _read_names(self) -> dict[str, Meaning]:
        every = {name for folders in self._depths for name in folders}
        classes = {name for name in every if name_key(name) in self._labels}
        inner = {name for folders in self._depths for name in folders[self._wrappers :]}
        # A wrapper is often named as `my_test_data` is, which marks no test set.
        wrappers = {
            name: Meaning(*named) if any(named := split_and_sensor(name)) else Meaning(rest=name)
            for name in every - inner
        }
        return wrappers | meanings(inner - classes) | dict.fromkeys(classes, Meaning())

    def _folders_with_lone_splits(self) -> set[Folders]:
        """Those that hold `train/` or `test/` but not both: what else they hold is no sensor."""
        splits = defaultdict(set)
        for folders, depth in self._depths.items():
            for at, name in enumerate(folders[:depth]):
                if word := split_word(name):
                    splits[folders[:at]].add(SPLIT_WORDS[word])
        return {folders for folders, found in splits.items() if not {"train", "test"} <= found}

    def _material_folders(self) -> set[Folders]:
        """The folders below the spoofs that may name a material of the user's own."""
        below_lives, siblings = set(), defaultdict(set)
        for folders, depth in self._depths.items():
            is_live = self._labels[name_key(folders[depth])] == "live"
            for at in range(depth + 1, len(folders)):
                if (rest := self._meanings[folders[at]].rest) and is_live:
                    below_lives.add(name_key(rest))
                elif rest and not known_material(rest):
                    siblings[folders[:at]].add(folders[at])

        @cache
        def is_other(name: str) -> bool:
            # A name that also groups lives, such as a subject's or a session's, is no material.
            rest = self._meanings[name].rest
            return name_key(rest) in below_lives or self._is_personal(name) or is_id(name)

        # Among people's folders, one who gave no lives is a person too.
        return {
            (*parent, name)
            for parent, names in siblings.items()
            if 2 * sum(map(is_other, names)) <= len(names) <= MAX_MATERIALS
            for name in names
            if not is_other(name)
        }

    def _place(self, folders: Folders, class_depth: int) -> tuple[Place, str]:
        """The place without its split, and the word for that."""
        label = self._labels[name_key(folders[class_depth])]
        read = [self._meanings[name] for name in folders]
        above, below = read[:class_depth], read[class_depth + 1 :]
        inner = [*above[self._wrappers :][::-1], *below[::-1]]
        # The deepest plain word above the class counts first, and a wrapper's last.
        ranked = [*sorted(inner, key=lambda one: one.doubtful), *above[: self._wrappers][::-1]]
        split = next((one for one in ranked if one.word), Meaning())
        sensor = next((one.sensor for one in (*above[::-1], *below[::-1]) if one.sensor), "")
        others = {
            name_key(rest): rest
            for at, (name, one) in enumerate(zip(folders, above, strict=False))
            if (rest := name if one.doubtful and not split.doubtful else one.rest)
            and not (known_material(rest) or self._is_personal(name) or says_known_or_unknown(name))
            and (split.word or folders[:at] not in self._lone_splits)
        }
        material = self._material(folders, class_depth) if label == "spoof" else ""
        named = next((one.rest for one in above if one.names_class), "")
        return Place(label, "", sensor, material, tuple(others.values()), named), split.word

    def _material(self, folders: Folders, class_depth: int) -> str:
        below = range(class_depth + 1, len(folders))
        rests = [self._meanings[name].rest for name in folders]
        # A known one comes first, since the folder above it may be a person's.
        own = (rests[at] for at in below if folders[: at + 1] in self._materials)
        found = (
            *filter(None, map(material_in, rests[class_depth + 1 :])),
            *sorted(own, key=says_known_or_unknown),
            *filter(known_material, rests[:class_depth]),
        )
        return material_name(found[0]) if found else ""


def shared_start(paths: Collection[Sequence[str]]) -> int:
    """How many leading names all the paths have in common."""
    levels = zip(*paths, strict=False)
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, levels))
