"""Single figures, for notebooks."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from umg.errors import UmgError
from umg.metrics.bootstrap import Bootstrap
from umg.metrics.results import Grid, Result, grids
from umg.report.comparisons import interval_chart
from umg.report.curves import det_chart, roc_chart
from umg.report.embeddings import embedding_chart, hardest_clouds


def det_figure(results: Sequence[Result]) -> Figure:
    return det_chart(_one_grid(results)).figure


def roc_figure(results: Sequence[Result]) -> Figure:
    return roc_chart(_one_grid(results)).figure


def interval_figure(results: Sequence[Result]) -> Figure:
    """TDR and ACE of every row and arm, with error bars."""
    return interval_chart(Bootstrap(_one_grid(results))).figure


def tsne_figure(results: Sequence[Result], rows: int = 1) -> Figure:
    """The first and the last arm, on so many of the hardest rows."""
    grid = _one_grid(results)
    if not (clouds := hardest_clouds(grid, rows)):
        raise UmgError("These results hold no embeddings: load a run of a patch CNN.")
    return embedding_chart(grid, clouds).figure


def _one_grid(results: Sequence[Result]) -> Grid:
    if len(found := grids(results)) != 1:
        raise UmgError(
            f"These results span {len(found)} data sets or protocols: pass those of one."
        )
    return found[0]
