"""The one model behind every table, and its form for a terminal."""

import itertools
import textwrap
from dataclasses import dataclass, field

WIDTH = 100
NARROWEST_TEXT = 24
GAP = "  "


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    groups: list[str] = field(default_factory=list)  # a heading above each column; equal ones merge
    text_columns: int = 1  # the first so many name the row; the others hold figures
    summary_rows: int = 0  # the last so many
    name: str = ""  # of its files

    def spans(self) -> list[tuple[str, list[int]]]:
        """Each upper heading, with its columns."""
        groups = self.groups or [""] * len(self.header)
        runs = itertools.groupby(range(len(groups)), groups.__getitem__)
        return [(group, list(columns)) for group, columns in runs]

    def flat_header(self) -> list[str]:
        pairs = itertools.zip_longest(self.groups, self.header)
        return [f"{group}: {heading}" if group else heading for group, heading in pairs]

    def text(self) -> str:
        """Groups of columns that do not fit side by side go one below the other."""
        (_, lead), *spans = self.spans()
        blocks: list[list[tuple[str, list[int]]]] = [[]]
        for span in spans:
            columns = [*lead, *(at for _, group in (*blocks[-1], span) for at in group)]
            if blocks[-1] and _span([self._width(at) for at in columns]) > WIDTH:
                blocks.append([])
            blocks[-1].append(span)
        body = "\n\n".join(self._block([("", lead), *block]) for block in blocks)
        notes = [textwrap.fill(note, WIDTH, subsequent_indent="  ") for note in self.notes]
        return "\n".join([self.title, body, *notes])

    def __str__(self) -> str:
        return self.text()

    def _width(self, column: int) -> int:
        cells = [*_wrap(self.header[column], 9), *(row[column] for row in self.rows)]
        return max(map(len, cells))

    def _block(self, spans: list[tuple[str, list[int]]]) -> str:
        widths = {at: self._width(at) for _, columns in spans for at in columns}
        widest = max(range(self.text_columns), key=widths.__getitem__)
        room = widths[widest] + WIDTH - _span(list(widths.values()))
        widths[widest] = min(widths[widest], max(room, NARROWEST_TEXT))

        def lines(row: list[str], heading: bool = False) -> list[str]:
            cells = [_wrap(row[at], width) for at, width in widths.items()]
            aligns = [str.ljust if at < self.text_columns else str.rjust for at in widths]
            return [
                GAP.join(a(c, w) for a, c, w in zip(aligns, line, widths.values(), strict=True))
                for line in _side_by_side(cells, heading)
            ]

        rooms = [_span([widths[at] for at in columns]) for _, columns in spans]
        above = [_wrap(group, room) for (group, _), room in zip(spans, rooms, strict=True)]
        top = [GAP.join(map(str.rjust, line, rooms)) for line in _side_by_side(above, True)]
        rule = GAP.join("-" * width for width in widths.values())
        body = [line for row in self.rows for line in lines(row)]
        everything = [*top, *lines(self.header, heading=True), rule, *body]
        return "\n".join(line.rstrip() for line in everything if line.strip())


def _span(widths: list[int]) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1)


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]


def _side_by_side(cells: list[list[str]], at_bottom: bool) -> list[tuple[str, ...]]:
    step = -1 if at_bottom else 1
    return list(itertools.zip_longest(*(cell[::step] for cell in cells), fillvalue=""))[::step]
