"""A data set under a protocol, as a DataModule."""

import logging
from dataclasses import replace
from pathlib import Path

from umg.cache.stages import DEFAULT_CACHE, StageCache, digest
from umg.data.duplicates import without_duplicates
from umg.data.identifying import lacks_fingers, with_found_fingers
from umg.data.loaders import PatchDataModule, PatchSplit, as_part
from umg.data.protocol_settings import Protocol
from umg.data.protocols import Samples, make_splits, require_both_classes
from umg.data.readers.base import Index, Reader, file_contents
from umg.data.readers.files import find_images
from umg.data.readers.published import matches_published
from umg.data.readers.words import names_spoofs_or_tests
from umg.data.samples import Sample, groups_of, sensors_of
from umg.data.store import PatchSet, join, prepare_patches
from umg.errors import UmgError
from umg.prints.patches import Patcher
from umg.training.hardware import Hardware

log = logging.getLogger(__name__)


class FingerprintDataModule(PatchDataModule):
    """Building one checks the protocol against the records; images are first read in `setup`."""

    def __init__(
        self,
        reader: Reader,
        protocol: Protocol | None = None,
        patcher: Patcher | None = None,
        cache_dir: Path = DEFAULT_CACHE,
        index: Index | None = None,
        hardware: Hardware | None = None,
    ) -> None:
        self.reader, self.patcher = reader, patcher or Patcher()
        self.cache = StageCache(cache_dir)
        index = index or reader.index()
        samples = index.samples
        self.protocol, *others = (protocol or Protocol()).resolve(samples, reader)
        if others:
            raise UmgError("A DataModule takes one fold and one sensor: name them.")
        self._new_sensor = _lives_of_new_sensor(self.protocol)
        # One order for all readers, so that a run's split.csv repeats it as a manifest.
        self.samples = sorted(self.protocol.choose(samples), key=lambda sample: str(sample.path))
        self.name = getattr(index, "edition", "") or reader.name
        self.counts_as_published = all(
            matches_published(index, sensor) for sensor in sensors_of(self.samples)
        )
        self.splits = make_splits([*self.samples, *self._new_sensor], self.protocol)
        super().__init__([*self.samples, *self._new_sensor], hardware)

    @property
    def population(self) -> str:
        """A hash that is equal where equal subject ids mean the same people."""
        return digest(self.reader.name, self.reader.model_dump(include={"root", "prints", "seed"}))

    def key(self, with_target_lives: bool = True) -> str:
        """A hash of the images, their split and how they are cut."""
        every = [*self.samples, *self._new_sensor]
        contents = [
            *self.reader.contents(self.samples, self.cache),
            *file_contents(self._new_sensor, self.cache),
        ]
        known = {
            sample: (*sample.row(), sample.finger, sample.dpi, content)
            for sample, content in zip(every, contents, strict=True)
        }
        parts = [
            (s.train, s.val, s.test, s.target_lives if with_target_lives else ())
            for s in self.splits
        ]
        return digest(
            [[[known[sample] for sample in part] for part in split] for split in parts],
            [self.patcher.companion_digest(sample.path) for sample in every],
            # Once its fingers are found, any image may be drawn.
            [*known.values()] if lacks_fingers(every, self.splits) else None,
            self.patcher,
        )

    def prepare(self) -> list[PatchSplit]:
        """Cut the patches, or find them in the cache."""
        patches = join([*map(self._cut_sensor, sensors_of(self.samples)), *self._cut_new_sensor()])
        splits, every = self.splits, [*self.samples, *self._new_sensor]
        if lacks_fingers(every, splits):
            found = with_found_fingers(patches.prints, splits, self.protocol, self.cache)
            patches = replace(
                patches, prints=[replace(p, sample=found[p.sample]) for p in patches.prints]
            )
            splits = make_splits([found[sample] for sample in every], self.protocol)
        hashes = {item.sample: item.pixel_hash for item in patches.usable().prints}
        prepared = []
        for drawn in splits:
            split = without_duplicates(drawn, hashes, self.protocol)
            self._require_usable(split.train, "training", hashes)
            if split.test:
                self._require_usable(split.test, "test", hashes)
            if drawn.target_lives and not any(s in hashes for s in split.target_lives):
                raise UmgError("None of the target sensor's lives holds a readable fingerprint.")
            trained = groups_of(split.train)
            if shared := sum(sample.group in trained for sample in split.val):
                split.notes.append(
                    f"{shared} of the data's {len(split.val)} validation images are of training "
                    "fingers. Validation's rates are optimistic, and those images set no threshold."
                )
            prepared.append(
                PatchSplit(
                    train=as_part(patches, split.train, "train"),
                    val=as_part(patches, split.val, "val"),
                    test=as_part(patches, split.test, "test"),
                    target_lives=as_part(patches, split.target_lives, "train"),
                    notes=split.notes,
                )
            )
        return prepared

    def setup(self, stage: str | None = None) -> None:
        self.patches = self.prepare()[0]

    def _cut_sensor(self, sensor: str) -> PatchSet:
        # One store a sensor, whatever the split, so that every fold and protocol shares it.
        samples = [sample for sample in self.samples if sample.sensor == sensor]
        self.reader.materialise(sensor)
        return prepare_patches(
            samples, self.reader.contents(samples, self.cache), self.patcher, self.cache
        )

    def _cut_new_sensor(self) -> list[PatchSet]:
        if not (samples := self._new_sensor):
            return []
        return [
            prepare_patches(samples, file_contents(samples, self.cache), self.patcher, self.cache)
        ]

    def _require_usable(self, samples: Samples, part: str, hashes: dict[Sample, str]) -> None:
        hint = (
            "they are unreadable, hold no fingerprint at this data.dpi, or are copies of test "
            "images (protocol=holdout draws a new split); umg check DIR lists them"
        )
        require_both_classes([s for s in samples if s in hashes], part, self.protocol, hint)


def lives_in(folder: Path, sensor: str, dpi: int) -> list[Sample]:
    """Every image below `folder`, as a live print."""
    if not (paths := find_images(folder)):
        raise UmgError(f"{folder} holds no images: point at a folder of fingerprints.")
    return [Sample(path, "live", sensor, dpi=dpi) for path in paths]


def _lives_of_new_sensor(protocol: Protocol) -> list[Sample]:
    if protocol.target_folder is None:
        return []
    folder = protocol.target_folder
    found = lives_in(folder, str(protocol.target_sensor), protocol.target_dpi)
    lives = [
        s
        for s in found
        if not any(map(names_spoofs_or_tests, s.path.relative_to(folder).parts[:-1]))
    ]
    if not lives:
        raise UmgError(f"{folder} holds only spoof or test folders: point at lives to train on.")
    if len(lives) < len(found):
        log.info(
            "%d images in the target's spoof or test folders are unused.", len(found) - len(lives)
        )
    return lives
