"""The published image counts of the public sets, and how an index compares."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from umg.data.readers.base import Index
from umg.data.readers.real import RealIndex
from umg.data.samples import Label

ANY = "*"

Group = tuple[str, str, Label, str]  # sensor, split, label, material; split and material may be ANY


@dataclass(frozen=True)
class Published:
    title: str
    source: str
    counts: Mapping[Group, int]


@dataclass(frozen=True)
class Comparison:
    sensor: str
    split: str
    label: Label
    material: str
    images: int
    published: int


def _split(sensor: str, split: str, lives: int, spoofs: int | dict[str, int]) -> dict[Group, int]:
    by_material = spoofs if isinstance(spoofs, dict) else {ANY: spoofs}
    counts: dict[Group, int] = {(sensor, split, "live", ""): lives}
    for material, images in by_material.items():
        counts[sensor, split, "spoof", material] = images
    return counts


_FIVE_OF_2013 = dict.fromkeys(("ecoflex", "gelatin", "latex", "modasil", "wood_glue"), 200)
_FOUR_OF_2013 = dict.fromkeys(("body_double", "latex", "play_doh", "wood_glue"), 250)
_THREE_OF_2009 = ("silicone", "gelatin", "play_doh")
_ATVS_SPOOFS = {"silicone_cooperative": 127, "silicone_non_cooperative": 128}
_MSU_SPOOFS = {
    "2d_printed_paper": 481,
    "3d_universal_targets": 40,
    "conductive_ink_on_paper": 50,
    "dragon_skin": 285,
    "gelatin": 294,
    "gold_fingers": 295,
    "latex_body_paint": 176,
    "monster_liquid_latex": 882,
    "play_doh": 715,
    "silicone": 1160,
    "transparency": 137,
    "wood_glue": 397,
}

PUBLISHED = {
    "livdet2009": Published(
        "LivDet 2009",
        "Galbally et al., Table 2",
        _split("biometrika", "train", 520, 520)
        | _split("biometrika", "test", 1473, 1480)
        | _split("crossmatch", "train", 1000, {"silicone": 310, "gelatin": 344, "play_doh": 346})
        | _split("crossmatch", "test", 3000, {"silicone": 930, "gelatin": 1036, "play_doh": 1034})
        | _split("identix", "train", 750, dict.fromkeys(_THREE_OF_2009, 250))
        | _split("identix", "test", 2250, dict.fromkeys(_THREE_OF_2009, 750)),
    ),
    "livdet2013": Published(
        "LivDet 2013",
        "a complete public list of its paths",
        _split("biometrika", "train", 1000, _FIVE_OF_2013)
        | _split("biometrika", "test", 1000, _FIVE_OF_2013)
        | _split("italdata", "train", 1000, _FIVE_OF_2013)
        | _split("italdata", "test", 1000, _FIVE_OF_2013)
        | _split("crossmatch", "train", 1250, _FOUR_OF_2013)
        | _split("crossmatch", "test", 1250, _FOUR_OF_2013)
        | _split("swipe", "train", 1221, _FOUR_OF_2013 | {"play_doh": 233, "wood_glue": 246})
        | _split("swipe", "test", 1153, _FOUR_OF_2013),
    ),
    "livdet2017": Published(
        "LivDet 2017",
        "Chugh & Jain, Table II",
        _split("greenbit", "train", 1000, 1200)
        | _split("greenbit", "test", 1700, 2040)
        | _split("orcanthus", "train", 1000, 1180)
        | _split("orcanthus", "test", 1700, 2018)
        | _split("digital_persona", "train", 999, 1199)
        | _split("digital_persona", "test", 1692, 2028),
    ),
    "msu_fpad": Published(
        "MSU-FPAD v2", "Chugh & Jain, Table III", _split("crossmatch", ANY, 5743, _MSU_SPOOFS)
    ),
    "atvs": Published(
        "ATVS-FFp",
        "Galbally et al., Table 3",
        {
            group: images
            for sensor in ("biometrika", "precise", "yubee")
            for split in ("train", "test")
            for group, images in _split(sensor, split, 255, _ATVS_SPOOFS).items()
        },
    ),
}


def published_for(index: Index) -> Published | None:
    return PUBLISHED.get(index.edition) if isinstance(index, RealIndex) else None


def compare_counts(index: Index) -> list[Comparison]:
    """Found and published counts, for the index's sensors that have published ones."""
    counts = published.counts if (published := published_for(index)) else {}
    cells = Counter((one.sensor, one.split, one.label, one.material) for one in index.samples)
    sensors = {sensor for sensor, *_ in cells} & {sensor for sensor, *_ in counts}
    found: Counter[Group] = Counter({group: 0 for group in counts if group[0] in sensors})
    for (sensor, split, label, material), images in cells.items():
        if sensor in sensors:
            any_split = (sensor, ANY, "live", "") in counts
            part = ANY if any_split else split
            any_material = (sensor, part, label, ANY) in counts
            found[sensor, part, label, ANY if any_material else material] += images
    return [Comparison(*group, found[group], counts.get(group, 0)) for group in sorted(found)]


def matches_published(index: Index, sensor: str | None = None) -> bool | None:
    """Whether the counts, of one sensor or of all, are the published ones. None: none known."""
    rows = [row for row in compare_counts(index) if sensor in (None, row.sensor)]
    return all(row.images == row.published for row in rows) if rows else None
