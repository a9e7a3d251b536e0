"""MSU-FPAD v1 and PBSKD, whose CrossMatch images together are MSU-FPAD v2."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from pydantic import Field, field_validator

from umg.data.names import known_material, material_name, name_key
from umg.data.readers.files import Folders
from umg.data.readers.folder_names import split_and_sensor
from umg.data.readers.layout import Place
from umg.data.readers.real import RealIndex
from umg.data.readers.tree import ImageFile, TreeReader
from umg.data.readers.words import LABEL_WORDS
from umg.data.samples import Sample
from umg.errors import UmgError
from umg.settings import UserPath

V2_SENSOR = "crossmatch"
POOLED = (
    "The paper's protocol, leave_one_out, sets the train and test folders aside: "
    "protocol=official keeps them."
)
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
        remarks = [POOLED] if any(sample and sample.split for sample in samples) else []
        return self._index(all_files, samples, sorted(skipped), self.name, remarks)

    def default_sensor(self) -> str | None:
        return V2_SENSOR

    def recognises(self, files: list[ImageFile]) -> bool:
        names = {name for file in files for name in file.folders}
        names |= {root.name for root in self.root}
        return any(word in name_key(name) for name in names for word in ("msufpad", "pbskd"))

    def _places_in(self, root: Path, files: list[ImageFile]) -> dict[Folders, Place]:
        mapped = {_key(folder): material_name(name) for folder, name in self.materials.items()}
        materials = {
            folders: next(
                filter(None, (mapped.get(_key(one)) or known_material(one) for one in folders)), ""
            )
            for folders in {file.folders for file in files}
        }
        # A material's folder holds spoofs even where no folder above it says so.
        classed = {
            folders: (*folders, "spoof")
            if material and not any(name_key(name) in LABEL_WORDS for name in folders)
            else folders
            for folders, material in materials.items()
        }
        found = self._places([replace(file, folders=classed[file.folders]) for file in files])
        places = {
            folders: replace(place, material=materials[folders] or place.material)
            if place.label == "spoof"
            else place
            for folders in materials
            if (place := found.get(classed[folders]))
        }
        if any(place.sensor for place in places.values()):
            return {folders: place for folders, place in places.items() if place.sensor}
        sensor = split_and_sensor(root.name)[1] or V2_SENSOR
        return {folders: replace(place, sensor=sensor) for folders, place in places.items()}


def _key(folder: str) -> str:
    return name_key(material_name(folder)).replace("(", "").replace(")", "")
