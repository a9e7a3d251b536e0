"""What folder names say of the images in them. Every reader of a tree classifies paths here."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from umg.data.names import known_material, known_sensor, material_name, name_key
from umg.data.readers.files import Folders
from umg.data.readers.words import split_and_stem
from umg.data.samples import Label, SplitName


@dataclass(frozen=True)
class Place:
    label: Label
    split: SplitName
    sensor: str  # one of the known sensors, or ""
    material: str
    others: Folders  # the folders above the class that are none of these: wrappers, users...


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
        self._is_personal = is_personal
        self._wrappers = shared_start(tree)
        depths = {folders: self._class_depth(folders) for folders in tree}
        self._depths = {folders: depth for folders, depth in depths.items() if depth is not None}
        # A name that also groups lives, such as a subject's or a session's, is no material.
        self._below_lives = {
            name_key(name)
            for folders, depth in self._depths.items()
            if labels[name_key(folders[depth])] == "live"
            for name in folders[depth + 1 :]
        }
        # `AcmeTrain` is a split only beside an `AcmeTest`; alone, `Contest` would be one too.
        above = {name for folders, depth in self._depths.items() for name in folders[:depth]}
        stems = Counter(stem for split, stem in set(map(split_and_stem, above)) if split)
        self._stems_of_splits = {stem for stem, splits in stems.items() if splits > 1}

    def places(self) -> dict[Folders, Place]:
        """The place of each folder whose class is beyond doubt."""
        return {folders: self._place(folders, depth) for folders, depth in self._depths.items()}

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

    def _place(self, folders: Folders, class_depth: int) -> Place:
        label = self._labels[name_key(folders[class_depth])]
        outer_split, outer_sensor, above = self._read(folders[:class_depth])
        inner_split, inner_sensor, below = self._read(folders[class_depth + 1 :])
        materials = [*filter(self._is_material, below), *filter(known_material, above)]
        material = material_name(materials[0]) if materials and label == "spoof" else ""
        others = tuple(name for name in above if not known_material(name))
        split = outer_split or inner_split
        if not self._read(folders[self._wrappers : class_depth])[0]:  # a wrapper's split yields
            split = inner_split or outer_split
        return Place(label, split, outer_sensor or inner_sensor, material, others)

    def _read(self, names: Folders) -> tuple[SplitName, str, list[str]]:
        """The deepest split and sensor among the names, and the names that say neither."""
        split: SplitName = ""
        sensor, others = "", []
        for name in names:
            named_split, named_sensor = split_and_sensor(name)
            if named_split or named_sensor:
                split, sensor = named_split or split, named_sensor or sensor
            elif (parts := split_and_stem(name))[0] and parts[1] in self._stems_of_splits:
                split = parts[0]
                others.append(parts[1])
            elif name_key(name) not in self._labels:
                others.append(name)
        return split, sensor, others

    def _is_material(self, name: str) -> bool:
        is_other = name_key(name) in self._below_lives or self._is_personal(name)
        return bool(known_material(name)) or not is_other


def shared_start(paths: Collection[Sequence[str]]) -> int:
    """How many leading names all the paths have in common."""
    levels = zip(*paths, strict=False)
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, levels))


def split_and_sensor(name: str) -> tuple[SplitName, str]:
    """Reads `Training`, `GreenBit`, and both at once: `BiometrikaTrain`, `testGreenBit`."""
    split, stem = split_and_stem(name)
    sensor = known_sensor(stem)
    return (split if sensor or not stem else ""), sensor
