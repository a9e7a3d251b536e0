"""Refusing an output that would destroy something."""

from collections.abc import Iterable
from pathlib import Path

from umg.errors import UmgError
from umg.prints.reading import SUFFIXES
from umg.runs.folder import OUTPUTS


def check_output(target: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Before any work. An earlier output of the same command may be replaced."""
    check_outside_runs(target)
    if target.suffix.lower() in SUFFIXES:
        raise UmgError(f"{target} is an image's name: choose another name for the output.")
    if not target.exists():
        return
    if not target.is_file():
        raise UmgError(f"{target} is a folder or a device: name a file for the output.")
    if any(path and _same(path, target) for path in inputs):
        raise UmgError(f"{target} is also an input: choose another name for the output.")


def check_outside_runs(target: Path) -> None:
    place = target.resolve()
    for inner, folder in zip((place, *place.parents), place.parents, strict=False):
        of_run = (folder / "run.json").is_file() and inner.name.lower() in (*OUTPUTS, "run.json")
        of_model = (folder / "model.json").is_file() and place.is_file() and place.suffix != ".onnx"
        if of_run or of_model:
            raise UmgError(f"{target} belongs to the run in {folder}: choose another output.")


def _same(path: Path, target: Path) -> bool:
    try:
        return path.samefile(target)
    except (OSError, ValueError):
        return False
