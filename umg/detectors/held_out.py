"""A detector's scores on fingers that it was not trained on. They are stored with its model."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from umg.data.store import PatchSet
from umg.detectors.interface import Scores
from umg.prints.patches import spread_order

Values = NDArray[np.float64]
Flags = NDArray[np.bool_]

KEPT_PATCHES = 32  # of each image


@dataclass(frozen=True)
class HeldOut:
    """The detector's own scores, before calibration. They say nothing of whose prints they were."""

    images: Values
    is_spoof: Flags
    on_target: Flags  # the target sensor's lives, in `cross_sensor`
    patches: Values  # each image's best-spread patches in order, then NaN

    @classmethod
    def of(cls, data: PatchSet, scores: Scores, on_target: Flags) -> Self:
        patches = np.full((len(data.prints), KEPT_PATCHES * (scores.patches is not None)), np.nan)
        if scores.patches is not None:
            for row, own in zip(patches, data.indices_per_image(), strict=True):
                chosen = own[spread_order(data.poses[own], KEPT_PATCHES)]
                row[: len(chosen)] = scores.patches[chosen]
        return cls(scores.images, data.image_is_spoof, on_target, patches)

    @property
    def is_live_of_sensor(self) -> Flags:
        """Real lives from the sensor that the model is meant for."""
        return self.on_target if self.on_target.any() else ~self.is_spoof

    @property
    def lives_of_sensor(self) -> Values:
        return self.images[self.is_live_of_sensor]

    def with_patches(self, count: int) -> Self:
        """As if each image had been scored on at most `count` well-spread patches."""
        return replace(self, images=np.nanmean(self.patches[:, :count], 1))

    def save(self, file: Path) -> None:
        file.write_bytes(save({field.name: getattr(self, field.name) for field in fields(self)}))

    @classmethod
    def load(cls, file: Path) -> Self:
        return cls(**load_file(file))
