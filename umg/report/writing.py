"""A report's folder. Only files that an earlier report listed as its own are ever replaced."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from umg.errors import UmgError
from umg.files import read_json, write_csv, write_json, write_text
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
) -> Path:
    """Write the page, the tables and the figures, and return the page's path."""
    folder = Path(folder).expanduser()
    earlier = check_free(folder)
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
        _publish(draft, folder, earlier)
    return folder / PAGE


def check_free(folder: Path) -> set[str]:
    """The files of the earlier report in `folder`, if there is one."""
    if folder.exists() and not folder.is_dir():
        raise UmgError(f"{folder} is a file: give -o a folder.")
    try:
        listed = read_json(folder / LISTING)["umg_report_files"]
        return {name for name in listed if OWN_FILE.fullmatch(name)}
    except (OSError, ValueError, KeyError, TypeError):
        _refuse_clashes(folder, {PAGE, LISTING})
        return set()


def _refuse_clashes(folder: Path, names: set[str]) -> None:
    for name in sorted(names):
        file = folder / name
        if os.path.lexists(file) or file.parent.is_file():
            raise UmgError(f"{file} is not from an earlier report: choose another folder with -o.")


def _publish(draft: Path, folder: Path, earlier: set[str]) -> None:
    names = {file.relative_to(draft).as_posix() for file in draft.rglob("*") if file.is_file()}
    _refuse_clashes(folder, names - earlier)
    # Listed first, so that an interruption leaves no file that the next report would refuse.
    write_json(folder / LISTING, {"umg_report_files": sorted(names | earlier)})
    for name in earlier - names:
        (folder / name).unlink(missing_ok=True)
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (draft / name).replace(folder / name)
    write_json(folder / LISTING, {"umg_report_files": sorted(names)})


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
