"""What a synthesis kept of its content, and how far it moved the style. docs/synthesis.md."""

import importlib.util
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from umg.data.pairs import Pairs
from umg.data.store import Indices, PatchSet, join
from umg.generator.synthesis import Synthetic
from umg.generator.texture import describe_texture, fine_detail
from umg.prints.minutiae import mindtct
from umg.prints.orientation import cell_means, ridge_band, ridge_flow
from umg.prints.patches import PATCH_SIZE
from umg.prints.reading import Grey

Fidelity = dict[str, Any]

JUDGED = 256  # synthetic patches
JUDGED_FOR_MINUTIAE = 96
REAL_PATCHES = 1200  # for the classifier, in all
CELL = 8
MIN_COHERENCE = 0.3  # below it, the content has no orientation to keep
MIN_AMPLITUDE = 1.0
MINUTIA_MARGIN = 16  # nearer the edge, ridges end because the patch does
MINUTIA_DISTANCE, MINUTIA_DEGREES = 10, 30


def judge(synthetic: Synthetic, pairs: Pairs) -> Fidelity:
    chosen = np.random.default_rng(0).permutation(len(synthetic.patches))[:JUDGED]
    content, style, made = (
        side.read(chosen) for side in (synthetic.content, synthetic.style, synthetic.patches)
    )
    few = slice(JUDGED_FOR_MINUTIAE)
    return {
        "patches_judged": len(chosen),
        "orientation_error_degrees": orientation_error(content, made),
        "minutiae_kept": minutiae_kept(content[few], made[few]),
        **fine_detail_kept(content, made),
        "style_moved": style_moved(content, style, made),
        "classifier": _classify(synthetic, pairs, chosen),
    }


def orientation_error(content: Grey, made: Grey) -> float | None:
    """The mean angle between the ridges of the two, in degrees, where the content has any."""
    turns = []
    for bands in zip(map(ridge_band, content), map(ridge_band, made), strict=True):
        before, after = (ridge_flow(band, CELL, 1) for band in bands)
        ridged = cell_means(np.abs(bands[0]), CELL, 1) > MIN_AMPLITUDE
        turns.append((after.angle - before.angle)[ridged & (before.coherence > MIN_COHERENCE)])
    errors = _folded(np.degrees(np.concatenate(turns)), 180)
    return float(errors.mean()) if len(errors) else None


def minutiae_kept(content: Grey, made: Grey) -> float | None:
    """The share of the content's minutiae that MINDTCT finds again, where it is installed."""
    if importlib.util.find_spec("nbis") is None:
        return None
    kept: list[bool] = []
    for before, after in zip(map(mindtct, content), map(mindtct, made), strict=True):
        inner = (np.abs(before[:, :2] - PATCH_SIZE / 2) < PATCH_SIZE / 2 - MINUTIA_MARGIN).all(1)
        x, y, angle, _ = np.moveaxis(before[inner, None] - after, 2, 0)
        near = (np.hypot(x, y) <= MINUTIA_DISTANCE) & (_folded(angle, 360) <= MINUTIA_DEGREES)
        kept.extend(near.any(1))
    return float(np.mean(kept)) if kept else None


def fine_detail_kept(content: Grey, made: Grey) -> dict[str, float]:
    """Its energy, and whether it is still the content's: noise would keep the energy too."""
    before, after = fine_detail(content), fine_detail(made)
    old, new = ((np.abs(side) ** 2).sum(1) + 1e-6 for side in (before, after))
    shared = (before * after.conj()).real.sum(1) / np.sqrt(old * new)
    return {
        "fine_energy_kept": float(np.median(new / old)),
        "fine_correlation": float(np.median(shared)),
    }


def style_moved(content: Grey, style: Grey, made: Grey) -> float | None:
    """How far the texture went along the line from the content's, 0, to the style's, 1."""
    start, goal, reached = map(describe_texture, (content, style, made))
    spread = np.concatenate([start, goal]).std(0) + 1e-3
    wanted, moved = (goal - start) / spread, (reached - start) / spread
    return float((moved * wanted).sum() / (wanted**2).sum()) if wanted.any() else None


def as_text(fidelity: Fidelity) -> str:
    lines = {
        "ridges turned by {:.1f} degrees": fidelity["orientation_error_degrees"],
        "{:.0%} of minutiae kept": fidelity["minutiae_kept"],
        "{:.0%} of fine energy kept": fidelity["fine_energy_kept"],
        "style moved {:.0%} of the way": fidelity["style_moved"],
    }
    if classifier := fidelity["classifier"]:
        lines[f"{{:.0%}} classed as the style's {classifier['of']}"] = classifier["as_style"]
    return ", ".join(line.format(value) for line, value in lines.items() if value is not None)


def _classify(synthetic: Synthetic, pairs: Pairs, chosen: Indices) -> dict[str, Any] | None:
    """What a classifier of real patches makes of the synthetic ones. Lives have no classes."""
    across = pairs.across
    real = join([pairs.content, pairs.style]) if across else pairs.content

    def classes(side: PatchSet) -> NDArray[np.str_]:
        targets = set(pairs.style.prints)
        names = [str(p in targets) if across else p.sample.material for p in side.prints]
        return np.array(names)[side.owners]

    known, rng = classes(real), np.random.default_rng(0)
    pools = [np.flatnonzero(known == name) for name in np.unique(known)]
    drawn = np.concatenate([rng.permutation(p)[: REAL_PATCHES // len(pools) + 1] for p in pools])
    held = real.owners[drawn] % 4 == 3  # whole images, since their patches overlap
    if len(set(known[drawn[~held]])) < 2 or not held.any():
        return None
    textures = describe_texture(real.read(drawn))
    model = make_pipeline(
        StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000)
    ).fit(textures[~held], known[drawn[~held]])
    before, after = (
        model.predict(describe_texture(side.read(chosen)))
        for side in (synthetic.content, synthetic.patches)
    )
    wanted = classes(synthetic.style)[chosen]
    return {
        "of": "sensor" if across else "material",
        "accuracy_on_real": float(model.score(textures[held], known[drawn[held]])),
        "as_style_before": float((before == wanted).mean()),
        "as_style": float((after == wanted).mean()),
    }


def _folded(degrees: NDArray[Any], period: int) -> NDArray[Any]:
    return np.abs((degrees + period / 2) % period - period / 2)
