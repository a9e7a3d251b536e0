"""The paper's pictures of style transfer (Figures 4 and 5)."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from umg.data.store import PatchSet
from umg.files import atomic_path
from umg.generator.synthesis import Synthesizer
from umg.prints.patches import PATCH_SIZE
from umg.prints.reading import Grey

Examples = Mapping[str, Grey]

ALPHAS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
STRIP_ROWS = 4
UNNAMED_EXAMPLES = 5
MAX_EXAMPLES = 16
GAP = 4


def examples(patches: PatchSet, name: str, seed: int) -> Examples:
    """A patch of each material, or a few called `name` where there are no materials to compare."""
    rng = np.random.default_rng(seed)
    materials = np.array([sample.material for sample in patches.samples])[patches.owners]
    pools = {str(material): np.flatnonzero(materials == material) for material in set(materials)}
    if len(pools) < 2:
        pools = {f"{name} {n + 1}": np.arange(len(patches)) for n in range(UNNAMED_EXAMPLES)}
    return {
        title or "unnamed": _best_covered(patches.read(rng.choice(pools[title], 5)))
        for title in sorted(pools)[:MAX_EXAMPLES]
    }


def draw_grid(
    file: Path, synthesizer: Synthesizer, contents: Examples, styles: Examples, origin: str
) -> None:
    alpha, columns = synthesizer.settings.alpha, np.stack(list(styles.values()))
    rows = [[np.full_like(columns[0], 255), *columns]]
    for content in contents.values():
        rows.append(
            [content, *synthesizer.restyle(np.stack([content] * len(columns)), columns, alpha)]
        )
    title = f"Each row's content in each column's style, alpha {alpha:g}\nData: {origin}"
    _draw(file, rows, ["", *contents], ["", *styles], title)


def draw_alpha_strip(
    file: Path, synthesizer: Synthesizer, contents: Examples, styles: Examples, origin: str
) -> None:
    pairs = list(zip(contents, reversed(list(styles)), strict=False))[:STRIP_ROWS]
    content = np.stack([contents[name] for name, _ in pairs])
    style = np.stack([styles[name] for _, name in pairs])
    columns = [content, *(synthesizer.restyle(content, style, alpha) for alpha in ALPHAS), style]
    _draw(
        file,
        list(zip(*columns, strict=True)),
        [f"{first}\nto {second}" for first, second in pairs],
        ["content", *(f"alpha {alpha:g}" for alpha in ALPHAS), "style"],
        f"The extent of style transfer\nData: {origin}",
    )


def _best_covered(candidates: Grey) -> Grey:
    """The patch with ridges in all four quarters, rather than a stretch of background."""
    half = PATCH_SIZE // 2
    quarters = candidates.reshape(-1, 2, half, 2, half).std(axis=(2, 4))
    return candidates[(quarters.min(axis=(1, 2)) / (quarters.max(axis=(1, 2)) + 1)).argmax()]


def _draw(
    file: Path,
    cells: Sequence[Sequence[Grey]],
    rows: Sequence[str],
    columns: Sequence[str],
    title: str,
) -> None:
    sheet = np.block([[np.pad(p, GAP // 2, constant_values=255) for p in row] for row in cells])
    figure = Figure((sheet.shape[1] / 100, sheet.shape[0] / 100), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1), frameon=False)
    axes.imshow(sheet, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
    axes.xaxis.tick_top()
    axes.tick_params(length=0, labelsize=8)
    for axis, names in ((axes.xaxis, columns), (axes.yaxis, rows)):
        labels = [textwrap.fill(name.replace("_", " "), 14) for name in names]
        axis.set_ticks((np.arange(len(names)) + 0.5) * (PATCH_SIZE + GAP), labels, parse_math=False)
    axes.set_title(title, fontsize=11)
    with atomic_path(file) as draft:
        figure.savefig(draft, bbox_inches="tight")
