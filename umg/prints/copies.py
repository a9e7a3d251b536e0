"""Whether two images are one capture, re-saved, shifted, cropped, turned or rescaled.

Skin stretches and presses differently at each touch, so no affine map lays one impression on
another as it lays a copy on its original.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from umg.prints.matching import DPI, Minutiae, partners
from umg.prints.orientation import Field, blur
from umg.prints.reading import Grey

Pairs = NDArray[np.float32]  # the same minutiae in two prints, as (2, n, 2)

MIN_PAIRS, MIN_SHARE = 2, 0.3  # of the minutiae of the print that has fewer
MIN_LIKENESS = 0.6
FEW_PAIRS = 5  # give a shift, but no reliable turn or scale
SLACK = 1.5  # pixels at the matcher's resolution
SHADE_SLACK, SHADE_SHARE = 1.0, 0.25  # grey levels, and of the shades' own deviation
WINDOWS = (64, 192)  # pixels; the small one converges from a rough start
MIN_ALIGNED = 0.9
BAND = 2.0, 5.0  # coarser than JPEG's errors, and finer than shading
RIM = np.ones((17, 17), np.uint8)
MIN_AREA = 48 * 48
STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-4


def rigid_pairs(first: Minutiae, second: Minutiae) -> Pairs | None:
    """The minutiae that lie and are shaded as a copy's would be, if many are. It needs no image."""
    if (fewer := min(len(first.points), len(second.points))) < MIN_PAIRS:
        return None
    ours, theirs, likeness = partners(first, second)
    needed = max(MIN_PAIRS, MIN_SHARE * fewer)
    if (likeness > MIN_LIKENESS).sum() < needed:
        return None
    points = np.stack([first.points[ours], second.points[theirs]])
    pairs = np.stack([points.real, points.imag], 2)
    inliers = cv2.estimateAffinePartial2D(pairs[0], pairs[1], ransacReprojThreshold=SLACK)[1]
    if (rigid := inliers[:, 0] > 0).sum() < needed:
        return None
    here, there = first.shades[ours][rigid], second.shades[theirs][rigid]
    gain = np.clip((here.std() + 1) / (there.std() + 1), 0.5, 2)
    if (here - gain * there).std() > SHADE_SLACK + SHADE_SHARE * here.std():
        return None
    return pairs[:, rigid]


def correlation(first: tuple[Grey, int], second: tuple[Grey, int], pairs: Pairs) -> float:
    """Of two images, each with its dpi, where they overlap around `pairs`. A copy's is nearly 1."""
    # Half a pixel moves to a pixel's centre, and half more to the minutia between four of them.
    here, there = (
        pairs[n] * dpi / DPI + dpi / DPI - 0.5 for n, (_, dpi) in enumerate((first, second))
    )
    warp: cv2.typing.MatLike = np.column_stack([np.eye(2), (there - here).mean(0)])
    if len(here) > FEW_PAIRS:
        warp = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=100)[0]
    one, other = first[0].astype(np.float32), second[0].astype(np.float32)
    origin = np.zeros(2, int)
    for side in WINDOWS:
        left, top = corner = np.maximum(0, here.mean(0) - side / 2).astype(int)
        window = one[top : top + side, left : left + side]
        warp[:, 2] += warp[:, :2] @ (corner - origin)
        origin = corner
        try:
            aligned, warp = cv2.findTransformECC(
                window, other, warp.astype(np.float32), cv2.MOTION_AFFINE, STOP
            )
        except cv2.error:  # it did not converge
            return 0.0
        if aligned < MIN_ALIGNED:
            return 0.0
    size, flags = window.shape[::-1], cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(other, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpAffine(np.ones_like(second[0]), warp, size, flags=flags)
    if (inside := cv2.erode(covered, RIM, borderValue=0) > 0).sum() < MIN_AREA:
        return 0.0
    return float(
        np.corrcoef(_band(window)[inside], _band(np.asarray(moved, np.float32))[inside])[0, 1]
    )


def _band(pixels: Field) -> Field:
    return blur(pixels, BAND[0]) - blur(pixels, BAND[1])
