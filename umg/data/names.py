"""One name for each sensor and material, however it is spelled."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

MIXED_WITH = "_and_"
_SEPARATORS = re.compile(r"[\s_\-\u2010-\u2015]+")

# Each name, with those of its other spellings that differ by more than case and separators.
SENSORS: dict[str, tuple[str, ...]] = {
    "biometrika": ("biometrika fx2000", "fx2000"),
    "crossmatch": ("crossmatch guardian", "crossmatch guardian 200", "guardian", "guardian 200"),
    "dermalog": (),
    "digital_persona": ("digital",),
    "greenbit": (),
    "hi_scan": ("biometrika hi scan", "hi scan pro"),
    "identix": (),
    "italdata": (),
    "lumidigm": ("lumidigm venus", "lumidigm venus 302"),
    "orcanthus": ("orcathus",),
    "precise": ("precise sc100",),
    "sagem": (),
    "swipe": (),
    "time_series": (),
    "yubee": (),
}
MATERIALS: dict[str, tuple[str, ...]] = {
    "2d_printed_paper": ("2d paper", "2d print paper", "printed paper"),
    "3d_universal_targets": ("3d universal target", "3d targets", "universal targets"),
    "body_double": (),
    "conductive_ink_on_paper": ("conductive ink",),
    "dragon_skin": (),
    "ecoflex": ("ecoflex 00-50",),
    "gelatin": ("gelatine",),
    "gold_fingers": ("gold finger",),
    "latex": (),
    "latex_body_paint": (),
    "liquid_ecoflex": (),
    "modasil": (),
    "monster_liquid_latex": ("monster latex",),
    "oomoo": (),
    "play_doh": ("play dough",),
    "rtv": (),
    "silgum": (),
    "silicone": (),
    "transparency": ("transparencies",),
    "wood_glue": (),
}
# The other sensors are 500 dpi, or are treated so: GreenBit (569 in the UMG paper) and Swipe.
_UNUSUAL_DPI = {"biometrika": 569, "hi_scan": 1000, "identix": 686}


@lru_cache(maxsize=2**16)
def name_key(text: str) -> str:
    """What is left of a name without its letter case and separators."""
    return _SEPARATORS.sub("", _plain(text)).casefold()


def sensor_name(text: str) -> str:
    return known_sensor(text) or _plain(text)


def material_name(text: str) -> str:
    parts = _plain(text).split(MIXED_WITH)
    return MIXED_WITH.join(known_material(part) or part for part in parts)


def holds_material(name: str, material: str) -> bool:
    """Whether `name` is that material, or a mixture with it."""
    return name_key(material) in map(name_key, (name, *name.split(MIXED_WITH)))


def known_sensor(text: str) -> str:
    """The sensor's name, or "" if it is none of `SENSORS`."""
    return _SENSOR_BY_KEY.get(name_key(text), "")


def known_material(text: str) -> str:
    """The material's name, or "" if it is none of `MATERIALS`."""
    return _MATERIAL_BY_KEY.get(name_key(text), "")


def sensor_dpi(sensor: str) -> int:
    return _UNUSUAL_DPI.get(sensor, 500)


def match_name(typed: str, names: Iterable[str]) -> str | None:
    """The one of a data set's sensor or material names that the user means."""
    names = list(names)
    if typed in names:
        return typed
    by_key = {name_key(name): name for name in names}
    keys = map(name_key, (typed, sensor_name(typed), material_name(typed)))
    return next((by_key[key] for key in keys if key in by_key), None)


def merge_spellings(names: Iterable[str]) -> dict[str, str]:
    """Map `woodfiller` and `wood_filler` to one name: the spelling that shows the most words."""
    ranked = sorted(set(names), key=lambda name: (len(name), name))
    chosen = {name_key(name): name for name in ranked}
    return {name: chosen[name_key(name)] for name in ranked}


def _plain(text: str) -> str:
    # macOS stores accents as separate characters, hence NFC.
    return _SEPARATORS.sub("_", unicodedata.normalize("NFC", text.lower())).strip("_")


def _by_key(spellings: dict[str, tuple[str, ...]]) -> dict[str, str]:
    return {name_key(text): name for name, others in spellings.items() for text in (name, *others)}


_SENSOR_BY_KEY = _by_key(SENSORS)
_MATERIAL_BY_KEY = _by_key(MATERIALS)
