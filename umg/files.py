"""Atomic writes: a file or folder appears whole or not at all."""

import csv
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path to create, as a file or a folder; it becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield draft
        put_in_place(draft, target)
    except OSError as error:
        if not error.errno or (error.filename and draft.name not in str(error.filename)):
            raise
        raise OSError(error.errno, error.strerror, str(target)) from error
    finally:
        _remove(draft)


def put_in_place(draft: Path, target: Path) -> None:
    # Unflushed, a file could be empty under its final name after a power cut.
    for file in filter(Path.is_file, [draft, *draft.glob("*")]):
        with file.open("rb+") as opened:
            os.fsync(opened.fileno())
    if draft.is_dir() and target.is_dir():
        shutil.rmtree(target)
    draft.replace(target)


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
