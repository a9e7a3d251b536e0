"""What the measures see in a print (Galbally et al., Figures 3 to 7)."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from umg.files import atomic_path
from umg.prints.quality import Quality

COLUMNS = 7
ACCENT, SECOND, BACKGROUND = "#d55e00", "#0072b2", "#cfe0ee"
MAP_RANGES = {"ocl": 1, "loq": 45, "cof": 1, "lcs1": 1, "lcs2": 1, "a": 1, "var": 1}
MAP_KEY = "Maps run from black at 0 to white at 1 (LOQ: 45°); blue blocks have no value."
SPECTRUM_DECADES = 6


def draw_block_maps(file: Path, examples: Mapping[str, Quality], title: str) -> None:
    """Two rows of panels for each example. The picture shows the fingerprints."""
    figure = Figure((2.2 * COLUMNS, 5 * len(examples) + 0.6))
    figure.subplots_adjust(0.02, 0.06, 0.99, 0.9, 0.22, 0.35)
    grid = figure.subplots(2 * len(examples), COLUMNS, squeeze=False).reshape(len(examples), -1)
    for (name, quality), row in zip(examples.items(), grid, strict=True):
        panels = iter(row)
        _outline(next(panels), quality, name)
        _directions(next(panels), quality)
        _spectrum(next(panels), next(panels), quality)
        _wave(next(panels), next(panels), next(panels), quality)
        draw_maps(panels, quality)
    figure.suptitle(f"{title}\n{MAP_KEY}", parse_math=False)
    with atomic_path(file) as draft:
        figure.savefig(draft, dpi=90)


def draw_maps(panels: Iterable[Axes], quality: Quality) -> None:
    """One of `MAP_RANGES` in each panel."""
    for measure, panel in zip(MAP_RANGES, panels, strict=True):
        panel.set_facecolor(BACKGROUND)
        panel.imshow(quality.maps[measure], "gray", vmin=0, vmax=MAP_RANGES[measure])
        _name_picture(panel, f"{measure.upper()} {quality.values[measure]:.2f}")


def _outline(panel: Axes, quality: Quality, name: str) -> None:
    panel.imshow(quality.image, "gray", vmin=0, vmax=255)
    if not quality.mask.all():
        panel.contour(quality.mask, [0.5], colors=ACCENT, linewidths=1)
    values = quality.values
    _name_picture(panel, f"{name}\nMEAN {values['mean']:.0f}, STD {values['std']:.0f}")


def _directions(panel: Axes, quality: Quality) -> None:
    blocks = quality.blocks
    y, x = blocks.centres.T
    dx, dy = 0.4 * blocks.side * np.array([np.cos(blocks.angle), -np.sin(blocks.angle)])
    panel.imshow(quality.image, "gray", vmin=0, vmax=255, alpha=0.4)
    gaps = np.full(len(x), np.nan)
    panel.plot(np.c_[x - dx, x + dx, gaps].ravel(), np.c_[y - dy, y + dy, gaps].ravel(), ACCENT)
    _name_picture(panel, "Direction field")


def _spectrum(picture: Axes, bands: Axes, quality: Quality) -> None:
    half = np.log10(np.fft.fftshift(quality.power, axes=0) + 1)
    whole = np.hstack([half[::-1, :0:-1], half])
    picture.imshow(whole, "gray", vmin=whole.max() - SPECTRUM_DECADES, extent=(0, 1, 0, 1))
    _name_picture(picture, "Power spectrum")
    bands.plot(np.arange(len(quality.band_shares)) + 1, quality.band_shares, SECOND)
    _name_plot(bands, f"Energy shares: E {quality.values['e']:.2f}", "band")


def _wave(picture: Axes, profile: Axes, levels: Axes, quality: Quality) -> None:
    waves = quality.waves
    block = np.argsort(waves.clarity)[len(waves.clarity) // 2]
    crop, ridge = waves.crops[block], waves.profile[block] < waves.line[block]
    picture.imshow(crop, "gray", vmin=0, vmax=255)
    _name_picture(picture, "Block of median clarity")
    profile.plot(waves.profile[block], SECOND)
    profile.plot(waves.line[block], ACCENT)
    _name_plot(profile, "Its wave and fitted line", "column")
    for name, columns, colour in (("ridges", ridge, SECOND), ("valleys", ~ridge, ACCENT)):
        counts, edges = np.histogram(crop[:, columns], 32, (0, 256))
        levels.stairs(counts, edges, fill=True, color=colour, alpha=0.6, label=name)
    levels.legend(fontsize=7, frameon=False)
    _name_plot(levels, f"Its overlap: {1 - waves.clarity[block]:.2f}", "grey level")


def _name_picture(panel: Axes, title: str) -> None:
    panel.set_title(title, fontsize=9, parse_math=False)
    panel.set(xticks=[], yticks=[])


def _name_plot(panel: Axes, title: str, unit: str) -> None:
    panel.set_title(title, fontsize=9)
    panel.set_xlabel(unit, fontsize=8, labelpad=1)
    panel.tick_params(labelsize=7)
