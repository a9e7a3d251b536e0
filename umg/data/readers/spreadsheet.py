"""Rows of a CSV file, as people and spreadsheets save it."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from umg.data.names import name_key
from umg.data.readers.columns import TRUTHS, require_one_class, split_column
from umg.errors import UmgError
from umg.files import unescape_cell
from umg.prints.file_kinds import what_it_is

MAX_TITLE_ROWS = 100
SEPARATORS = ",;\t|"
CLAIMING = ("path", "label", "material", "subject", "sensor")  # their columns hold nothing else
TEXTS = (".csv", ".tsv", ".txt")
NOT_UTF8 = "not UTF-8 text: save it as 'CSV UTF-8'"

Row = dict[str, str]


def read_rows(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[tuple[int, Row]]:
    """Each row's line number and cells. `columns` gives the other headings of each column.

    The header is the first row that names the required columns, whatever the separator.
    """
    text = _read_text(path)
    for separator in SEPARATORS:
        lines = _lines(path, text, separator)
        for number, header in islice(lines, MAX_TITLE_ROWS):
            positions = _positions(header, columns)
            if all(column in positions for column in required):
                numbers, rows = _body(path, lines, header)
                try:
                    chosen = _choose(header, rows, positions, "split" in columns)
                except UmgError as error:
                    raise UmgError(f"{path} line {number}: {error}") from None
                return _rows(path, zip(numbers, rows, strict=True), chosen)
    start = next((line.strip() for line in text.splitlines() if line.strip()), "")
    raise UmgError(
        f"{path} has no header with the columns {' and '.join(required)} "
        f"({f'it begins {start[:60]!r}' if start else 'it is empty'}): "
        f"add a first row such as {','.join(required)}."
    )


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        kind = path.suffix.lower() not in TEXTS and what_it_is(path)
        raise UmgError(f"{path} is {kind or NOT_UTF8}.") from error
    except OSError as error:
        raise UmgError(f"{path} cannot be read: {error.strerror}.") from error


def _lines(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # The empty line that is added ends up inside a cell if a quote is never closed.
    reader = csv.reader(io.StringIO(f"{text}\n\n"), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        raise UmgError(f"{path} line {number} is not CSV ({error}): check its quotes.") from error


def _positions(header: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, list[int]]:
    keys = [name_key(cell.strip("#*: ")) for cell in header]
    found = {
        # Beside `ground_truth`, a column `label` is a prediction.
        column: [at for at, key in enumerate(keys) if column == "label" and key in TRUTHS]
        or [at for at, key in enumerate(keys) if key == column]
        or [at for at, key in enumerate(keys) if key in others]
        for column, others in columns.items()
    }
    return {column: positions for column, positions in found.items() if positions}


def _choose(
    header: list[str], rows: list[list[str]], positions: dict[str, list[int]], wants_split: bool
) -> dict[str, int]:
    """One position for each column, by its heading and by what it holds."""
    taken = {at for column, found in positions.items() if column in CLAIMING for at in found}
    free = [at for at in range(len(header)) if at not in taken]
    if wants_split and (split := split_column(header, rows, free)) is not None:
        positions = positions | {"split": [split]}
    for column, (first, *others) in positions.items():
        if others:
            raise UmgError(
                f"both {header[first]!r} and {header[others[0]]!r} could be the {column} "
                f"column: call one of them {column}, and the other something else."
            )
    if "label" in positions:
        require_one_class(header, rows, positions["label"][0], free)
    return {column: at for column, (at,) in positions.items()}


def _body(
    path: Path, lines: Iterator[tuple[int, list[str]]], header: list[str]
) -> tuple[list[int], list[list[str]]]:
    """The line numbers and the rows below the header, each at least as long as it."""
    found = list(lines)
    if found and found[-1][1]:
        raise UmgError(f"{path} line {found[-1][0]}: a cell never ends: check its quotes.")
    numbers, rows = [], []
    for number, cells in found:
        if cells == header:  # files that were joined repeat it
            continue
        if surplus := next((cell for cell in cells[len(header) :] if cell), None):
            raise UmgError(
                f"{path} line {number}: {surplus!r} lies beyond the header's last column: "
                "put quotes around cells that hold the separator."
            )
        cells += [""] * (len(header) - len(cells))
        numbers.append(number)
        rows.append(cells)
    return numbers, rows


def _rows(
    path: Path, rows: Iterator[tuple[int, list[str]]], positions: dict[str, int]
) -> Iterator[tuple[int, Row]]:
    for number, cells in rows:
        row = {column: unescape_cell(cells[at]) for column, at in positions.items()}
        if broken := next((cell for cell in row.values() if "\n" in cell), None):
            raise UmgError(
                f"{path} line {number}: {broken[:60]!r} runs over several lines: check its quotes."
            )
        if any(row.values()):
            yield number, row
