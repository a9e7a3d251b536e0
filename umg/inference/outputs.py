"""Refusing an output that would destroy something, before any work."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from umg.errors import UmgError
from umg.files import among, holds_nothing
from umg.prints.reading import SUFFIXES
from umg.runs.folder import OUTPUTS

PICTURE = re.compile(r"\d{5,}_[\w-]*\.png")


def check_output(
    target: Path, inputs: Iterable[Path | None], is_earlier: Callable[[Path], bool], force: bool
) -> None:
    """A file is replaced only if it `is_earlier` output, or by `force`. An input never is."""
    is_free = holds_nothing(target)
    _check_outside_runs(target)
    if {target.suffix.lower(), target.resolve().suffix.lower()} & {*SUFFIXES, ".xyt"}:
        raise UmgError(f"{target} is an image's name, or its minutiae's: choose another output.")
    if target.is_dir():
        raise UmgError(f"{target} is a folder: name a file for the output.")
    if among([target], inputs):
        raise UmgError(f"{target} is also an input: choose another name for the output.")
    if not (is_free or force or (target.is_file() and is_earlier(target))):
        raise UmgError(
            f"{target} is not an earlier output of this command: choose another name, "
            "or add --force to replace it."
        )


def model_files(run: Path) -> list[Path]:
    """A model as an input: its path, and its links, which may lead out of its folder."""
    folders = [folder for folder in (run, run / "model") if (folder / "model.json").is_file()]
    return [run, *(file for folder in folders for file in folder.rglob("*") if file.is_symlink())]


def check_pictures(folder: Path, inputs: Iterable[Path | None], force: bool) -> None:
    """Pictures are numbered by row, so those of two commands are mixed only by `force`."""
    _check_outside_runs(folder)
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise UmgError(f"--explain {folder} is not a folder: name a new or empty one.")
    if not force and any(folder.iterdir()):
        raise UmgError(f"--explain {folder} is in use: name a new or empty folder, or add --force.")
    at_risk = [path for path in folder.iterdir() if PICTURE.fullmatch(path.name)]
    odd = (path for path in at_risk if path.is_symlink() or not path.is_file())
    if kept := among(at_risk, inputs) or next(odd, None):
        raise UmgError(f"{kept} is an input or not a plain file: give --explain another folder.")


def is_table(columns: Sequence[str], optional: Sequence[str], file: Path) -> bool:
    """Any other column is someone's own work."""
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        header = text.readline(1000).strip().split(",")
    return header[: len(columns)] == [*columns] and set(header) <= {*columns, *optional}


def _check_outside_runs(target: Path) -> None:
    # A run's file may be a link to somewhere else, and a link may lead into a run.
    named = Path(os.path.normpath(Path(os.path.realpath(target.parent), target.name)))
    for place in (Path(os.path.realpath(target)), named):
        of_model = place.is_file() and place.suffix != ".onnx"
        for inner, folder in zip((place, *place.parents), place.parents, strict=False):
            of_run = inner.name.lower() in (*OUTPUTS, "run.json")
            if (of_run and (folder / "run.json").is_file()) or (
                of_model and (folder / "model.json").is_file()
            ):
                raise UmgError(f"{target} belongs to the run in {folder}: choose another output.")
