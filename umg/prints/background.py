"""What an image shows away from the finger.

It is measured at fixed places, and is NaN at those near the finger, so that no value depends on
the finger's size or position.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from umg.prints.foreground import Mask
from umg.prints.orientation import Field
from umg.prints.reading import STANDARD_DPI, Grey

CELLS = 16  # along each side
MARGIN = 32  # pixels at 500 dpi: a spoof's rim, smears and faint ridges lie this near the print
COARSE = 4  # cells of the finger's outline in each of those
WIDEST_FRAME, FLAT, STEP, STEP_SHARE = 48, 6, 12, 0.75  # pixels, grey levels twice, of a side


@dataclass(frozen=True, slots=True)
class Background:
    size: Field
    grey: Field  # of each cell
    noise: Field
    edges: Field  # the outermost pixels, less the cell that they lie in
    frames: Field  # each side's width and grey


def measure_background(image: Grey, mask: Mask, dpi: int) -> Background:
    pixels = image.astype(np.float32)
    away = np.where(_near_finger(mask, MARGIN * dpi / STANDARD_DPI), np.nan, 1).astype(np.float32)
    grey = _means(pixels, CELLS) * away
    noise = _means(np.abs(cv2.Laplacian(pixels, cv2.CV_32F)), CELLS) * away
    sides = [np.rot90(pixels, turns) for turns in range(4)]
    edges = [_means(side[:1], 1)[0] - np.rot90(grey, turns)[0] for turns, side in enumerate(sides)]
    frames = np.array(list(map(_frame, sides)), np.float32)
    size = np.array(image.shape, np.float32)
    return Background(size, grey.ravel(), noise.ravel(), np.concatenate(edges), frames.ravel())


def _means(field: cv2.typing.MatLike, rows: int) -> Field:
    # Rounded, since the arithmetic's last digits would tell the sizes of blank images apart.
    means = cv2.resize(field, (CELLS, rows), interpolation=cv2.INTER_AREA)
    return np.asarray(means.round(2), np.float32)


def _near_finger(mask: Mask, margin: float) -> Mask:
    """For each cell. The hull takes in what a dry or cracked print leaves blank."""
    side = CELLS * COARSE
    small = cv2.resize(mask.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA) > 0
    hull = np.zeros((side, side), np.uint8)
    if small.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(np.argwhere(small)[:, ::-1].astype(np.int32)), 1)
    height, width = (2 * round(margin * side / length) + 1 for length in mask.shape)
    near = cv2.dilate(hull, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, height)))
    return np.asarray(near.reshape(CELLS, COARSE, CELLS, COARSE).any((1, 3)))


def _frame(side: Field) -> tuple[float, float]:
    """Rows of one grey at the top that end in a straight line, as no finger's outline does."""
    grey = float(np.median(side[0]))
    distance = np.abs(side[:WIDEST_FRAME] - grey)
    width = int((distance.max(1) > FLAT).argmax())
    return (width, grey) if width and (distance[width] > STEP).mean() > STEP_SHARE else (0, 0)
