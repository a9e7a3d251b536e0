"""LivDet 2009 to 2023, as unpacked or as users rearrange it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

from pydantic import field_validator

from umg.data.readers.files import Folders
from umg.data.readers.folder_names import split_and_sensor
from umg.data.readers.layout import Place
from umg.data.readers.livdet_editions import EDITIONS, Edition
from umg.data.readers.livdet_years import (
    Placed,
    folder_years,
    likely_years,
    years_with_names,
    years_with_sensors,
)
from umg.data.readers.real import RealIndex
from umg.data.readers.tree import ImageFile, TreeReader
from umg.data.samples import Sample
from umg.errors import UmgError
from umg.settings import UserPath

TIME_SERIES = "time_series"
_USER_OR_CAPTURE = re.compile(r"\d+(_[a-z]?\d+)*|pres_.*", re.IGNORECASE)


class LivDetReader(TreeReader):
    name: ClassVar[str] = "livdet"
    default_protocol: ClassVar[str | None] = "official"
    expected_layout: ClassVar[str] = "{Training,Testing}/<LivDet sensor>/{Live,Fake/<material>}/"

    root: UserPath
    year: int | None = None  # None: inferred
    time_series: bool = False  # 2015's further frames of the CrossMatch captures

    @field_validator("year")
    @classmethod
    def _is_an_edition(cls, year: int | None) -> int | None:
        if year is not None and year not in EDITIONS:
            raise UmgError(f"data.year={year} is no edition of LivDet: use {_either(EDITIONS)}.")
        return year

    def index(self) -> RealIndex:
        files, skipped = self._files(self.root)
        files, strays, named_year = self._files_of_one_edition(files)
        places = self._places_with_sensors(files)
        placed = [(file, places[file.folders]) for file in files if file.folders in places]
        if not placed:
            raise self._nothing_placed(files, skipped)
        years = self._years(placed, named_year)
        notes = []
        if len(years) > 1:
            notes.append(
                f"This is LivDet {_either(years)}, which read alike: data.year says which."
            )
        frames = {folders for folders, place in places.items() if place.sensor == TIME_SERIES}
        if frames and not self.time_series:
            if frames == set(places):
                raise UmgError(f"{self.root} holds only Time_Series: set data.time_series=true.")
            files = [file for file in files if file.folders not in frames]
            notes.append("Time_Series is left out: data.time_series=true reads it.")
        samples = [_sample(file, places.get(file.folders), EDITIONS[years[0]]) for file in files]
        edition = f"livdet{years[0]}" if len(years) == 1 else ""
        return self._index(files + strays, samples + [None] * len(strays), skipped, edition, notes)

    def recognises(self, files: list[ImageFile]) -> bool:
        places = self._places_with_sensors(files)
        placed = [(file, places[file.folders]) for file in files if file.folders in places]
        if 2 * len(placed) <= len(files):
            return False
        names = {self.root.name, *(name for folders in places for name in folders)}
        is_named = any("livdet" in name.lower() for name in names)
        return is_named or bool(folder_years(places) or years_with_names(placed))

    def _is_personal(self, folder: str) -> bool:
        return bool(_USER_OR_CAPTURE.fullmatch(folder))

    def _files_of_one_edition(
        self, files: list[ImageFile]
    ) -> tuple[list[ImageFile], list[ImageFile], int | None]:
        """The edition's files, those of no edition among several, and the year of its folder."""
        year_of = folder_years({file.folders for file in files})
        years = sorted(set(year_of.values()))
        if years and self.year and self.year not in years:
            raise UmgError(
                f"data.year={self.year} is not in {self.root}: set it to {_either(years)}."
            )
        if len(years) <= 1:
            return files, [], next(iter(years), None)
        if not self.year:
            raise UmgError(
                f"{self.root} holds several editions of LivDet: set data.year to {_either(years)}."
            )
        chosen = [file for file in files if year_of.get(file.folders) == self.year]
        return chosen, [file for file in files if file.folders not in year_of], self.year

    def _places_with_sensors(self, files: list[ImageFile]) -> dict[Folders, Place]:
        places = self._places(files)
        if any(place.sensor for place in places.values()):
            return {folders: place for folders, place in places.items() if place.sensor}
        _, sensor = split_and_sensor(self.root.name)  # the root may be one sensor's folder
        return {key: replace(place, sensor=sensor) for key, place in places.items() if sensor}

    def _years(self, placed: Placed, named_year: int | None) -> list[int]:
        """The editions that this may be. All of them read the tree in the same way."""
        sensors = sorted({place.sensor for _, place in placed})
        if year := self.year or named_year:
            fitting = years_with_sensors(placed)
            if self.year and not named_year and fitting and year not in fitting:
                raise UmgError(
                    f"data.year={year} does not fit {self.root}, whose sensors are "
                    f"{', '.join(sensors)}: set it to {_either(fitting)}."
                )
            return [year]
        years = likely_years(placed, self.root)
        if len({tuple(map(EDITIONS[year].rule, sensors)) for year in years}) != 1:
            raise UmgError(
                f"{self.root} (sensors {', '.join(sensors)}) does not show which edition of "
                f"LivDet it is: set data.year to {_either(years or EDITIONS)}."
            )
        return years


def _sample(file: ImageFile, place: Place | None, edition: Edition) -> Sample | None:
    if not place or not (rule := edition.rule(place.sensor)):
        return None
    sensor, naming = rule
    if sensor != place.sensor:
        place = replace(place, sensor=sensor)
    return file.sample(place, naming.identify(file.below_root, place.split))


def _either(years: Iterable[int]) -> str:
    *others, last = map(str, years)
    return f"{', '.join(others)} or {last}" if others else last
