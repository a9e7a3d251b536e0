"""Seeded randomness, and the random fields that every texture is made of."""

import cv2
import numpy as np
from numpy.random import Generator

from umg.cache.stages import digest
from umg.prints.orientation import Field, blur

Shape = tuple[int, ...]


def generator_for(*identity: object) -> Generator:
    """A stream that depends on what is being drawn, never on what was drawn before."""
    return np.random.default_rng(int(digest(*identity), 16))


def noise(rng: Generator, shape: Shape, size: float) -> Field:
    """A smooth field of unit deviation, whose features have a radius of about `size` pixels."""
    step = max(1.0, size / 1.2)  # coarse noise is drawn small and enlarged, which is much faster
    small = [int(side / step) + 2 for side in shape]
    field = blur(rng.standard_normal(small, np.float32), size / step)
    enlarged = cv2.resize(field / field.std(), None, fx=step, fy=step)
    return np.asarray(enlarged[: shape[0], : shape[1]], np.float32)


def ramp(field: Field, low: float, high: float) -> Field:
    """0 up to `low`, 1 from `high`, and a smooth step between."""
    share = np.clip((field - low) / (high - low), 0, 1)
    return share * share * (3 - 2 * share)


def coordinates(shape: Shape) -> tuple[Field, Field]:
    """x as a row and y as a column, measured from the centre."""
    y, x = (np.arange(side, dtype=np.float32) - side / 2 for side in shape)
    return x[None, :], y[:, None]


def rotate(x: Field, y: Field, angle: float) -> tuple[Field, Field]:
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return cos * x - sin * y, sin * x + cos * y
