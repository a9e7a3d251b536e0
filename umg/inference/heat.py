"""Patch scores as a picture over the print."""

import cv2
import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import NDArray

from umg.detectors.held_out import Values
from umg.prints.patches import PATCH_SIZE, Poses
from umg.prints.reading import Grey

LIVE, UNSURE, SPOOF = "#0072b2", "#f2f2f2", "#d55e00"  # apart under any colour deficiency
COLOURS = LinearSegmentedColormap.from_list("spoofness", [LIVE, UNSURE, SPOOF])
SIGMA = PATCH_SIZE / 4
OPACITY = 0.55
STEP = 4  # pixels between the places where the heat is computed


def heat_map(image: Grey, poses: Poses, scores: Values) -> NDArray[np.uint8]:
    """RGB. Each spot has the mean score of the patches near it, and no colour if there are none."""
    down, across = (
        np.exp(-0.5 * ((np.arange(0, side, STEP)[:, None] + STEP / 2 - centres) / SIGMA) ** 2)
        for side, centres in zip(image.shape, (poses[:, 1], poses[:, 0]), strict=True)
    )
    weight = down @ across.T
    colours = COLOURS((down * scores) @ across.T / np.maximum(weight, 1e-300))
    colours[..., 3] = OPACITY * np.clip(4 * weight, 0, 1)
    layer = cv2.resize(colours.astype(np.float32), image.shape[::-1])
    mixed = image[..., None] * (1 - layer[..., 3:]) + 255 * layer[..., :3] * layer[..., 3:]
    return np.rint(mixed).astype(np.uint8)
