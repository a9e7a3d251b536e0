"""ATVS-FFp: three sensors, and silicone fingers made with and without the user's help."""

import re
from dataclasses import replace
from typing import ClassVar

from umg.data.names import name_key
from umg.data.readers.layout import Place
from umg.data.readers.real import Identity, RealIndex
from umg.data.readers.tree import ImageFile, TreeReader
from umg.data.readers.words import LABEL_WORDS
from umg.data.samples import Sample
from umg.settings import UserPath

SENSOR_CODES = {"fc": "precise", "fo": "biometrika", "ft": "yubee"}
# The two ways of making a mould are reported apart, as attack species.
SPECIES = {
    "withcooperation": "silicone_cooperative",
    "withoutcooperation": "silicone_non_cooperative",
}

_USER = re.compile(r"u(\d+)(?:_.*)?", re.IGNORECASE)
_SENSOR_AND_FINGER = re.compile(r"_(f[cot])_(?:([lr][a-z])_)?", re.IGNORECASE)


class AtvsReader(TreeReader):
    """Some files are misnamed, so class and user come from the folders wherever they can."""

    name: ClassVar[str] = "atvs"
    default_protocol: ClassVar[str | None] = "swap"
    expected_layout: ClassVar[str] = "DS_WithCooperation/u01/{original,fake}/u01_f_fo_li_01.bmp"

    root: UserPath

    def index(self) -> RealIndex:
        files, skipped = self._files(self.root)
        places = self._places(files, LABEL_WORDS | {"original": "live"})
        samples = [self._sample(file, places.get(file.folders)) for file in files]
        index = self._index(files, samples, skipped, edition=self.name)
        if any(sample.split for sample in index.samples):  # the user has halved it already
            return index
        return replace(index, samples=_halved(index.samples))

    def recognises(self, files: list[ImageFile]) -> bool:
        named = sum(bool(_user(file) and _SENSOR_AND_FINGER.search(file.name)) for file in files)
        return 2 * named > len(files)

    def _is_personal(self, folder: str) -> bool:
        return bool(_USER.fullmatch(folder))

    def _sample(self, file: ImageFile, place: Place | None) -> Sample | None:
        codes = _SENSOR_AND_FINGER.search(file.name.lower())
        code, finger = codes.groups("") if codes else ("", "")
        user = _user(file)
        if not place or not (sensor := place.sensor or SENSOR_CODES.get(code)):
            return None
        if not (user or self.subject_pattern):
            return None
        material = self._species(file) if place.label == "spoof" else ""
        return file.sample(replace(place, sensor=sensor, material=material), Identity(user, finger))

    def _species(self, file: ImageFile) -> str:
        names = reversed((self.root.name, *file.folders))
        found = (SPECIES.get(name_key(name).removeprefix("ds")) for name in names)
        return next(filter(None, found), "silicone")


def _user(file: ImageFile) -> str:
    match = next(filter(None, map(_USER.fullmatch, (*reversed(file.folders), file.name))), None)
    return f"u{int(match[1]):02}" if match else ""


def _halved(samples: list[Sample]) -> list[Sample]:
    """The set has no split of its own: the first half of the users train, on every sensor."""
    users = sorted({sample.subject for sample in samples}, key=lambda user: (len(user), user))
    testing = set(users[len(users) // 2 :])
    return [replace(one, split="test" if one.subject in testing else "train") for one in samples]
