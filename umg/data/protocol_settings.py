"""What the user asks of a protocol, and what that means on a given data set."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, PositiveInt, StrictInt

from umg.data.names import match_name, sensor_name
from umg.data.readers.base import Reader
from umg.data.samples import Sample, SplitName, has_official_split, materials_of, sensors_of
from umg.errors import UmgError
from umg.settings import Dpi, Seed, Settings, UserPath

EACH = "each"  # as a fold or sensor: one job for every one in the data


class Protocol(Settings):
    name: Literal["auto", "leave_one_out", "official", "holdout", "cross_sensor", "swap"] = "auto"
    fold: StrictInt | str | None = None
    sensor: str | None = None
    target_sensor: str | None = None
    split_seed: Seed = 0
    split_by: Literal["subject", "image"] = "subject"
    val_share: Annotated[float, Field(gt=0, le=0.5)] = 0.15
    test_share: Annotated[float, Field(gt=0, le=0.5)] = 0.25
    test_lives: PositiveInt = 1000
    target_lives: PositiveInt = 100
    target_folder: UserPath | None = None
    target_dpi: Dpi = 500
    duplicates: Literal["refuse", "drop"] = "refuse"

    def resolve(self, samples: Sequence[Sample], reader: Reader) -> list["Protocol"]:
        """These settings with the data's own names filled in: several, where one is "each"."""
        resolved = []
        for sensor in self._sensors(samples, reader):
            chosen = [s for s in samples if sensor in ("all", s.sensor)]
            name = self._name(chosen, reader)
            resolved += [
                self.model_copy(
                    update={"name": name, "sensor": sensor, "target_sensor": target, "fold": fold}
                )
                for target in self._targets(name, sensor, sensors_of(samples))
                for fold in self._folds(name, materials_of(chosen), reader.name)
            ]
        if not resolved:
            raise UmgError(
                "protocol=cross_sensor needs two sensors, or protocol.target_folder. "
                "A comparison on one sensor takes task=cross_material."
            )
        return resolved

    def choose(self, samples: Sequence[Sample]) -> list[Sample]:
        """The images of the resolved sensors."""
        wanted = (self.sensor, self.target_sensor)
        return [sample for sample in samples if self.sensor == "all" or sample.sensor in wanted]

    def _sensors(self, samples: Sequence[Sample], reader: Reader) -> list[str]:
        sensors = sensors_of(samples)
        typed = self.sensor if self.sensor is not None else reader.default_sensor()
        if typed is None:
            if len(sensors) == 1:
                return sensors
            raise UmgError(
                f"{reader.name} has {len(sensors)} sensors: "
                f"choose with sensor={' or '.join(filter(None, sensors))}, or pool with sensor=all."
            )
        if typed.lower() in ("all", EACH):
            return sensors if typed.lower() == EACH else ["all"]
        return [find_name("sensor", typed, sensors)]

    def _name(self, samples: Sequence[Sample], reader: Reader) -> str:
        if self.name != "auto":
            return self.name
        if self.target_sensor is not None or self.target_folder is not None:
            return "cross_sensor"
        if reader.default_protocol:
            return reader.default_protocol
        if tested_split(samples):
            return "official"
        if len({sample.split for sample in samples}) > 1:
            unmarked = [sample.path for sample in samples if not sample.split]
            raise UmgError(
                f"Some images are marked train, but none test, and {len(unmarked):,} are in no "
                f"split, such as {unmarked[0]}: mark the test images, or draw a new split with "
                "protocol=holdout."
            )
        return "leave_one_out" if len(materials_of(samples)) > 1 else "holdout"

    def _targets(self, name: str, sensor: str, sensors: list[str]) -> Sequence[str | None]:
        typed = self.target_sensor
        if name != "cross_sensor":
            if typed is not None or self.target_folder is not None:
                raise UmgError(f"A target sensor needs protocol=cross_sensor, not protocol={name}.")
            return [None]
        if self.target_folder is not None:
            if match_name(typed or "target", sensors):
                raise UmgError(
                    f"target_sensor={typed} is in the data already: "
                    "give the sensor of protocol.target_folder a name of its own."
                )
            return [sensor_name(typed or "target")]
        others = [other for other in sensors if other != sensor]
        if typed is None:
            choices = "".join(f"target_sensor={other}, " for other in others)
            raise UmgError(
                f"protocol=cross_sensor needs a target: {choices}"
                f"{'or ' * bool(others)}protocol.target_folder=DIR with a new sensor's lives."
            )
        if typed.lower() == EACH:
            return others
        target = find_name("target_sensor", typed, sensors)
        if target == sensor and str(self.sensor).lower() != EACH:
            raise UmgError(
                f"target_sensor={typed} is the source too: name another, or target_sensor=each."
            )
        return [target] if target != sensor else []

    def _folds(self, name: str, materials: list[str], data: str) -> Sequence[str | None]:
        if name != "leave_one_out":
            if self.fold is not None:
                raise UmgError(
                    f"fold={self.fold} does not apply to protocol={name}: "
                    "leave it out, or use protocol=leave_one_out."
                )
            return [None]
        if len(materials) < 2:
            raise UmgError(
                f"protocol=leave_one_out needs two named materials, and {data} has "
                f"{len(materials)}: use spoof/<material>/ folders, or protocol=holdout."
            )
        if isinstance(self.fold, str):
            return materials if self.fold == EACH else [find_name("fold", self.fold, materials)]
        if not 0 <= (self.fold or 0) < len(materials):
            raise UmgError(
                f"fold={self.fold} is out of range: {data} has {len(materials)} materials "
                f"(0 {materials[0]} ... {len(materials) - 1} {materials[-1]})."
            )
        return [materials[self.fold or 0]]


def tested_split(samples: Sequence[Sample]) -> SplitName:
    """The data's own split to test on: `test`, else a `val` that was kept apart, else ""."""
    if has_official_split(samples):
        return "test"
    splits = {sample.split for sample in samples}
    return "val" if "val" in splits and len(splits) > 1 else ""


def find_name(key: str, typed: str, names: list[str]) -> str:
    if (name := match_name(typed, names)) is None:
        listed = ", ".join(filter(None, names))
        fix = f"choose from {listed}" if listed else "the data names none, so leave it out"
        raise UmgError(f"{key}={typed} is not in the data: {fix}.")
    return name
