"""Figures of the scores themselves: DET and ROC curves, and histograms."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy.special import ndtri

from umg.data.samples import LABELS
from umg.metrics.rates import Floats
from umg.metrics.results import Grid, Result
from umg.report.drawing import Chart, keys, label_axes, say, sheet, style
from umg.report.headings import joined, percent, title

STEPS = 400  # a curve keeps one point for each step of this many along an axis
BINS = 40
PANELS_PER_SHEET = 24
DET_TICKS = (0.01, 0.1, 1, 5, 20, 50, 80, 95)
CLASS_COLOURS = {"live": "#009e73", "spoof": "#d55e00"}

Scale = Callable[[Floats], Floats]  # from rates to places on an axis


def det_chart(grid: Grid) -> Chart:
    def deviates(rates: Floats) -> Floats:
        return ndtri(np.clip(rates, low, 0.999))

    low, y_label = _lowest_rate(grid), "Spoofs called live, % (pooled APCER)"
    chart = _curve_chart(grid, "det", "Lower", y_label, deviates, lambda tdr: deviates(1 - tdr))
    ticks, limits = [tick for tick in DET_TICKS if tick >= 100 * low], ndtri([low, 0.98]) - 0.06
    for axes in chart.figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(ndtri(np.array(ticks) / 100), [f"{tick:g}" for tick in ticks])
        axes.set(xlim=limits, ylim=limits)
    return chart


def roc_chart(grid: Grid) -> Chart:
    def decades(rates: Floats) -> Floats:
        return np.log10(np.maximum(rates, low))

    low, y_label = _lowest_rate(grid), "Spoofs detected, % (TDR)"
    chart = _curve_chart(grid, "roc", "Upper", y_label, decades, lambda tdr: 100 * tdr)
    powers = range(round(math.log10(low)), 1)
    for axes in chart.figure.axes:
        axes.set_xticks(powers, [f"{100 * 10.0**power:g}" for power in powers])
        axes.set(xlim=(powers[0] - 0.05, 0), ylim=(-2, 102), yticks=range(0, 101, 25))
    return chart


def histogram_charts(grid: Grid) -> Iterator[Chart]:
    cells = [(row, arm) for row in grid.rows for arm in grid.arms]
    for start in range(0, len(cells), PANELS_PER_SHEET):
        shown = cells[start : start + PANELS_PER_SHEET]
        figure, panels = sheet(
            title(grid, "test scores"),
            [f"{row}\n{arm}".strip() for row, arm in shown],
            {label: Patch(color=colour, alpha=0.55) for label, colour in CLASS_COLOURS.items()},
            size=(2.1, 1.2) if len(shown) > 2 else (4.2, 2.4),
        )
        for (row, arm), axes in zip(shown, panels, strict=True):
            _histogram(axes, grid.select(row, arm))
        label_axes(figure, "Spoofness", "% of the class")
        caption = (
            "The dashed line is the threshold of ACE. Seeds are pooled. "
            "Scores in which higher means live are negated."
        )
        yield Chart("histograms", figure, caption)


def _histogram(axes: Axes, results: list[Result]) -> None:
    tests = [table for result in results for table in result.tests]
    if not tests:
        say(axes, _absence(results))
        return
    scores = {label: np.concatenate([one.scores_of(label) for one in tests]) for label in LABELS}
    low, high = min(map(np.min, scores.values())), max(map(np.max, scores.values()))
    edges = np.histogram_bin_edges([0, 1] if low >= 0 and high <= 1 else [low, high], BINS)
    for label, values in scores.items():
        shares = 100 * np.histogram(values, edges)[0] / len(values)
        axes.stairs(shares, edges, fill=True, color=CLASS_COLOURS[label], alpha=0.55)
    threshold = next(result.measures["threshold"] for result in results if result.metrics)
    axes.axvline(threshold, color="#333333", ls="--", lw=0.8)
    axes.locator_params(nbins=4)


def _absence(results: list[Result]) -> str:
    return "missing" if not results else "no test set" if results[0].metrics else results[0].problem


def _curve_chart(grid: Grid, name: str, better: str, y_label: str, x: Scale, y: Scale) -> Chart:
    """TDR on the scale `y` against FDR on the scale `x`, with a panel for each row."""
    side = {1: 4.6, 2: 4.0, 3: 2.9}.get(len(grid.rows), 2.1)
    columns = 3 if len(grid.rows) in (5, 6, 9) else 4
    heading = title(grid, f"{name.upper()} curves")
    figure, panels = sheet(heading, grid.rows, keys(grid.arms), columns, (side, side))
    for row, axes in zip(grid.rows, panels, strict=True):
        lacking = []
        for number, arm in enumerate(grid.arms):
            results = grid.select(row, arm)
            if (untested := [result for result in results if not result.tested]) or not results:
                lacking.append(joined(arm, _absence(untested)))
            for roc in (trials.roc for result in results for trials in result.trials):
                axes.plot(*_thinned(x(roc.fdr), y(roc.tdr)), lw=1.3, **style(number))
        if lacking:
            say(axes, "\n".join(lacking))
        axes.axvline(x(np.array(grid.fdr)).item(), color="#999999", ls=":", lw=1)
        axes.grid(color="#eeeeee", lw=0.6)
    label_axes(figure, "Lives called spoof, % (FDR, BPCER)", y_label)
    caption = (
        f"{better} left is better. The dotted line is FDR {percent(grid.fdr)}. Rates below "
        f"{percent(_lowest_rate(grid))}, and so 0, are drawn at the edge. Each seed, and each "
        "direction of a swap, has its own curve."
    )
    return Chart(name, figure, caption)


def _lowest_rate(grid: Grid) -> float:
    largest = max((len(table) for one in grid.results for table in one.tests), default=1)
    return 1e-4 if largest > 5000 or grid.fdr < 1e-3 else 1e-3


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The points on either side of each visible step."""
    cells = [np.round(STEPS * values / (np.ptp(values) or 1)) for values in (x, y)]
    moves = (np.diff(cells[0]) != 0) | (np.diff(cells[1]) != 0)
    kept = np.r_[True, moves] | np.r_[moves, True]
    return x[kept], y[kept]
