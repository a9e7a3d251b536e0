"""The stage cache: each output lies under a hash of exactly what it depends on."""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic_core import to_jsonable_python

from umg.cache.locks import locked, try_lock
from umg.errors import UmgError
from umg.files import put_in_place, read_json, remove_drafts, write_json

DEFAULT_CACHE = Path("~/.cache/umg").expanduser()
RECEIPT = "receipt.json"
GATE, USERS = "cache.lock", "users"
ENTRY = re.compile(r"(\.draft-\w{8}-)?[0-9a-f]{24}(\.lock|\.partial)?")


def digest(*parts: object) -> str:
    """A stable hash of plain values and `Settings`."""
    text = json.dumps(parts, sort_keys=True, default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    """A hash of a file's bytes. A process reads an unchanged file once."""
    return _read_digest(path, *file_stamp(path))


def file_stamp(path: Path) -> tuple[int, int, int]:
    """Size and times. The last changes even if an edit puts the modification time back."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=2**20)
def _read_digest(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


@dataclass(frozen=True)
class StageCache:
    root: Path

    def folder(self, stage: str, key: str) -> Path:
        return self.root / stage / key

    def get(
        self, stage: str, key: str, build: Callable[[Path], None], resumes: bool = False
    ) -> Path:
        """The entry's folder, which `build` fills first if it is absent or damaged.

        If it `resumes`, `build` is given whatever an interrupted one left.
        """
        folder = self.folder(stage, key)
        if _is_whole(folder):
            return folder
        self._create()
        with locked(folder.with_suffix(".lock"), f"the same {stage}"):
            if not _is_whole(folder):
                draft = folder.with_suffix(".partial")
                if draft.exists() and (not resumes or (draft / RECEIPT).exists()):
                    shutil.rmtree(draft)
                draft.mkdir(exist_ok=True)
                build(draft)
                remove_drafts(draft)
                write_json(draft / RECEIPT, _sizes(draft))
                put_in_place(draft, folder)
        return folder

    def open(self, stage: str, key: str) -> Path:
        """The folder of an entry that grows, whose user checks each file as it is read."""
        self._create()
        (folder := self.folder(stage, key)).mkdir(parents=True, exist_ok=True)
        return folder

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep `clear` away from a running job."""
        self._create()
        mark = self.root / USERS / f"{uuid.uuid4().hex}.lock"
        with ExitStack() as held:
            held.callback(mark.unlink, missing_ok=True)
            with locked(self.root / GATE, "the cache"):
                held.enter_context(locked(mark, "the cache"))
            yield

    def usage(self, stage: str) -> tuple[int, int]:
        """The number of entries, unfinished ones included, and their bytes."""
        entries = [path for path in self._paths(stage) if path.is_dir()]
        return len(entries), sum(sum(_sizes(entry).values()) for entry in entries)

    def clear(self, stages: Sequence[str]) -> int:
        """Delete these stages' entries and nothing else, and return their bytes."""
        if not (freed := sum(self.usage(stage)[1] for stage in stages)):
            return 0
        with locked(self.root / GATE, "the cache"):
            for mark in (self.root / USERS).glob("*.lock"):
                if not try_lock(mark):
                    raise UmgError(f"A job is using {self.root}: clear it when that has ended.")
                mark.unlink(missing_ok=True)
            for path in (path for stage in stages for path in self._paths(stage)):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        return freed

    def _paths(self, stage: str) -> list[Path]:
        return [path for path in (self.root / stage).glob("*") if ENTRY.fullmatch(path.name)]

    def _create(self) -> None:
        # Entries hold fingerprints, so a new cache is its owner's alone.
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)


def _sizes(folder: Path) -> dict[str, int]:
    return {
        path.relative_to(folder).as_posix(): path.stat().st_size
        for path in folder.rglob("*")
        if path.is_file()
    }


def _is_whole(folder: Path) -> bool:
    try:
        sizes = read_json(folder / RECEIPT)
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (AttributeError, OSError, ValueError):
        return False
