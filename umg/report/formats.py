"""A table as HTML, CSV, Markdown and LaTeX. In each of them, a name stays text."""

import re
from decimal import Decimal
from html import escape
from pathlib import Path

from umg.files import write_csv, write_text
from umg.report.table import Table

NUMBER = re.compile(r"-?\d+\.\d+")
PROBLEM = re.compile(r"(\d+/\d+ )?(failed|missing|unfinished|damaged|incomplete)")
LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\ they would be arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "±": r"$\pm$",
}


def write_table(table: Table, stem: Path) -> None:
    write_text(stem.with_suffix(".md"), as_markdown(table))
    write_text(stem.with_suffix(".tex"), as_latex(table))
    # The caption is a column, so that the file stays one rectangle and still names its data.
    captions = [" ".join([table.title, *table.notes]), *[table.title] * len(table.rows)]
    rows = (
        [*row[: table.text_columns], *map(_as_number, row[table.text_columns :]), caption]
        for row, caption in zip(table.rows, captions, strict=False)
    )
    write_csv(stem.with_suffix(".csv"), [*table.flat_header(), "Caption"], rows)


def as_html(table: Table) -> str:
    def line(row: list[str], tag: str) -> str:
        cells = []
        for at, text in enumerate(row):
            kinds = {
                "text": at < table.text_columns,
                "edge": at in edges,
                "problem": PROBLEM.fullmatch(text),
            }
            classes = " ".join(filter(kinds.get, kinds))
            attribute = f' class="{classes}"' if classes else ""
            cells.append(f"<{tag}{attribute}>{escape(text)}</{tag}>")
        return f"<tr>{''.join(cells)}</tr>\n"

    edges = {columns[0] for group, columns in table.spans() if group}
    above = "".join(
        f'<th colspan="{len(at)}" class="{"group edge" if group else ""}">{escape(group)}</th>'
        for group, at in table.spans()
    )
    head = (f"<tr>{above}</tr>" if any(table.groups) else "") + line(table.header, "th")
    body, foot = ("".join(line(row, "td") for row in part) for part in _parts(table))
    notes = "".join(f"<li>{escape(note)}</li>" for note in table.notes)
    return (
        f'<p class="caption">{escape(table.title)}</p><div class="scroll"><table>'
        f"<thead>{head}</thead><tbody>{body}</tbody><tfoot>{foot}</tfoot></table></div>"
        f'<ul class="notes">{notes}</ul>'
    )


def as_markdown(table: Table) -> str:
    rule = [":--" if at < table.text_columns else "--:" for at in range(len(table.header))]
    header, *rows = ([*map(_markdown, row)] for row in (table.flat_header(), *table.rows))
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    notes = [f"- {_markdown(note)}" for note in table.notes]
    return "\n".join([f"**{_markdown(table.title)}**", "", *lines, "", *notes, ""])


def as_latex(table: Table) -> str:
    def line(row: list[str]) -> str:
        return " & ".join(map(_latex, row)) + r" \\"

    head = [line(table.header)]
    if any(table.groups):
        above = [rf"\multicolumn{{{len(at)}}}{{c}}{{{_latex(name)}}}" for name, at in table.spans()]
        rules = [
            rf"\cmidrule(lr){{{at[0] + 1}-{at[-1] + 1}}}" for name, at in table.spans() if name
        ]
        head = [" & ".join(above) + r" \\", "".join(rules), *head]
    body, foot = _parts(table)
    alignment = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{_latex(table.title)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", *head, r"\midrule", *map(line, body)),
            *([r"\midrule", *map(line, foot)] if foot else []),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\par\smallskip",
            rf"\parbox{{\linewidth}}{{\footnotesize {_latex(' '.join(table.notes))}}}",
            r"\end{table*}",
            "",
        ]
    )


def _parts(table: Table) -> tuple[list[list[str]], list[list[str]]]:
    end = len(table.rows) - table.summary_rows
    return table.rows[:end], table.rows[end:]


def _as_number(cell: str) -> object:
    """As text, a negative number would be escaped like a formula."""
    return Decimal(cell) if NUMBER.fullmatch(cell) else cell


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|$~])", r"\\\1", escape(" ".join(text.split()), quote=False))


def _latex(text: str) -> str:
    if NUMBER.fullmatch(text):
        return text.replace("-", "$-$")
    escaped = "".join(LATEX.get(character, character) for character in " ".join(text.split()))
    return escaped.replace("--", "-{}-")
