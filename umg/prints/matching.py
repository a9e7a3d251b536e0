"""Whether two prints show the same finger: a small minutiae matcher, made for speed.

Ridges are a wave, and a minutia is a point around which its phase winds once. That holds for
endings and forks alike, which pressure turns into one another.

Points and directions are complex numbers, x + iy. Lengths are pixels at `DPI`.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from umg.prints.foreground import Mask
from umg.prints.orientation import TINY, Field, blur
from umg.prints.reading import Grey

Complex = NDArray[np.complex64]

DPI = 250
PERIOD = 4.6  # of the ridges
SHADING_SIGMA, AMPLITUDE_SIGMA, FLOW_SIGMA, DENSITY_SIGMA = 1.6, 2.5, 4.5, 4.5
FAINTEST_SHARE = 0.2  # of the amplitude of the print's strong ridges
MIN_COHERENCE = 0.2
OUTLINE = np.ones((7, 7), np.uint8)  # ridges that end this near the print's edge are no minutiae
FILTERS = 8  # directions
LOG_FREQUENCY_SIGMA, ANGLE_SIGMA = 0.5, 0.22
MAX_MINUTIAE = 36
RINGS = np.concatenate(
    [radius * np.exp(2j * np.pi * np.arange(n) / n) for radius, n in ((10, 6), (20, 12), (30, 16))]
)
FLOW_WEIGHT, DENSITY_WEIGHT = 0.6, 0.8
UNIT = 127  # the length of a vector of surroundings, which is held in bytes
CHANCE_LIKENESS = 0.3
SLACK, STRETCH, TWIST = 2.0, 0.08, 0.3  # how far skin gives: pixels, share of a distance, radians


@dataclass(frozen=True, slots=True)
class Minutiae:
    points: Complex
    directions: Complex
    surroundings: NDArray[np.int8]  # for each, the ridge flow and minutiae on `RINGS` around it
    shades: Field  # for each, the mean grey around it


def describe(image: Grey, dpi: int) -> Minutiae:
    """A print's clearest minutiae."""
    size = [max(1, round(side * DPI / dpi)) for side in image.shape[::-1]]
    pixels = cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    ridges, inked, corner = _even_ridges(pixels)
    dx, dy = (cv2.Scharr(ridges, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    flow = _blur_complex((dx + 1j * dy) ** 2, FLOW_SIGMA)
    coherence = np.abs(flow) / (blur(np.square(dx) + np.square(dy), FLOW_SIGMA) + TINY)
    clear = inked & (coherence > MIN_COHERENCE)
    angle = np.asarray(np.angle(flow) / 2, np.float32)
    normal = np.asarray(np.cos(angle) + 1j * np.sin(angle), np.complex64)
    wave = _ridge_wave(ridges, angle)

    windings = _windings(wave, normal)
    inner = cv2.erode(inked.astype(np.uint8), OUTLINE, borderValue=0) > 0
    found = np.nonzero(windings * (inner & clear)[:-1, :-1])
    directions = (1j * normal[found] * np.sign(windings[found])).astype(np.complex64)
    quality = (blur(np.abs(wave), AMPLITUDE_SIGMA) * coherence)[found]
    quality = np.minimum(1, quality / (np.median(quality) + TINY)) if quality.size else quality
    # A scratch or a pore makes two opposite minutiae, which cancel out here.
    density = np.zeros_like(wave)
    density[found] = directions * quality * 2 * np.pi * DENSITY_SIGMA**2
    density = _blur_complex(density, DENSITY_SIGMA)
    uncancelled = np.minimum(1, (density[found] * directions.conj()).real)
    best = np.argsort(-uncancelled * quality, kind="stable")[:MAX_MINUTIAE]

    points, directions = (found[1] + 1j * found[0]).astype(np.complex64)[best], directions[best]
    places, back = points[:, None] + directions[:, None] * RINGS, directions.conj()[:, None]
    # Zero where ridges run along the minutia, as they do in most places on every finger.
    bends = _sample(normal**2 * clear, places) * back**2 + _sample(clear, places)
    neighbours = _sample(density * clear, places) * back
    both = np.hstack([FLOW_WEIGHT * _unit(bends), DENSITY_WEIGHT * _unit(neighbours)])
    surroundings = np.rint(UNIT * _unit(np.hstack([both.real, both.imag]))).astype(np.int8)
    shades = _sample(blur(pixels, FLOW_SIGMA), points + corner)
    return Minutiae(points + corner, directions, surroundings, shades)


def match_score(first: Minutiae, second: Minutiae) -> float:
    """About half the number of minutiae that look alike and lie alike in the two prints."""
    if not (len(first.points) and len(second.points)):
        return 0.0
    ours, theirs, likeness = partners(first, second)
    weights = np.sqrt(np.maximum(0, likeness - CHANCE_LIKENESS))
    rotations = second.directions[theirs] * first.directions[ours].conj()
    shared = (rotations[:, None] + rotations) / 2  # the shorter, the more the two differ
    here, there = (p[:, None] - p for p in (first.points[ours], second.points[theirs]))
    agree = np.abs(shared) > np.cos(TWIST / 2)
    agree &= np.abs(here * shared - there) < SLACK + STRETCH * np.abs(here)
    # The largest eigenvalue weighs the largest set of pairs that agree with one another.
    return float(np.linalg.eigvalsh(agree * np.outer(weights, weights))[-1])


def partners(first: Minutiae, second: Minutiae) -> tuple[NDArray[np.intp], NDArray[np.intp], Field]:
    """The minutiae of each print that are most like each other, and how alike, up to 1."""
    likeness = first.surroundings.astype(np.float32) @ second.surroundings.astype(np.float32).T
    nearest = likeness.argmax(1)
    ours = np.flatnonzero(likeness.argmax(0)[nearest] == np.arange(len(nearest)))
    return ours, nearest[ours], likeness[ours, nearest[ours]] / UNIT**2


def _even_ridges(pixels: Field) -> tuple[Field, Mask, complex]:
    """The print, cropped and at even contrast, its mask, and the crop's corner."""
    band = pixels - blur(pixels, SHADING_SIGMA)
    amplitude = blur(np.abs(band), AMPLITUDE_SIGMA)
    floor = FAINTEST_SHARE * float(np.percentile(amplitude[::4, ::4], 95)) + TINY
    inked = amplitude > floor
    left, top, width, height = cv2.boundingRect(inked.astype(np.uint8))
    box = np.s_[top : top + height + 1, left : left + width + 1]
    return band[box] / (amplitude[box] + floor), inked[box], complex(left, top)


def _ridge_wave(ridges: Field, angle: Field) -> Complex:
    """At each pixel, the response of a Gabor filter whose wave travels along `angle`."""
    height, width = ridges.shape
    padded = height + -height % 32, width + -width % 32
    spectra = fft.fft2(ridges, padded) * _gabor_filters(*padded)
    waves = fft.ifft2(spectra, overwrite_x=True)[:, :height, :width]
    place = (angle / np.pi + 0.5) * FILTERS
    blend = np.zeros(ridges.shape, np.complex64)
    for number, wave in enumerate([*waves, waves[0].conj()]):
        blend += wave * np.maximum(0, 1 - np.abs(place - number))
    return blend


@lru_cache(maxsize=32)
def _gabor_filters(height: int, width: int) -> Field:
    frequency = (fft.fftfreq(width) + 1j * fft.fftfreq(height)[:, None]).astype(np.complex64)
    normals = np.exp(1j * np.pi * (np.arange(FILTERS) / FILTERS - 0.5)).astype(np.complex64)
    radial = np.log(np.abs(frequency) * PERIOD + TINY) / LOG_FREQUENCY_SIGMA
    angular = np.angle(frequency * normals.conj()[:, None, None]) / ANGLE_SIGMA
    exponent = (radial**2 + angular**2) / 2
    return np.exp(-exponent) * (exponent < 20)  # denormal numbers would slow the transform


def _windings(wave: Complex, normal: Complex) -> Field:
    """How often the phase winds around each square of four pixels."""
    corners = [np.s_[:-1, :-1], np.s_[:-1, 1:], np.s_[1:, 1:], np.s_[1:, :-1]]
    cycles, reference = np.angle(wave) / (2 * np.pi), normal[corners[0]].conj()
    # A normal has no sign of its own: where it flips, the phase runs backwards.
    phases = [cycles[corner] * np.sign((normal[corner] * reference).real) for corner in corners]
    return np.sum([np.rint(phases[n] - phases[n - 1]) for n in range(4)], axis=0)


def _sample(field: NDArray[Any], places: Complex) -> NDArray[Any]:
    """Zero outside the field."""
    rows, columns = np.rint(places.imag).astype(int), np.rint(places.real).astype(int)
    inside = (rows >= 0) & (rows < field.shape[0]) & (columns >= 0) & (columns < field.shape[1])
    return field[rows * inside, columns * inside] * inside


def _unit(rows: NDArray[np.number]) -> NDArray[np.number]:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + TINY)


def _blur_complex(field: NDArray[np.number], sigma: float) -> Complex:
    channels = field.astype(np.complex64)[..., None].view(np.float32)
    return blur(channels, sigma).view(np.complex64)[..., 0]
