"""Finding the images below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from umg.cache.stages import RECEIPT
from umg.errors import UmgError
from umg.prints.reading import SUFFIXES

Folders = tuple[str, ...]  # the names from below a root down to a file's folder

_IMAGE_ENDINGS = tuple(SUFFIXES)
# The files that mark a run, a sweep, synthetic patches and a cache entry, which are never data.
_OWN_OUTPUTS = (
    {"run.json", "config.yaml"},
    {"sweep.json"},
    {"manifest.csv", "alpha_strip.png"},
    {RECEIPT},
)
_SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "system volume information", "lost+found", "@eadir"}


def find_images(root: Path) -> list[Path]:
    """Every image below `root`, sorted, without hidden files and those of operating systems."""
    return [root.joinpath(*folders, name) for folders, name in walk_images(root)]


def walk_images(root: Path) -> Iterator[tuple[Folders, str]]:
    """The folders and file name of each image that `find_images` lists."""
    try:
        if not root.is_dir():
            fault = "is not a folder" if root.exists() else "does not exist"
            raise UmgError(f"{root} {fault}: give the folder that holds the images, unpacked.")
        yield from _walk(root, (), frozenset(root.resolve().parents))
    except OSError as error:
        raise UmgError(
            f"{error.filename or root} cannot be read ({error.strerror}): check its permissions."
        ) from error


def _walk(
    folder: Path, folders: Folders, ancestors: frozenset[Path]
) -> Iterator[tuple[Folders, str]]:
    # Only links that lead back up are cut. Two links to one folder are both listed, so that a
    # test folder which points at the training folder is found out.
    target = folder.resolve()
    if target in ancestors:
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    names = {entry.name for entry in entries}
    if folders and any(marks <= names for marks in _OWN_OUTPUTS):
        return
    for entry in entries:
        name = entry.name.lower()
        if name.startswith(".") or name in _SYSTEM_FOLDERS:
            continue
        if Path(entry).is_dir() if entry.is_symlink() else entry.is_dir():
            yield from _walk(folder / entry.name, (*folders, entry.name), ancestors | {target})
        elif name.endswith(_IMAGE_ENDINGS) and (entry.is_symlink() or entry.is_file()):
            yield folders, entry.name  # a broken link too: it is reported when it is read
