"""Ridge orientation from the gradients' structure tensor."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from umg.prints.reading import Grey

Field = NDArray[np.float32]

NOISE_SIGMA, SHADING_SIGMA = 0.8, 3.2
TINY = 1e-6


def blur(field: Field, sigma: float) -> Field:
    return np.asarray(cv2.GaussianBlur(field, (0, 0), sigma), np.float32)


def ridge_band(image: Grey | Field) -> Field:
    """What is left of a 500 dpi image without its shading and its pixel noise."""
    pixels = image.astype(np.float32)
    return blur(pixels, NOISE_SIGMA) - blur(pixels, SHADING_SIGMA)


@dataclass(frozen=True)
class RidgeFlow:
    angle: Field  # along the ridges, in radians counter-clockwise on screen, in [0, pi)
    coherence: Field  # 1 for parallel ridges, 0 where no direction leads


def ridge_flow(band: Field, cell: int, sigma: float) -> RidgeFlow:
    """One value per `cell` x `cell` pixels, smoothed over `sigma` cells."""
    dx, dy = (cv2.Scharr(band, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    xx, yy, xy = (cell_means(a * b, cell, sigma) for a, b in ((dx, dx), (dy, dy), (dx, dy)))
    # The gradient is normal to the ridges, and y points down the screen.
    angle = (np.pi / 2 - np.arctan2(2 * xy, xx - yy) / 2) % np.pi
    return RidgeFlow(angle, np.hypot(xx - yy, 2 * xy) / (xx + yy + TINY))


def cell_means(field: Field, cell: int, sigma: float) -> Field:
    height, width = (max(1, side // cell) for side in field.shape)
    cells = cv2.resize(field, (width, height), interpolation=cv2.INTER_AREA)
    return blur(np.asarray(cells, np.float32), sigma)
