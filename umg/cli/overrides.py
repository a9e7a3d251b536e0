"""Reading overrides, and expanding a sweep into its jobs."""

import itertools
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from umg.errors import UmgError

Choices = dict[str, list[str]]  # for each key as typed, with any +, the values to run

MAX_JOBS = 10_000
# Paths, patterns and names are taken as typed, where Hydra's grammar would refuse or alter them.
TEXT_KEYS = frozenset(
    {"root", "prints", "subject_pattern", "target_folder", "weights", "init_from", "output_dir"}
    | {"cache_dir", "run", "content", "style", "sensor", "target_sensor", "livdet", "atvs"}
)
CONTAINER_KEYS = frozenset({"root", "weights", "style"})  # these also name lists or detectors


def read_overrides(lines: Iterable[str], multirun: bool) -> Choices:
    choices: Choices = {}
    for line in lines:
        override = _parse(line, multirun)
        key = line.partition("=")[0]
        if not override.is_sweep_override():
            choices[key] = [override.get_value_element_as_str()]
        elif not multirun:
            raise UmgError(f"{line} lists several values: pass one, or sweep with umg train -m.")
        elif override.is_choice_sweep() or override.is_range_sweep():
            values = itertools.islice(override.sweep_iterator(_as_text), MAX_JOBS + 1)
            choices[key] = list(map(str, values))
        else:
            raise UmgError(f"{line} is not a list of values: write a,b,c or range(...).")
        if not choices[key]:
            raise UmgError(f"{line} has no values: list at least one.")
    return choices


def expand(choices: Choices) -> list[dict[str, str]]:
    if math.prod(map(len, choices.values())) > MAX_JOBS:
        raise UmgError(f"This sweep is past the limit of {MAX_JOBS:,} jobs: split it.")
    return [dict(zip(choices, job, strict=True)) for job in itertools.product(*choices.values())]


def as_lines(job: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in job.items()]


def _parse(line: str, multirun: bool) -> Override:
    key, equals, text = line.partition("=")
    if key.startswith("~"):
        raise UmgError(f"{line}: settings cannot be deleted, so give it a value or null.")
    if not equals:
        raise UmgError(f"{line} is not an override: write KEY=VALUE, as --help shows.")
    name, parser = key.rpartition(".")[2], OverridesParser.create()
    if name in TEXT_KEYS and not _is_hydras(name, text):
        may_be_several = "sensor" in name or (multirun and name != "subject_pattern")
        several = may_be_several and not Path(text).exists()
        text = ",".join(map(quoted, text.split(",") if several else [text]))
    try:
        return parser.parse_override(f"{key}={text}")
    except HydraException:
        if key == "fold":
            return parser.parse_override(f"fold={quoted(text)}")
        raise UmgError(
            f'Hydra cannot read {line}: if it is text, write "{key}={quoted(text)}".'
        ) from None


def _is_hydras(name: str, text: str) -> bool:
    """Whether a value that could be a path or a name is written in Hydra's own grammar."""
    is_container = name in CONTAINER_KEYS and text[:1] + text[-1:] in ("[]", "{}")
    is_sweep = "sensor" in name and text.startswith("choice(")
    is_plain = text == "null" or text.startswith(("'", '"', "${"))
    return is_plain or is_sweep or is_container


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _as_text(value: Any) -> Any:
    # range(0,1,0.1) yields 0.7000000000000001.
    return Override._get_value_element_as_str(round(value, 12) if type(value) is float else value)
