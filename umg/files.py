"""Atomic writes: a file or folder appears whole or not at all."""

import csv
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path to create, as a file or a folder; it becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{uuid.uuid4().hex[:8]}-{target.name[-50:]}")
    try:
        with _reported_as(target, draft):
            yield draft
            put_in_place(draft, target)
    finally:
        _remove(draft)


@contextmanager
def output_path(target: Path) -> Iterator[Path]:
    """As `atomic_path`, for a file that a user named: a link, pipe or device is written through.

    umg's own files never follow a link, since a run's folder may come from someone else.
    """
    through = target.is_symlink() or (target.exists() and not target.is_file())
    Path(os.path.realpath(target)).parent.mkdir(parents=True, exist_ok=True)
    # The folder is private, so the draft of a private file is too.
    beside = None if through else target.parent
    with (
        _reported_as(target, Path(".draft-")),
        tempfile.TemporaryDirectory(prefix=".draft-", dir=beside) as folder,
    ):
        yield (draft := Path(folder, target.name))
        if through:  # not renamed: a link may lead to an open file, such as standard output
            with draft.open("rb") as source, target.open("wb") as sink:
                shutil.copyfileobj(source, sink)
        else:
            put_in_place(draft, target)


@contextmanager
def _reported_as(target: Path, draft: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not error.errno or (error.filename and draft.name not in str(error.filename)):
            raise
        raise OSError(error.errno, error.strerror, str(target)) from error


def put_in_place(draft: Path, target: Path) -> None:
    # Unflushed, a file could be empty under its final name after a power cut.
    for file in filter(Path.is_file, [draft, *draft.glob("*")]):
        with file.open("rb+") as opened:
            os.fsync(opened.fileno())
    if draft.is_dir() and target.is_dir():
        shutil.rmtree(target)
    elif target.is_file() and not target.is_symlink():
        _copy_access(target, draft)
    draft.replace(target)


def _copy_access(old: Path, new: Path) -> None:
    status = old.stat()
    with suppress(AttributeError, OSError):  # Windows has no owners, and only root changes one
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    with suppress(OSError):  # some file systems have no modes
        shutil.copymode(old, new)


def holds_nothing(path: Path) -> bool:
    """Whether writing there loses nothing: it is new or empty, a pipe or a character device."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return True
    return path.is_fifo() or path.is_char_device() or (path.is_file() and not status.st_size)


def among(files: Iterable[Path], others: Iterable[Path | None]) -> Path | None:
    """One of these files that is also one of the others, under any name."""
    by_inode = {_inode(file): file for file in files if file.is_file()}
    for other in filter(None, others if by_inode else ()):
        with suppress(KeyError, OSError, ValueError):
            return by_inode[_inode(other)]
    return None


def _inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def remove_drafts(folder: Path) -> None:
    """What a killed process left half written. Only for a folder that nobody else is writing."""
    for draft in list(folder.rglob(".draft-????????-*")):
        _remove(draft)


def _remove(draft: Path) -> None:
    shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    with atomic_path(target) as draft:
        draft.mkdir()
        yield draft


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="surrogateescape")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    import numpy as np

    with atomic_path(path) as draft:
        np.savez_compressed(draft, allow_pickle=False, **arrays)


def copy_file(source: Path, target: Path) -> None:
    with atomic_path(target) as draft:
        shutil.copyfile(source, draft)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (
        atomic_path(path) as draft,
        draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(escape_cell, header))
        writer.writerows(map(escape_cell, row) for row in rows)


def escape_cell(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text
