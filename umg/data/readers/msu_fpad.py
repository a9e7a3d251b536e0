"""MSU-FPAD v1 and PBSKD, whose CrossMatch images together are MSU-FPAD v2."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from pydantic import Field, field_validator

from umg.data.names import known_material, material_name, name_key
from umg.data.readers.files import Folders
from umg.data.readers.layout import Place, split_and_sensor
from umg.data.readers.real import RealIndex
from umg.data.readers.tree import ImageFile, TreeReader
from umg.data.readers.words import LABEL_WORDS
from umg.data.samples import Sample, SplitName
from umg.errors import UmgError
from umg.settings import UserPath

V2_SENSOR = "crossmatch"
FOLDER_MATERIALS = {
    "ecoflex": "silicone",
    "2d_print_matte_paper": "2d_printed_paper",
    "2d_print_transparency": "transparency",
}


class MsuFpadReader(TreeReader):
    """The archives' layout is not confirmed, so any order of sensor, class and material reads."""

    name: ClassVar[str] = "msu_fpad"
    default_protocol: ClassVar[str | None] = "leave_one_out"
    expected_layout: ClassVar[str] = "[<sensor>/]{Live,Spoof/<material>}/"

    root: tuple[UserPath, ...]  # one folder, or several
    materials: dict[str, str] = Field(default=FOLDER_MATERIALS)  # a folder's name, and its material

    @field_validator("root", mode="before")
    @classmethod
    def _one_or_several(cls, root: object) -> tuple[object, ...]:
        if isinstance(root, str) or not isinstance(root, Sequence):
            return (root,)
        if not root:
            raise UmgError("data.root=[] names no folder: give those of MSU-FPAD and PBSKD.")
        return tuple(root)

    def index(self) -> RealIndex:
        # Keyed by path, since one root may lie within another.
        found: dict[Path, tuple[ImageFile, Sample | None]] = {}
        skipped: set[Path] = set()
        for root in sorted(self.root):
            files, others = self._files(root)
            skipped.update(others)
            places = self._places_in(root, files)
            for file in files:
                place = places.get(file.folders)
                found.setdefault(file.path, (file, file.sample(place) if place else None))
        all_files, samples = zip(*found.values(), strict=True)
        return self._index(all_files, samples, sorted(skipped), edition=self.name)

    def default_sensor(self) -> str | None:
        return V2_SENSOR

    def recognises(self, files: list[ImageFile]) -> bool:
        names = {name for file in files for name in file.folders}
        names |= {root.name for root in self.root}
        return any(word in name_key(name) for name in names for word in ("msufpad", "pbskd"))

    def _is_personal(self, folder: str) -> bool:
        return folder.isdigit()

    def _places_in(self, root: Path, files: list[ImageFile]) -> dict[Folders, Place]:
        places = self._places(files)
        mapped = {_key(folder): material_name(name) for folder, name in self.materials.items()}
        for folders in {file.folders for file in files}:
            materials = (mapped.get(_key(name)) or known_material(name) for name in folders)
            if material := next(filter(None, materials), ""):
                if place := places.get(folders):
                    if place.label == "spoof":
                        places[folders] = replace(place, material=material)
                elif not any(name_key(name) in LABEL_WORDS for name in folders):
                    places[folders] = _spoof_place(folders, material)
        if any(place.sensor for place in places.values()):
            return {folders: place for folders, place in places.items() if place.sensor}
        sensor = split_and_sensor(root.name)[1] or V2_SENSOR
        return {folders: replace(place, sensor=sensor) for folders, place in places.items()}


def _key(folder: str) -> str:
    return name_key(material_name(folder)).replace("(", "").replace(")", "")


def _spoof_place(folders: Folders, material: str) -> Place:
    """A material's folder holds spoofs even where no folder above it says so."""
    named = [split_and_sensor(name) for name in reversed(folders)]
    split: SplitName = next((split for split, _ in named if split), "")
    sensor = next((sensor for _, sensor in named if sensor), "")
    return Place("spoof", split, sensor, material, ())
