"""Minutiae from MINDTCT, LEADER or the user's own files, in one convention.

Each is a row (x, y, angle, quality). The origin is the top left. The angle is in degrees,
counter-clockwise on screen, and points from a ridge ending into its ridge (ISO/IEC 19794-2).
"""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from umg.errors import UmgError
from umg.prints.reading import STANDARD_DPI, Grey, to_standard_dpi

Minutiae = NDArray[np.float64]
XytConvention = Literal["nist", "m1", "iso"]

MIN_SIDE = 32  # MINDTCT kills the process on some smaller images


def mindtct(image: Grey, dpi: int = STANDARD_DPI) -> Minutiae:
    def detect(standard: Grey) -> list[tuple[float, ...]]:
        found = (
            mindtct_extractor().extract_minutiae(cv2.imencode(".bmp", standard)[1].tobytes()).get()
        )
        return [(point.x(), point.y(), point.angle(), point.reliability()) for point in found]

    return _detect_at_standard_dpi(detect, image, dpi)


def leader(image: Grey, dpi: int = STANDARD_DPI) -> Minutiae:
    def detect(standard: Grey) -> list[tuple[float, ...]]:
        import torch

        with torch.no_grad():
            found = _leader().run(standard)
        return [(point.x, point.y, np.degrees(point.direction), point.quality) for point in found]

    return _detect_at_standard_dpi(detect, image, dpi)


def read_xyt(path: Path, height: int, convention: XytConvention) -> Minutiae:
    """Lines of `x y angle [quality]`, for an image of this height."""
    rows = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip():
            continue
        try:
            x, y, angle, *quality = np.asarray_chkfinite(line.split(), float)
        except ValueError:
            raise UmgError(
                f"{path}, line {number}: expected numbers 'x y angle [quality]', got {line[:40]!r}."
            ) from None
        if convention == "nist":
            y, angle = height - y, angle + 180
        elif convention == "m1":
            angle *= 2
        rows.append((x, y, angle % 360, quality[0] if quality else 1))
    return np.array(rows, float).reshape(-1, 4)


def rescale(minutiae: Minutiae, factor: float) -> Minutiae:
    scaled = minutiae.copy()
    scaled[:, :2] = (minutiae[:, :2] + 0.5) * factor - 0.5
    return scaled


def _detect_at_standard_dpi(
    detect: Callable[[Grey], list[tuple[float, ...]]], image: Grey, dpi: int
) -> Minutiae:
    standard = to_standard_dpi(image, dpi)
    found = detect(standard) if min(standard.shape) >= MIN_SIDE else []
    return rescale(np.array(found, float).reshape(-1, 4), dpi / STANDARD_DPI)


@cache
def mindtct_extractor() -> Any:
    import nbis

    return nbis.new_nbis_extractor(
        nbis.NbisExtractorSettings(
            min_quality=0.0,
            get_center=False,
            check_fingerprint=False,
            compute_nfiq2=False,
            ppi=None,
        )
    )


@cache
def _leader() -> Any:
    os.environ["KERAS_BACKEND"] = "torch"
    os.environ["KERAS_TORCH_DEVICE"] = "cpu"  # Keras would take any GPU, where pyfing fails
    import pyfing

    return pyfing.Leader()
