"""What a report holds, in the order of its page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from umg.metrics.bootstrap import Bootstrap
from umg.metrics.results import Grid, Result, grids
from umg.report import detail_tables as details
from umg.report.comparisons import interval_chart, sensor_chart, setting_charts
from umg.report.curves import det_chart, histogram_charts, roc_chart
from umg.report.drawing import Chart
from umg.report.embeddings import Cloud, embedding_chart, hardest_clouds
from umg.report.examples import error_charts, may_show_prints, synthesis_charts
from umg.report.headings import grid_name, origin
from umg.report.published import published_tables
from umg.report.quality_tables import quality_tables
from umg.report.table import Table
from umg.report.tables import headline_table

Item = Table | Chart | Cloud | str

RATE_TABLES = (
    details.rate_table,
    details.iso_table,
    details.species_table,
    details.validation_table,
)


@dataclass(frozen=True)
class Section:
    title: str
    origin: str
    prefix: str  # of its files' names
    parts: dict[str, list[Item]]  # by heading


def sections(results: Sequence[Result], private: bool, tsne_rows: int) -> Iterator[Section]:
    every = grids(results)
    for prefix, grid in _by_prefix(every).items():
        bootstrap = Bootstrap(grid)
        parts: dict[str, list[Item | None]] = {k: [*v] for k, v in _tables(bootstrap).items()}
        if grid.tested:
            parts["Results"] += [interval_chart(bootstrap), sensor_chart(grid, every)]
            parts["Results"] += setting_charts(bootstrap)
            parts["Curves"] = [det_chart(grid), roc_chart(grid), *histogram_charts(grid)]
            parts["All rates"] = parts.pop("All rates")  # below the curves
        parts["Embeddings"] = [*_embeddings(grid, tsne_rows)]
        if may_show_prints(grid, private):
            parts["Synthesis"] = [*synthesis_charts(grid)]
        elif any(result.record.has_generator for result in grid.results):
            parts["Synthesis"] = ["The patches come from real prints: --private shows them."]
        parts["Worst errors"] = [*error_charts(grid, private)]
        filled = {name: list(filter(None, items)) for name, items in parts.items() if any(items)}
        yield Section(grid_name(grid), origin(grid), prefix, filled)
    if tables := quality_tables(results):
        origins = "; ".join(dict.fromkeys(map(origin, every)))
        yield Section("Quality measures", origins, "", {"Tables": list(tables)})


def report_tables(results: Sequence[Result]) -> dict[str, Table]:
    """Every table of the report, by the name of its files."""
    return {
        prefix + table.name: table
        for prefix, grid in _by_prefix(grids(results)).items()
        for tables in _tables(Bootstrap(grid)).values()
        for table in filter(None, tables)
    } | {table.name: table for table in quality_tables(results)}


def _by_prefix(every: Sequence[Grid]) -> dict[str, Grid]:
    if len(every) == 1:
        return {"": every[0]}
    return {f"{at}-{grid.record.protocol}-": grid for at, grid in enumerate(every, 1)}


def _tables(bootstrap: Bootstrap) -> dict[str, list[Table | None]]:
    grid = bootstrap.grid
    tables = {
        "Results": [details.problem_table(grid), headline_table(grid), *published_tables(grid)]
    }
    if grid.tested:
        intervals = [details.comparison_table(bootstrap), details.interval_table(bootstrap)]
        tables["Uncertainty"] = [*intervals, details.seed_table(grid)]
        tables["All rates"] = [table(grid) for table in RATE_TABLES]
    return tables


def _embeddings(grid: Grid, rows: int) -> list[Item]:
    if not (clouds := hardest_clouds(grid, rows)):
        return []
    which = "These are the rows with the lowest TDR in the first arm; --tsne N shows more."
    return [embedding_chart(grid, clouds), *clouds, *([which] if rows < len(grid.rows) else [])]
