"""Finding the images below a folder, and the files that are none."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from umg.cache.stages import RECEIPT
from umg.errors import UmgError
from umg.prints.file_kinds import what_it_is
from umg.prints.reading import SUFFIXES

log = logging.getLogger(__name__)

Folders = tuple[str, ...]  # the names from below a root down to a file's folder

EXAMPLES = 3
# The files that mark a run, a sweep, synthetic patches and a cache entry, which are never data.
_OWN_OUTPUTS = (
    {"run.json", "config.yaml"},
    {"sweep.json"},
    {"manifest.csv", "alpha_strip.png"},
    {RECEIPT},
)
_OF_THE_SYSTEM = {
    *("__macosx", "$recycle.bin", "system volume information", "lost+found", "@eadir"),
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"),
}


@dataclass(frozen=True)
class Listing:
    """What lies below a folder, sorted, without hidden files and those of operating systems."""

    root: Path
    images: list[tuple[Folders, str]] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)

    def paths(self) -> list[Path]:
        return [self.root.joinpath(*folders, name) for folders, name in self.images]

    def no_images(self) -> UmgError:
        others = " ".join(describe_skipped(self.skipped))
        return UmgError(
            f"{self.root} holds no images{f'. {others}' if others else ': check the path.'}"
        )


def find_images(root: Path) -> list[Path]:
    """Every image below `root`. The other files are named in the log."""
    listing = list_folder(root)
    for line in describe_skipped(listing.skipped):
        _warn_once(line)
    return listing.paths()


def list_folder(root: Path) -> Listing:
    try:
        if not root.is_dir():
            fault = what_it_is(root) or ("not a folder" if root.exists() else "")
            raise UmgError(
                f"{root} {f'is {fault}' if fault else 'does not exist'}. "
                "Give the folder that holds the images."
            )
        listing = Listing(root)
        _walk(root, (), frozenset(root.resolve().parents), listing)
    except OSError as error:
        raise UmgError(
            f"{error.filename or root} cannot be read ({error.strerror}): check its permissions."
        ) from error
    return listing


def describe_skipped(paths: Sequence[Path]) -> list[str]:
    """A line for each kind of file, which counts and names them."""
    kinds = defaultdict(list)
    for path in paths:
        kinds[what_it_is(path) or "of no image format that umg knows"].append(path)
    return [
        f"{count_of(found, 'file')} skipped ({some_of(found)}). "
        f"{'It' if len(found) == 1 else 'Each'} is {kind}."
        for kind, found in kinds.items()
    ]


def count_of(items: Sequence[object], noun: str) -> str:
    return f"1 {noun} is" if len(items) == 1 else f"{len(items):,} {noun}s are"


def some_of(items: Sequence[object]) -> str:
    more = f" and {len(items) - EXAMPLES:,} more" if len(items) > EXAMPLES else ""
    return "; ".join(map(str, items[:EXAMPLES])) + more


@cache
def _warn_once(line: str) -> None:
    """One command may list a folder many times."""
    log.warning("%s", line)


def _walk(folder: Path, folders: Folders, ancestors: frozenset[Path], listing: Listing) -> None:
    # Only links that lead back up are cut. Two links to one folder are both listed, so that a
    # test folder which points at the training folder is found out.
    target = folder.resolve()
    if target in ancestors:
        listing.skipped.append(folder)
        return
    with os.scandir(folder) as unsorted:
        entries = sorted(unsorted, key=lambda entry: entry.name)
    names = {entry.name for entry in entries}
    if folders and any(marks <= names for marks in _OWN_OUTPUTS):
        return
    for entry in entries:
        name = entry.name.lower()
        if name.startswith(".") or name in _OF_THE_SYSTEM:
            continue
        # A dead link with an image's name stays an image, and is reported when it is read.
        kind = Path(entry) if entry.is_symlink() else entry
        if kind.is_dir():
            _walk(folder / entry.name, (*folders, entry.name), ancestors | {target}, listing)
        elif name[name.rfind(".") :] in SUFFIXES and (kind.is_file() or not Path(entry).exists()):
            listing.images.append((folders, entry.name))
        else:
            listing.skipped.append(folder / entry.name)
