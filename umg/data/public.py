"""DataModules for the public data sets, for use with your own Trainer."""

from pathlib import Path

from umg.cache.stages import DEFAULT_CACHE
from umg.data.datamodule import FingerprintDataModule
from umg.data.protocol_settings import Protocol
from umg.data.readers.atvs import AtvsReader
from umg.data.readers.livdet import LivDetReader
from umg.data.readers.msu_fpad import MsuFpadReader


class MsuFpadDataModule(FingerprintDataModule):
    """One fold of leave-one-material-out."""

    def __init__(
        self,
        root: Path | list[Path],
        fold: int | str,
        subject_pattern: str,
        cache_dir: Path = DEFAULT_CACHE,
    ) -> None:
        reader = MsuFpadReader.model_validate({"root": root, "subject_pattern": subject_pattern})
        super().__init__(reader, Protocol(fold=fold), cache_dir=cache_dir)


class LivDetDataModule(FingerprintDataModule):
    """One sensor's official split or, with `target_sensor`, the way from it to another."""

    def __init__(
        self,
        root: Path,
        sensor: str,
        year: int | None = None,
        cache_dir: Path = DEFAULT_CACHE,
        target_sensor: str | None = None,
    ) -> None:
        protocol = Protocol(sensor=sensor, target_sensor=target_sensor)
        super().__init__(LivDetReader(root=root, year=year), protocol, cache_dir=cache_dir)


class AtvsDataModule(FingerprintDataModule):
    """One sensor's two halves, with validation drawn from the first."""

    def __init__(self, root: Path, sensor: str, cache_dir: Path = DEFAULT_CACHE) -> None:
        protocol = Protocol(name="official", sensor=sensor)
        super().__init__(AtvsReader(root=root), protocol, cache_dir=cache_dir)
