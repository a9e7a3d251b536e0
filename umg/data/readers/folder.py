"""A user's own images, labelled by their folders."""

from collections.abc import Collection
from dataclasses import replace
from typing import ClassVar

from umg.data.names import name_key, sensor_name
from umg.data.readers.files import Folders
from umg.data.readers.layout import Place, shared_start
from umg.data.readers.real import RealIndex
from umg.data.readers.tree import ImageFile, TreeReader
from umg.settings import UserPath


class FolderReader(TreeReader):
    """Subjects are never guessed: a wrong guess would hide a leak between the splits."""

    name: ClassVar[str] = "folder"
    expected_layout: ClassVar[str] = "[<sensor>/][train|val|test/]{live,spoof[/<material>]}/"

    root: UserPath

    def index(self) -> RealIndex:
        files, skipped = self._files(self.root)
        places = _with_own_sensors(self._places(files), self._subject_folders(files))
        return self._index(
            files,
            [file.sample(place) if (place := places.get(file.folders)) else None for file in files],
            skipped,
        )

    def recognises(self, files: list[ImageFile]) -> bool:
        return bool(self._places(files))


def _with_own_sensors(
    places: dict[Folders, Place], subject_folders: Collection[str | None]
) -> dict[Folders, Place]:
    """Folders above the class name a sensor where they differ; the others are only wrappers."""
    others = {
        folders: [name for name in place.others if name not in subject_folders]
        for folders, place in places.items()
    }
    keys = [[name_key(name) for name in names] for names in others.values()]
    start = shared_start(keys)
    end = shared_start([names[start:][::-1] for names in keys])

    def own_sensor(names: list[str]) -> str:
        return sensor_name(" ".join(names[start : len(names) - end]))

    return {
        folders: replace(place, sensor=place.sensor or own_sensor(others[folders]))
        for folders, place in places.items()
    }
