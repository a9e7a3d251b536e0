"""What a run's detector has learnt from, so that fine-tuning it cannot leak a test set."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from umg.data.samples import materials_of
from umg.data.store import Print
from umg.files import read_json, write_json


@dataclass(frozen=True)
class Seen:
    pixel_hashes: frozenset[str] = frozenset()
    materials: frozenset[str] = frozenset()
    subjects: frozenset[str] = frozenset()
    populations: frozenset[str] = frozenset()  # the data sets that the subjects belong to

    def plus(self, prints: Sequence[Print], population: str) -> "Seen":
        return Seen(
            self.pixel_hashes | {item.pixel_hash for item in prints},
            self.materials | set(materials_of(item.sample for item in prints)),
            self.subjects | {item.sample.subject for item in prints} - {""},
            self.populations | {population},
        )

    def save(self, run: Path) -> None:
        lists = {field.name: sorted(getattr(self, field.name)) for field in fields(self)}
        write_json(run / "seen.json", {"pictures": lists.pop("pixel_hashes"), **lists})

    @classmethod
    def load(cls, run: Path) -> "Seen":
        sets = {name: frozenset(v) for name, v in read_json(run / "seen.json").items()}
        return cls(sets.pop("pictures"), **sets)
