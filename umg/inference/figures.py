"""An explanation as a picture. It shows the fingerprint."""

import textwrap
import warnings
from pathlib import Path
from typing import BinaryIO

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure, SubFigure

from umg.detectors.quality.figures import MAP_KEY, MAP_RANGES, draw_maps
from umg.inference.explanation import Explanation
from umg.inference.heat import COLOURS, LIVE, SPOOF, heat_map

PRINT_INCHES, QUALITY_INCHES, HEIGHT = 5.0, 7.5, 5.6


def explanation_figure(explanation: Explanation) -> Figure:
    """The print under its patch scores; beside it, the quality detector's reasons."""
    widths = [PRINT_INCHES, *[QUALITY_INCHES] * (explanation.quality is not None)]
    figure = Figure((sum(widths), HEIGHT), layout="constrained")
    left, *right = figure.subfigures(1, len(widths), squeeze=False, width_ratios=widths)[0]
    _draw_print(left, explanation)
    for side in right:
        _draw_quality(side, explanation)
    return figure


def quality_figure(explanation: Explanation) -> Figure:
    figure = Figure((QUALITY_INCHES, HEIGHT), layout="constrained")
    _draw_quality(figure, explanation)
    return figure


def save_png(figure: Figure, target: Path | BinaryIO) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # of a file's name
        figure.savefig(target, format="png", dpi=100)


def _draw_print(figure: SubFigure, explanation: Explanation) -> None:
    panel, scores = figure.subplots(), explanation.patch_scores
    panel.set_title(_title(explanation), fontsize=10, parse_math=False)
    panel.set_axis_off()
    figure.supxlabel(f"The model's training data: {explanation.origin}.", fontsize=8, wrap=True)
    if explanation.image is None:
        return
    if scores is None:
        panel.imshow(explanation.image, "gray", vmin=0, vmax=255)
        return
    poses = explanation.poses
    panel.imshow(heat_map(explanation.image, poses, scores))
    is_spoof = scores >= explanation.threshold
    for chosen, marker, colour in ((~is_spoof, "o", LIVE), (is_spoof, "X", SPOOF)):
        x, y, _ = poses[chosen].T
        panel.scatter(x, y, 55, colour, marker=marker, edgecolors="white")
    bar = figure.colorbar(ScalarMappable(cmap=COLOURS), ax=panel, location="bottom", shrink=0.8)
    bar.ax.axvline(explanation.threshold, color="black")
    whose = explanation.patches_by and f" by {explanation.patches_by}"
    bar.set_label(f"Patch score{whose}. Crosses reach the threshold.", fontsize=9)


def _title(explanation: Explanation) -> str:
    prediction = explanation.prediction
    name = prediction.path.name.encode(errors="replace").decode() if prediction.path else ""
    verdict = prediction.decision.replace("_", " ")
    if prediction.score is not None:
        verdict += f": score {prediction.score:.3f}, threshold {explanation.threshold:.3g}"
    lines = [
        name,
        verdict,
        prediction.reason,
        "Possible partial spoof: one region scores high." * prediction.partial_spoof,
        ", ".join(f"{n} {s:.2f} (weight {w:.2f})" for n, (w, s) in explanation.members.items()),
    ]
    return "\n".join(textwrap.fill(line, 56, max_lines=3) for line in lines if line)


def _draw_quality(figure: Figure | SubFigure, explanation: Explanation) -> None:
    assert explanation.quality is not None
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(2, 3))[:, 0]
    _draw_contributions(top.subplots(), explanation)
    panels = list(bottom.subplots(2, 4).flat)
    draw_maps(panels[: len(MAP_RANGES)], explanation.quality)
    for unused in panels[len(MAP_RANGES) :]:
        unused.remove()
    bottom.supxlabel(MAP_KEY, fontsize=8)


def _draw_contributions(panel: Axes, explanation: Explanation) -> None:
    terms = sorted(explanation.contributions.items(), key=lambda term: abs(term[1]))
    names = [f"{name.upper()} {explanation.measures[name]:.3g}" for name, _ in terms]
    values = [value for _, value in terms]
    bars = panel.barh(names, values, color=[SPOOF if value > 0 else LIVE for value in values])
    panel.bar_label(bars, fmt="%+.2f", padding=3, fontsize=8)
    reach = 1.2 * max(map(abs, values), default=1)
    panel.set_xlim(-reach, reach)
    panel.axvline(0, color="black", linewidth=0.8)
    panel.tick_params(labelsize=8)
    title = f"What each measure adds to the log-odds of a spoof (sum {sum(values):+.2f})"
    panel.set_title(title, fontsize=10)
