"""The record of one image."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Label = Literal["live", "spoof"]
SplitName = Literal["", "train", "val", "test"]

LABELS: tuple[Label, Label] = ("live", "spoof")
COLUMNS = ("path", "subject", "sensor", "label", "material", "split")


@dataclass(frozen=True, slots=True)
class Sample:
    """What a data set says of an image. An empty string means that it does not say."""

    path: Path
    label: Label
    sensor: str = ""
    material: str = ""
    subject: str = ""
    finger: str = ""  # identifies the finger across the whole set, not only within its subject
    split: SplitName = ""
    dpi: int = 500

    @property
    def group(self) -> str:
        """What stays on one side of a drawn split: its finger, or failing that its subject."""
        return self.finger or self.subject

    def row(self) -> tuple[str, ...]:
        """The values of `COLUMNS`."""
        return (str(self.path), self.subject, self.sensor, self.label, self.material, self.split)


def has_official_split(samples: Iterable[Sample]) -> bool:
    """Whether any image is marked for testing, which no default may then train on."""
    return any(sample.split == "test" for sample in samples)


def groups_of(samples: Iterable[Sample]) -> set[str]:
    return {sample.group for sample in samples} - {""}


def sensors_of(samples: Iterable[Sample]) -> list[str]:
    return sorted({sample.sensor for sample in samples})


def materials_of(samples: Iterable[Sample]) -> list[str]:
    return sorted({sample.material for sample in samples} - {""})
