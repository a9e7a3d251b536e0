"""umg check: what is in a data set, and what is wrong with it."""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from umg.errors import UmgError

if TYPE_CHECKING:
    from umg.data.readers.base import Reader

KINDS = ("folder", "manifest", "livdet", "msu_fpad", "atvs")
# Readers name the keys of `umg train`. Here the same things are options.
OPTION_OF_KEY = {
    "data.root": "DIR",
    "data.year": "--year",
    "data.subject_pattern": "--subject-pattern",
    "data.time_series=true": "--time-series",
}


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)

    from umg.data.inventory import Inventory

    try:
        inventory = Inventory.take(_reader(options))
    except UmgError as error:
        raise UmgError(_with_options(str(error))) from error
    if options.json:
        print(json.dumps(inventory.as_json(), indent=2))
    else:
        # A file's name may hold characters that the terminal's encoding lacks.
        encoding = sys.stdout.encoding or "utf-8"
        print(inventory.as_text().encode(encoding, "backslashreplace").decode(encoding))
    return 0 if inventory.usable else 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="umg check",
        description="Recognise a data set, count its images, and report what is wrong with it.",
        epilog="The exit status is 0 if the set is usable, warnings or not, "
        "and 1 if training would refuse it or give wrong results.",
    )
    parser.add_argument(
        "roots",
        nargs="+",
        metavar="DIR",
        help="the data set's folder, or a manifest; several folders are read as msu_fpad",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--data", choices=KINDS, help="read it as this kind (default: recognise)")
    parser.add_argument("--dpi", type=int, help="the images' resolution, as data.dpi")
    parser.add_argument("--year", type=int, help="the edition of LivDet, as data.year")
    parser.add_argument(
        "--time-series", action="store_true", help="read LivDet 2015's Time_Series too"
    )
    parser.add_argument(
        "--subject-pattern", metavar="REGEX", help="finds subjects, as data.subject_pattern"
    )
    return parser


def _reader(options: argparse.Namespace) -> "Reader":
    from umg.data.readers.recognition import READERS, recognise
    from umg.settings import DPI_RANGE

    first, *others = roots = [Path(root).expanduser().absolute() for root in options.roots]
    livdet = {"year": options.year, "time_series": options.time_series}
    livdet = {key: value for key, value in livdet.items() if value not in (None, False)}
    kind = options.data or ("livdet" if livdet else "msu_fpad" if others else recognise(first))
    if livdet and kind != "livdet":
        raise UmgError(f"--year and --time-series are for LivDet: leave them out with {kind}.")
    if others and kind != "msu_fpad":
        raise UmgError(f"Only msu_fpad has several folders: check {kind} one folder at a time.")
    low, high = DPI_RANGE
    if options.dpi is not None and not low <= options.dpi <= high:
        raise UmgError(f"--dpi {options.dpi} is out of range: give one from {low} to {high}.")
    settings = {"root": roots if others else first, "subject_pattern": options.subject_pattern}
    return READERS[kind].model_validate(settings | livdet | {"dpi": options.dpi})


def _with_options(message: str) -> str:
    keys = "|".join(map(re.escape, OPTION_OF_KEY))
    return re.sub(rf"(?<!\S)({keys})\b", lambda match: OPTION_OF_KEY[match[1]], message)
