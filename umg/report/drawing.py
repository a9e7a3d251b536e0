"""What all figures share: a sheet of panels, the colours, and saving."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from umg.files import atomic_path

# Okabe and Ito's colours, which readers with a colour deficiency can tell apart.
COLOURS = ("#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ("-", "--", ":", "-.")
LINE = 0.19  # inches for a line of the title or the legend
CHARACTER = 0.07  # and about this for a character


@dataclass(frozen=True)
class Chart:
    name: str  # of its file
    figure: Figure
    caption: str


def plain(text: str) -> str:
    """Keep matplotlib from reading a name as mathematics."""
    return text.replace("$", r"\$")


def wrapped(text: str, inches: float) -> str:
    lines = (textwrap.fill(line, int(inches / CHARACTER)) for line in text.splitlines())
    return plain("\n".join(lines))


def style(number: int) -> dict[str, Any]:
    dashes, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[dashes % len(DASHES)]}


def keys(names: Sequence[str]) -> dict[str, Artist]:
    """Legend entries in the styles of `style`."""
    return {name: Line2D([], [], **style(at)) for at, name in enumerate(names) if name}


def sheet(
    title: str,
    panels: Sequence[str],
    legend: Mapping[str, Artist],
    columns: int = 4,
    size: tuple[float, float] = (2.1, 1.9),
    left: float = 0.7,
    bottom: float = 0.6,
    gap: tuple[float, float] = (0.4, 0.35),
    projection: str | None = None,
) -> tuple[Figure, list[Axes]]:
    """Titled panels of `size` inches. A fixed layout saves far faster than an automatic one."""
    columns = min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    width = left + columns * (size[0] + gap[0]) - gap[0] + 0.25
    title = wrapped(title, (width - 0.2) / 1.15)
    names = [wrapped(name, size[0] + gap[0] / 2) for name in panels]
    above = 0.16 * max(len(name.splitlines()) for name in names) + 0.05
    entry = max(map(len, legend), default=0) * CHARACTER + 0.6
    across = max(1, int((width - 0.2) / entry))
    heading = 0.15 + LINE * len(title.splitlines())
    top = heading + LINE * math.ceil(len(legend) / across) + 0.15
    height = top + rows * (above + size[1] + gap[1]) - gap[1] + bottom

    figure = Figure((width, height))
    figure.text(0.1 / width, 1 - 0.1 / height, title, va="top", fontsize=10)
    if legend:
        figure.legend(
            list(legend.values()),
            [plain(name) for name in legend],
            loc="upper left",
            bbox_to_anchor=(0, 1 - (heading - 0.05) / height),
            ncols=across,
            frameon=False,
            fontsize=8.5,
        )
    every = []
    for number, name in enumerate(names):
        row, column = divmod(number, columns)
        x = left + column * (size[0] + gap[0])
        y = bottom + (rows - 1 - row) * (above + size[1] + gap[1])
        box = (x / width, y / height, size[0] / width, size[1] / height)
        axes = figure.add_axes(box, projection=projection)
        axes.set_title(name, fontsize=8.5, y=1, pad=4)
        axes.tick_params(labelsize=8, length=2, color="#999999")
        axes.spines[:].set_color("#bbbbbb")
        every.append(axes)
    return figure, every


def label_axes(figure: Figure, x: str, y: str) -> None:
    width, height = figure.get_size_inches()
    boxes = [axes.get_position() for axes in figure.axes]
    middle = (min(box.y0 for box in boxes) + max(box.y1 for box in boxes)) / 2
    figure.supxlabel(x, fontsize=9, x=0.5 + 0.22 / width, y=0.1 / height)
    figure.supylabel(y, fontsize=9, x=0.1 / width, y=middle)


def say(axes: Axes, text: str) -> None:
    """Words about a panel's missing data."""
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8}
    place = {"ha": "center", "va": "center", "transform": axes.transAxes}
    axes.text(0.5, 0.5, plain(text), place, color="#b3261e", fontsize=8, bbox=box)


def save_pdf(figure: Figure, file: Path) -> None:
    with atomic_path(file) as draft:
        _save(figure, draft, "pdf", {"CreationDate": None}, 200)


def as_svg(figure: Figure) -> str:
    """An element to put straight into a page."""
    text = io.StringIO()
    _save(figure, text, "svg", dict.fromkeys(("Creator", "Date", "Format", "Type")), 110)
    svg = text.getvalue()
    svg = re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg[svg.index("<svg") :], count=2)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)  # they would repeat from figure to figure
    return re.sub(r"\s*\n\s*", " ", svg)


def _save(
    figure: Figure, target: Path | io.StringIO, kind: str, metadata: dict[str, None], dpi: int
) -> None:
    # Text stays text: journals refuse Type 3 fonts, and browsers have glyphs that we lack.
    settings: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "umg"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(target, format=kind, metadata=metadata, dpi=dpi)
