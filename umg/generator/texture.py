"""A patch's look in a few numbers that owe nothing to the generator's encoder or its losses."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from umg.prints.patches import PATCH_SIZE
from umg.prints.reading import Grey

Values = NDArray[np.float64]

QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
RING_EDGES = (0.01, 0.04, 0.08, 0.14, 0.19, 0.25, 0.31, 0.38, 0.45, 0.55, 0.71)  # cycles a pixel
NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1), (2, 2))
FINE = 0.25  # cycles a pixel: pores, grain and edges lie above it, and ridges at about 0.11

_TAPER = np.outer(np.hanning(PATCH_SIZE), np.hanning(PATCH_SIZE)).astype(np.float32)
_FREQUENCY = np.hypot(fft.fftfreq(PATCH_SIZE)[:, None], fft.rfftfreq(PATCH_SIZE))


def describe_texture(patches: Grey) -> Values:
    """Grey quantiles, log energy in rings of frequency, and shares of local binary patterns."""
    power, ring = np.abs(_spectra(patches)) ** 2, np.digitize(_FREQUENCY, RING_EDGES)
    rings = [np.log1p(power[:, ring == number].mean(1)) for number in range(1, len(RING_EDGES))]
    inner = PATCH_SIZE - 2
    brighter = np.zeros((len(patches), inner, inner), np.uint8)
    for top, left in NEIGHBOURS:
        brighter += patches[:, top : top + inner, left : left + inner] > patches[:, 1:-1, 1:-1]
    patterns = [(brighter == count).mean((1, 2)) for count in range(len(NEIGHBOURS) + 1)]
    return np.column_stack([*np.quantile(patches, QUANTILES, axis=(1, 2)), *rings, *patterns])


def fine_detail(patches: Grey) -> NDArray[np.complex64]:
    """Each patch's Fourier coefficients above the ridges' frequencies."""
    return _spectra(patches)[:, _FREQUENCY > FINE]


def _spectra(patches: Grey) -> NDArray[np.complex64]:
    return fft.rfft2((patches - patches.mean((1, 2), np.float32, keepdims=True)) * _TAPER)
