"""The ten measures of many images or patches, on all cores. Workers import no torch from here."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from umg.data.samples import Sample
from umg.data.store import PatchSet
from umg.detectors.quality.lda import Values
from umg.errors import UmgError
from umg.parallel import map_on_all_cores
from umg.prints.quality import MEASURES, Quality, QualitySettings, measure_quality
from umg.prints.reading import MAX_NATIVE_DPI, STANDARD_DPI, UnreadableImageError, read_print

PATCHES_PER_TASK = 64

# Swap, folds and fusion ask for the same pixels again and again.
_measured: defaultdict[QualitySettings, dict[object, Values]] = defaultdict(dict)


def image_features(data: PatchSet, settings: QualitySettings) -> Values:
    """A row for each image."""
    if data.in_memory:  # a stream of new images, which must not pile up here
        return np.array([_row(measure_quality(*item.read(), settings)) for item in data.prints])
    known = _measured[settings]
    keys = [(item.pixel_hash, item.sample.dpi) for item in data.prints]
    new = {key: sample for key, sample in zip(keys, data.samples, strict=True) if key not in known}
    if new:
        rows = map_on_all_cores(partial(_of_image, settings), [*new.values()], "Measuring quality")
        known.update(zip(new, rows, strict=True))
    return np.array([known[key] for key in keys]).reshape(-1, len(MEASURES))


def patch_features(data: PatchSet, settings: QualitySettings) -> Values:
    """A row for each patch."""
    dpi = np.array([sample.dpi for sample in data.samples])[data.owners]
    dpi[dpi > MAX_NATIVE_DPI] = STANDARD_DPI
    if data.in_memory:
        return _of_patches(settings, (data, dpi.tolist()))
    known = _measured[settings]
    # A store's name is a hash of its content.
    keys = [(data.files[file], row) for file, row in data.locations.tolist()]
    new = np.array([index for index, key in enumerate(keys) if key not in known], np.int64)
    if len(new):
        bare = replace(data, prints=[])  # or every task would carry every record
        batches = np.split(new, range(PATCHES_PER_TASK, len(new), PATCHES_PER_TASK))
        tasks = [(bare.take(batch), dpi[batch].tolist()) for batch in batches]
        done = map_on_all_cores(partial(_of_patches, settings), tasks, "Measuring patches", "batch")
        known.update(zip((keys[index] for index in new), np.concatenate([*done]), strict=True))
    return np.array([known[key] for key in keys]).reshape(-1, len(MEASURES))


def measure_sample(sample: Sample, settings: QualitySettings) -> Quality:
    try:
        return measure_quality(*read_print(sample.path, sample.dpi), settings)
    except UnreadableImageError as error:
        raise UmgError(f"{sample.path} can no longer be read ({error}): restore it.") from error


def _of_image(settings: QualitySettings, sample: Sample) -> Values:
    return _row(measure_sample(sample, settings))


def _of_patches(settings: QualitySettings, task: tuple[PatchSet, list[int]]) -> Values:
    data, resolutions = task
    patches = zip(data.read(np.arange(len(data))), resolutions, strict=True)
    return np.array([_row(measure_quality(*patch, settings)) for patch in patches])


def _row(quality: Quality) -> Values:
    return np.array([*quality.values.values()])
