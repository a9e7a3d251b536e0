"""Reports on runs, sweeps and score files. Nothing here imports torch."""

from umg.metrics.results import results_frame
from umg.report.contents import report_tables
from umg.report.figures import det_figure, interval_figure, roc_figure, tsne_figure
from umg.report.formats import as_html, as_latex, as_markdown
from umg.report.loading import load_results
from umg.report.writing import write_report

__all__ = [
    "as_html",
    "as_latex",
    "as_markdown",
    "det_figure",
    "interval_figure",
    "load_results",
    "report_tables",
    "results_frame",
    "roc_figure",
    "tsne_figure",
    "write_report",
]
