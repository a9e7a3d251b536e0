"""What a report holds, in the order of its page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from umg.metrics.bootstrap import Bootstrap
from umg.metrics.results import Grid, Result, grids
from umg.parallel import progress
from umg.report import detail_tables
from umg.report.comparisons import interval_chart, sensor_chart, setting_charts
from umg.report.curves import det_chart, histogram_charts, roc_chart
from umg.report.drawing import Chart
from umg.report.embeddings import Cloud, embedding_chart, hardest_runs, project
from umg.report.examples import error_charts, may_show_prints, synthesis_charts
from umg.report.published import published_tables
from umg.report.quality_tables import quality_tables
from umg.report.table import Table
from umg.report.tables import headline_table

Item = Table | Chart | Cloud | str


@dataclass(frozen=True)
class Section:
    title: str
    origin: str
    prefix: str  # of its files' names
    parts: dict[str, list[Item]]  # by heading


def sections(results: Sequence[Result], private: bool, tsne_rows: int) -> Iterator[Section]:
    every = grids(results)
    for prefix, grid in zip(_prefixes(every), every, strict=True):
        bootstrap = Bootstrap(grid)
        headline, uncertainty, rates = _tables(grid, bootstrap)
        parts: dict[str, Sequence[Item | None]] = {"Results": [_run_table(grid), *headline]}
        if any(result.tested for result in grid.results):
            charts = [interval_chart(bootstrap), sensor_chart(grid, every)]
            parts["Results"] = [*parts["Results"], *charts, *setting_charts(bootstrap)]
            parts["Uncertainty"] = uncertainty
            parts["Curves"] = [det_chart(grid), roc_chart(grid), *histogram_charts(grid)]
            parts["All rates"] = rates
        parts["Embeddings"] = _embeddings(grid, tsne_rows)
        parts["Synthesis"] = list(synthesis_charts(grid, private))
        if not may_show_prints(grid, private) and _has_generator(grid):
            parts["Synthesis"] = ["The patches come from real prints: --private shows them."]
        parts["Worst errors"] = list(error_charts(grid, private))
        filled = {name: [item for item in items if item] for name, items in parts.items()}
        yield Section(grid.name, grid.origin, prefix, {k: v for k, v in filled.items() if v})
    if tables := _quality_tables(results):
        origins = "; ".join(dict.fromkeys(grid.origin for grid in every))
        yield Section("Quality measures", origins, "", {"Tables": list(tables)})


def report_tables(results: Sequence[Result]) -> dict[str, Table]:
    """Every table of the report, by the name of its files."""
    every, named = grids(results), dict[str, Table]()
    for prefix, grid in zip(_prefixes(every), every, strict=True):
        headline, uncertainty, rates = _tables(grid, Bootstrap(grid))
        for table in filter(None, [_run_table(grid), *headline, *uncertainty, *rates]):
            named[prefix + table.name] = table
    return named | {table.name: table for table in _quality_tables(results)}


def _prefixes(every: Sequence[Grid]) -> list[str]:
    return [f"{at}-{grid.protocol}-" * (len(every) > 1) for at, grid in enumerate(every, 1)]


def _tables(grid: Grid, bootstrap: Bootstrap) -> tuple[list[Table], list[Table], list[Table]]:
    """The headline, its uncertainty, and the other rates."""
    headline = [headline_table(grid), *published_tables(grid)]
    if not any(result.tested for result in grid.results):
        return headline, [], []
    uncertainty = [
        detail_tables.comparison_table(bootstrap),
        detail_tables.interval_table(bootstrap),
        detail_tables.seed_table(grid),
    ]
    rates = [
        detail_tables.rate_table(grid),
        detail_tables.iso_table(grid),
        detail_tables.species_table(grid),
        detail_tables.validation_table(grid),
    ]
    return headline, list(filter(None, uncertainty)), list(filter(None, rates))


def _quality_tables(results: Sequence[Result]) -> list[Table]:
    tables = enumerate(quality_tables(results), 1)
    return [replace(table, name=f"quality-{number}") for number, table in tables]


def _run_table(grid: Grid) -> Table | None:
    rows = [[r.row, r.arm, r.problem, r.reason] for r in grid.results if r.metrics is None]
    title = grid.title(f"{len(rows)} of {len(grid.results)} runs have no result")
    header = [grid.row_heading, "Arm", "Status", "Reason"]
    notes = ["Repeat the sweep's command to finish them. A mean that lacks a run is withheld."]
    return Table(title, header, rows, notes, text_columns=4, name="problems") if rows else None


def _has_generator(grid: Grid) -> bool:
    return any(result.description["generator"] == "umg" for result in grid.results)


def _embeddings(grid: Grid, rows: int) -> list[Item]:
    runs = hardest_runs(grid, rows)
    if not runs:
        return []
    clouds = list(filter(None, map(project, progress("t-SNE", len(runs), "run", runs))))
    if not clouds:
        return []
    which = "These are the rows with the lowest TDR in the first arm; --tsne N shows more."
    return [embedding_chart(grid, clouds), *clouds, *[which] * (rows < len(grid.rows))]
