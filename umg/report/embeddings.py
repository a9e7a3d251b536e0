"""A 3D t-SNE of a detector's patch embeddings (Chugh & Jain, Figures 1 and 10)."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from matplotlib.lines import Line2D

from umg.metrics.rates import Floats
from umg.metrics.results import Grid, Result
from umg.parallel import progress
from umg.report.drawing import Chart, sheet
from umg.report.examples import read_arrays, spread
from umg.report.headings import joined, title

GROUP_COLOURS = {
    "live": "#0b6b3a",
    "known spoof": "#c62828",
    "unknown spoof": "#f2c200",
    "synthetic live": "#5fd38d",
    "synthetic spoof": "#ff8a3d",
}
MATERIAL_COLOURS = ("#6a3d9a", "#1f78b4", "#e377c2", "#17becf")
FEWEST_POINTS = 5
CAPTION = (
    "A sample of patches in each detector's own embedding space. Each view is fitted on its own: "
    "overlaps mean something, while axes and distances between clusters do not."
)


@dataclass(frozen=True)
class Cloud:
    title: str
    groups: dict[str, tuple[str, Floats]]  # each one's colour, and its points in the unit ball

    def as_json(self) -> list[dict[str, object]]:
        return [
            {"name": name, "colour": colour, "points": points.round(3).tolist()}
            for name, (colour, points) in self.groups.items()
        ]


def hardest_clouds(grid: Grid, rows: int) -> list[Cloud]:
    """The first and last arm's runs, on the rows where the first detects the fewest spoofs."""

    def tdr(row: str) -> float:
        values = grid.values(row, grid.arms[0], grid.tdr)
        return 2 if isinstance(values, str) else fmean(values)

    chosen = [
        next((one for one in grid.select(row, arm) if one.metrics and one.folder), None)
        for row in sorted(grid.rows, key=tdr)[:rows]
        for arm in spread(grid.arms, 2)
    ]
    runs = list(filter(None, chosen))
    return (
        list(filter(None, map(_project, progress("t-SNE", len(runs), "run", runs)))) if runs else []
    )


def _project(result: Result) -> Cloud | None:
    """None if the run has no embeddings to speak of."""
    arrays = read_arrays(result.folder, "embeddings")
    vectors = arrays.get("vector", np.empty((0, 0))).astype(np.float64)
    if len(vectors) < FEWEST_POINTS or not np.isfinite(vectors).all() or not vectors.std(0).any():
        return None
    from sklearn.manifold import TSNE  # slow to import, and score files never need it

    points = TSNE(
        3,
        perplexity=min(30, (len(vectors) - 1) / 3),
        init="pca" if vectors.shape[1] >= 3 else "random",
        max_iter=500,
        random_state=0,
    ).fit_transform(vectors)
    points = points.astype(np.float64) - np.median(points, axis=0)
    # A few strays would shrink everything else, so they are drawn at the rim.
    radii = np.linalg.norm(points, axis=1, keepdims=True)
    points /= np.maximum(radii, np.quantile(radii, 0.98) or 1)

    groups, materials = arrays["group"], arrays["material"]
    mixed = (result.config.get("synthesis") or {}).get("materials") or []
    found = {}
    for group, colour in GROUP_COLOURS.items():
        members = groups == group
        if group == "known spoof":  # Figure 10 tells the materials of a mixture apart
            for material, own_colour in zip(mixed, MATERIAL_COLOURS, strict=False):
                own = members & (materials == material)
                found[f"{group}: {material}"] = own_colour, points[own]
                members &= materials != material
        found[group] = colour, points[members]
    shown = {name: group for name, group in found.items() if len(group[1])}
    return Cloud(joined(result.row, result.arm), shown)


def embedding_chart(grid: Grid, clouds: Sequence[Cloud]) -> Chart:
    legend = {
        name: Line2D([], [], color=colour, marker="o", ls="", ms=5)
        for cloud in clouds
        for name, (colour, _) in cloud.groups.items()
    }
    figure, panels = sheet(
        title(grid, "3D t-SNE of patch embeddings"),
        [cloud.title for cloud in clouds],
        legend,
        columns=2,
        size=(4.2, 4.2),
        left=0.2,
        bottom=0.1,
        projection="3d",
    )
    for cloud, axes in zip(clouds, panels, strict=True):
        for colour, points in cloud.groups.values():
            axes.plot(*points.T, "o", color=colour, ms=3, alpha=0.75, mew=0)
        axes.set(xticklabels=[], yticklabels=[], zticklabels=[])
    return Chart("tsne", figure, CAPTION)
