"""The tables that `umg train` prints and writes when its jobs have ended."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from umg.files import write_csv, write_text
from umg.metrics.bootstrap import Bootstrap
from umg.metrics.results import Result, grids
from umg.report.detail_tables import comparison_table, interval_table
from umg.report.loading import load_results
from umg.report.quality_tables import draw_subset_curves, quality_tables
from umg.report.tables import result_tables


def summarise_run(folder: Path) -> str:
    results = load_results(folder, private=True)
    draw_subset_curves(results, folder / "quality" / "subset_curves.png")
    return _as_text(results)


def summarise_sweep(folder: Path, failures: Sequence[str]) -> tuple[str, list[dict[str, Any]]]:
    """Write table.txt and table.csv. Returns the text, and table.csv's lines in shareable form."""
    results = load_results(folder, private=True)
    text = "\n\n".join([_as_text(results), *_uncertainty(results)])
    draw_subset_curves(results, folder / "subset_curves.png")
    write_text(folder / "table.txt", "\n".join([text, *failures, ""]))
    rows = [result.flat() for result in results]
    write_csv(folder / "table.csv", list(rows[0]), (list(row.values()) for row in rows))
    return text, rows


def _as_text(results: Sequence[Result]) -> str:
    return "\n\n".join(t.text() for t in (*result_tables(results), *quality_tables(results)))


def _uncertainty(results: Sequence[Result]) -> Iterator[str]:
    """Whoever pays for several seeds wants to know which differences are real."""
    for grid in grids(results):
        repeated = any(len(grid.seeds(arm)) > 1 for arm in grid.arms)
        if repeated and any(result.tested for result in grid.results):
            bootstrap = Bootstrap(grid)
            tables = filter(None, [interval_table(bootstrap), comparison_table(bootstrap)])
            yield from (table.text() for table in tables)
