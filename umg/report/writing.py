"""A report's folder. Only files that are as an earlier report left them are replaced."""

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from umg.cache.stages import file_digest
from umg.errors import UmgError
from umg.files import (
    among,
    holds_nothing,
    output_path,
    read_json,
    write_csv,
    write_json,
    write_text,
)
from umg.metrics.results import Result
from umg.metrics.score_files import write_bob
from umg.parallel import progress
from umg.report.contents import sections
from umg.report.drawing import Chart, save_pdf
from umg.report.formats import write_table
from umg.report.page import render_page
from umg.report.quality_tables import draw_subset_curves
from umg.report.table import Table

PAGE, LISTING = "report.html", "report.json"
OWN_FILE = re.compile(r"report\.html|(tables|figures|bob)/[\w-]+\.(csv|md|tex|pdf)")
BOB_SPLITS = {"val": "dev", "test": "eval"}


def write_report(
    results: Sequence[Result],
    folder: str | Path,
    private: bool = False,
    tsne_rows: int = 1,
    bob: bool = False,
    force: bool = False,
    inputs: Sequence[Path] = (),
) -> Path:
    """Write the page, the tables and the figures, and return the page's path.

    `force` replaces files that are not an earlier report's, but never one of the `inputs`.
    """
    folder = Path(folder).expanduser()
    check_free(folder, inputs, force)
    contents = list(sections(results, private, tsne_rows))
    items = [
        (section.prefix + item.name, item)
        for section in contents
        for part in section.parts.values()
        for item in part
        if isinstance(item, Table | Chart)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as temporary:
        draft, used = Path(temporary), Counter[tuple[str, type]]()
        for name, item in progress("Writing", len(items), "item", items):
            used[kind := (name, type(item))] += 1
            stem = f"{name}-{used[kind]}" if used[kind] > 1 else name
            if isinstance(item, Table):
                write_table(item, draft / "tables" / stem)
            else:
                save_pdf(item.figure, draft / "figures" / f"{stem}.pdf")
        draw_subset_curves(results, draft / "figures" / "quality-subsets.pdf")
        write_text(draft / PAGE, render_page(results, contents, private))
        if bob:
            _write_bob_files(results, draft / "bob", private)
        _publish(draft, folder, inputs, force)
    return folder / PAGE


def check_free(
    folder: Path, inputs: Sequence[Path], force: bool, names: Collection[str] = (PAGE,)
) -> None:
    """Refuse a folder where writing these files, and removing an earlier report's, loses any."""
    if folder.exists() and not folder.is_dir():
        raise UmgError(f"{folder} is a file: give -o a folder.")
    earlier = _earlier(folder)
    own = {*earlier, LISTING} if earlier else set()
    files = {name: folder / name for name in sorted({*names, *earlier, LISTING})}
    if used := among(files.values(), inputs):
        raise UmgError(f"{used} is also an input: choose another folder with -o.")
    for name, file in files.items():
        if file.is_dir() or file.parent.is_file():
            raise UmgError(f"{file} is not from an earlier report: choose another folder with -o.")
        if force or holds_nothing(file):
            continue
        if name not in own or not _is_unchanged(folder, name, earlier.get(name, [])):
            raise UmgError(
                f"{file} is not from an earlier report, or was edited since: choose another "
                "folder with -o, or add --force to replace it."
            )


def _earlier(folder: Path) -> dict[str, list[str]]:
    """The files of the earlier report, each with the digests that it may have."""
    try:
        stored = read_json(folder / LISTING) if (folder / LISTING).is_file() else {}
        names = filter(OWN_FILE.fullmatch, stored["umg_report_files"])
        return {name: list(stored.get("digests", {}).get(name, [])) for name in names}
    except (AttributeError, OSError, ValueError, KeyError, TypeError):
        return {}


def _is_unchanged(folder: Path, name: str, digests: list[str]) -> bool:
    file = folder / name
    if digests:
        return file.is_file() and file_digest(file) in digests
    # Reports up to 0.3 have no digests, and nothing then vouches for the other end of a link.
    return name == LISTING or file.resolve() == folder.resolve() / name


def _publish(draft: Path, folder: Path, inputs: Sequence[Path], force: bool) -> None:
    files = filter(Path.is_file, draft.rglob("*"))
    new = {file.relative_to(draft).as_posix(): [file_digest(file)] for file in files}
    check_free(folder, inputs, force, new)
    earlier = _earlier(folder)
    present = {name: [file_digest(folder / name)] for name in earlier if (folder / name).is_file()}
    # Listed first, so that an interruption leaves no file that the next report would refuse.
    _list(folder, {name: present.get(name, []) + new.get(name, []) for name in present | new})
    for name in earlier.keys() - new:
        (folder / name).unlink(missing_ok=True)
    for name in new:
        with output_path(folder / name) as file:
            shutil.copyfile(draft / name, file)
    _list(folder, new)


def _list(folder: Path, digests: dict[str, list[str]]) -> None:
    with output_path(folder / LISTING) as file:
        write_json(
            file, {"umg_report_files": sorted(digests), "digests": dict(sorted(digests.items()))}
        )


def _write_bob_files(results: Sequence[Result], folder: Path, private: bool) -> None:
    numbers: dict[str, dict[str, int]] = {"subject": {}, "image": {}}

    def alias(kind: str, name: str) -> str:
        known = numbers[kind]
        return name if private else f"{kind}_{known.setdefault(name, len(known) + 1)}"

    index = []
    for number, result in enumerate(results, 1):
        for direction, table in enumerate(result.scores):
            for split, group in BOB_SPLITS.items():
                if len(part := table.part(split)):
                    name = f"{number}{'-swapped' if direction else ''}-{group}.csv"
                    write_bob(folder / name, part, alias)
                    lost = int((part.status != "ok").sum())
                    index.append((name, result.record.data, result.row, result.arm, lost))
    write_csv(folder / "index.csv", ("file", "data", "row", "arm", "unscored_left_out"), index)
