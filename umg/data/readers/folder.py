"""A user's own images, labelled by their folders."""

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
        places = _with_own_sensors(self._places(files))
        return self._index(
            files,
            [file.sample(place) if (place := places.get(file.folders)) else None for file in files],
            skipped,
        )

    def recognises(self, files: list[ImageFile]) -> bool:
        return bool(self._places(files))


def _with_own_sensors(places: dict[Folders, Place]) -> dict[Folders, Place]:
    """Folders above the class name a sensor where they differ; the others are only wrappers."""
    keys = [[name_key(name) for name in place.others] for place in places.values()]
    start = shared_start(keys)
    end = shared_start([names[start:][::-1] for names in keys])

    def sensor(place: Place) -> str:
        own = " ".join(place.others[start : len(place.others) - end])
        return place.sensor or sensor_name(own or place.named_sensor)

    return {folders: replace(place, sensor=sensor(place)) for folders, place in places.items()}
