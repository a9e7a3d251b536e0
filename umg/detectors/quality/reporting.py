"""The quality detector's own files in a run."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from umg.data.samples import LABELS, Sample, sensors_of
from umg.detectors.quality.classifier import Classifier, names_of
from umg.detectors.quality.features import measure_sample
from umg.detectors.quality.figures import draw_block_maps
from umg.detectors.quality.lda import Values
from umg.files import write_csv
from umg.prints.quality import MEASURES, QualitySettings


def write_subsets(file: Path, classifiers: Mapping[str, Classifier], origin: str) -> None:
    rows = (
        (origin, sensor, rank, len(trial.subset), " ".join(names_of(trial.subset)), trial.ace)
        for sensor, classifier in classifiers.items()
        for rank, trial in enumerate(classifier.trials, 1)
    )
    write_csv(file, ("data", "sensor", "rank", "size", "subset", "leave_one_out_ace"), rows)


def write_decisions(
    file: Path, samples: Sequence[Sample], features: Values, contributions: Values, origin: str
) -> None:
    header = ("data", "path", "sensor", "label", "material", *MEASURES, "log_odds")
    rows = (
        (origin, str(one.path), one.sensor, one.label, one.material, *values, sum(terms), *terms)
        for one, values, terms in zip(
            samples, features.tolist(), (contributions + 0.0).tolist(), strict=True
        )
    )
    write_csv(file, (*header, *(f"from_{name}" for name in MEASURES)), rows)


def write_maps(
    folder: Path, samples: Sequence[Sample], settings: QualitySettings, origin: str
) -> None:
    """Each sensor's first live and first spoof, so that the examples are not picked."""
    for sensor in sensors_of(samples):
        first = {one.label: one for one in reversed(samples) if one.sensor == sensor}
        examples = {
            f"{label} {first[label].material}".strip(): measure_sample(first[label], settings)
            for label in LABELS
            if label in first
        }
        name = re.sub(r"\W+", "_", f"maps_{sensor}").rstrip("_")
        title = f"Block maps{sensor and f', sensor {sensor}'}. Data: {origin}."
        draw_block_maps(folder / f"{name}.png", examples, title)
