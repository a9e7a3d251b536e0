"""Many images, with progress and a count of the decisions."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from umg.data.readers.resolution import SAMPLED, contradiction, ridge_period
from umg.data.store import SHOWN_NON_RESPONSES
from umg.files import atomic_path
from umg.inference.captures import Capture
from umg.inference.predictor import Prediction, Predictor
from umg.parallel import progress

log = logging.getLogger(__name__)


def predict_with_progress(
    predictor: Predictor, captures: Sequence[Capture]
) -> Iterator[Prediction]:
    decisions: Counter[str] = Counter()
    remarks, partial = [], 0
    periods: dict[int, list[float | None]] = defaultdict(list)
    for one in progress("Predicting", len(captures), "image", predictor.predict_all(captures)):
        decisions[one.decision] += 1
        partial += one.partial_spoof
        if one.reason and decisions[one.decision] <= SHOWN_NON_RESPONSES:
            remarks.append(f"{one.path}: {one.reason}")
        if one.item.pixels is not None and len(periods[one.item.sample.dpi]) < SAMPLED:
            periods[one.item.sample.dpi].append(ridge_period(one.item.pixels))
        yield one
    doubts = (contradiction(found, dpi) for dpi, found in periods.items())
    remarks += [f"{doubt}: give the images' resolution with --dpi." for doubt in doubts if doubt]
    for remark in remarks:  # after the bar, which they would break
        log.warning("%s", remark)
    counts = ", ".join(f"{count:,} {name}" for name, count in sorted(decisions.items()))
    log.info("At threshold %.4g: %s.", predictor.threshold, counts or "no images")
    if partial:
        log.warning("%d called live may be partial spoofs: see --details or --explain.", partial)


def with_pictures(
    predictor: Predictor, predictions: Iterable[Prediction], folder: Path
) -> Iterator[Prediction]:
    """Draw each into `folder` as it passes. Names repeat across folders, so they are numbered."""
    from umg.inference.explanation import explain  # matplotlib is slow to import
    from umg.inference.figures import explanation_figure, save_png

    for number, one in enumerate(predictions, 1):
        if one.decision != "unreadable":
            name = re.sub(r"[^\w-]+", "_", one.path.stem if one.path else "")[:40]
            with atomic_path(folder / f"{number:05}_{name}.png") as draft:
                save_png(explanation_figure(explain(predictor, one)), draft)
        yield one
