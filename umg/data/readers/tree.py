"""The base of the readers whose labels lie in folder names."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from umg.data.names import sensor_dpi
from umg.data.readers.files import Folders, Listing, describe_skipped, list_folder
from umg.data.readers.layout import Layout, Place
from umg.data.readers.real import Identity, RealIndex, RealReader
from umg.data.readers.words import LABEL_WORDS
from umg.data.samples import Label, Sample
from umg.errors import UmgError

NOBODY = Identity()


@dataclass(frozen=True, slots=True)
class ImageFile:
    path: Path
    folders: Folders
    name: str

    @property
    def below_root(self) -> str:
        return "/".join((*self.folders, self.name))

    def sample(self, place: Place, identity: Identity = NOBODY) -> Sample:
        return Sample(
            self.path,
            place.label,
            place.sensor,
            place.material,
            identity.subject,
            identity.finger_id,
            place.split,
            sensor_dpi(place.sensor),
        )


def image_files(listing: Listing) -> list[ImageFile]:
    found = listing.images
    parents = {folders: listing.root.joinpath(*folders) for folders in {each for each, _ in found}}
    return [ImageFile(parents[folders] / name, folders, name) for folders, name in found]


class TreeReader(RealReader):
    expected_layout: ClassVar[str]

    @abstractmethod
    def recognises(self, files: list[ImageFile]) -> bool:
        """Whether the root's files look like this kind of data set."""

    def _files(self, root: Path) -> tuple[list[ImageFile], list[Path]]:
        """The images, and the files that are skipped."""
        listing = list_folder(root)
        if not listing.images:
            raise listing.no_images()
        return image_files(listing), listing.skipped

    def _places(
        self, files: Sequence[ImageFile], labels: Mapping[str, Label] = LABEL_WORDS
    ) -> dict[Folders, Place]:
        pattern = self.pattern
        personal = {pattern.folder_of_subject(one.below_root) for one in files} if pattern else ()
        tree = {file.folders for file in files}
        return Layout(
            tree, labels, lambda name: name in personal or self._is_personal(name)
        ).places()

    def _is_personal(self, folder: str) -> bool:
        """Whether this kind of data set gives such a name to one subject's or capture's folder."""
        return False

    def _index(
        self,
        files: Sequence[ImageFile],
        samples: Sequence[Sample | None],
        skipped: Sequence[Path],
        edition: str = "",
        remarks: Iterable[str] = (),
    ) -> RealIndex:
        """`samples` holds one entry a file: None where the file could not be placed."""
        pairs = list(zip(files, samples, strict=True))
        placed = [sample for sample in samples if sample]
        if not placed:
            raise self._nothing_placed(files, skipped)
        return RealIndex(
            self._finish(placed, (file.below_root for file, sample in pairs if sample)),
            [file.path for file, sample in pairs if not sample],
            skipped,
            edition,
            tuple(remarks),
        )

    def _nothing_placed(self, files: Sequence[ImageFile], skipped: Sequence[Path]) -> UmgError:
        fault = (
            f"None of {len(files):,} images, such as {files[0].path}, lies where "
            f"data={self.name} expects it: use {self.expected_layout} below the root, "
            "or list the images in a CSV file for data=manifest."
        )
        return UmgError(" ".join([fault, *describe_skipped(skipped)]))
