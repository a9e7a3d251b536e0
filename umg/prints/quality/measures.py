"""From one image to its ten measures (Galbally et al., Section 3.1)."""

from dataclasses import dataclass

import cv2
import numpy as np

from umg.errors import UmgError
from umg.prints.foreground import Mask
from umg.prints.quality.blocks import Blocks, Values, analyse_blocks, upright_crops
from umg.prints.quality.clarity import Waves, fit_waves, within
from umg.prints.quality.continuity import continuity, mean_turn, neighbour_turns
from umg.prints.quality.segmentation import segment
from umg.prints.quality.settings import QualitySettings
from umg.prints.quality.spectrum import band_shares, concentration, power_spectrum
from umg.prints.reading import STANDARD_DPI, Grey, to_working_dpi
from umg.settings import DPI_RANGE

MEASURES = ("ocl", "e", "loq", "cof", "mean", "std", "lcs1", "lcs2", "a", "var")
DEFAULTS = QualitySettings()


@dataclass(frozen=True)
class Quality:
    values: dict[str, float]  # always finite, in the order of MEASURES
    maps: dict[str, Values]  # a value for each block, NaN off the print; E is global and has none
    segmented: bool  # False if no print was found, so that the whole image was measured
    image: Grey  # as measured: above 700 dpi, resampled to 500
    mask: Mask  # of that image
    blocks: Blocks
    waves: Waves
    power: Values  # the half spectrum
    band_shares: Values


def measure_quality(
    image: Grey,
    dpi: int = STANDARD_DPI,
    settings: QualitySettings = DEFAULTS,
    mask: Mask | None = None,
) -> Quality:
    """Measure 8-bit grey pixels with dark ridges. A `mask` replaces the Gabor segmentation."""
    _check(image, dpi, mask)
    image, dpi = to_working_dpi(image, dpi)
    scale = dpi / STANDARD_DPI
    side = round(settings.block * scale)
    mask = segment(image, dpi, settings) if mask is None else _resized(mask, image)
    if not (segmented := bool(mask.any())):
        mask = np.ones(image.shape, bool)
    if min(image.shape) < side:
        missing = [(0, max(0, side - length)) for length in image.shape]
        image, mask = np.pad(image, missing, "symmetric"), np.pad(mask, missing)

    blocks = analyse_blocks(image, mask, side)
    turns = neighbour_turns(blocks.as_map(blocks.angle))
    cof, cof_map = continuity(turns, settings.jump_degrees)
    waves = fit_waves(upright_crops(image, blocks, settings.block))
    reliable = within(waves.ridge_width, settings.ridge_width) & within(
        waves.valley_width, settings.valley_width
    )
    periodic = within(waves.period, settings.period)
    per_block = {
        "ocl": blocks.certainty,
        "loq": mean_turn(turns)[blocks.foreground],
        "cof": cof_map[blocks.foreground],
        "mean": blocks.mean,
        "std": blocks.deviation,
        "lcs1": np.where(reliable, waves.clarity, np.nan),
        "lcs2": np.where(reliable, waves.clarity, 0.0),
        "a": 1.0 * (periodic & (waves.amplitude >= settings.min_amplitude)),
        "var": 1.0 * (periodic & (waves.variance >= settings.min_variance)),
    }

    power = power_spectrum(image, mask)
    shares = band_shares(power, scale, settings)
    mean, deviation = (x.item() for x in cv2.meanStdDev(image, mask=mask.view(np.uint8)))
    values = {name: block_values.mean() for name, block_values in per_block.items()} | {
        "ocl": _weighted_certainty(blocks, scale, settings),
        "e": concentration(shares),
        "cof": cof,
        "mean": mean,
        "std": deviation,
        "lcs1": waves.clarity[reliable].mean() if reliable.any() else 0.0,
    }
    return Quality(
        values={name: float(values[name]) for name in MEASURES},
        maps={name: blocks.as_map(block_values) for name, block_values in per_block.items()},
        segmented=segmented,
        image=image,
        mask=mask,
        blocks=blocks,
        waves=waves,
        power=power,
        band_shares=shares,
    )


def _weighted_certainty(blocks: Blocks, scale: float, settings: QualitySettings) -> float:
    textured = blocks.deviation > 0  # a flat block has no eigenvalues to compare
    if not textured.any():
        return 0.0
    centres = blocks.centres
    squared = ((centres[textured] - centres.mean(axis=0)) ** 2).sum(axis=1)
    sigma = (settings.centre_sigma or np.inf) * scale
    # Relative to the nearest block, so that the weights cannot all underflow.
    weights = np.exp((squared.min() - squared) / (2 * sigma**2))
    return float(np.average(blocks.certainty[textured], weights=weights))


def _resized(mask: Mask, image: Grey) -> Mask:
    cells = mask.astype(bool).view(np.uint8)
    return cv2.resize(cells, image.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0


def _check(image: Grey, dpi: int, mask: Mask | None) -> None:
    if image.ndim != 2 or image.dtype != np.uint8 or image.size == 0:
        raise UmgError(
            f"image is {image.dtype} of shape {image.shape}: pass 8-bit grey pixels, "
            "as umg.prints.reading.read_image returns them."
        )
    if not DPI_RANGE[0] <= dpi <= DPI_RANGE[1]:
        raise UmgError(f"dpi={dpi} is out of range: give the sensor's, from 50 to 2400.")
    if mask is not None and mask.shape != image.shape:
        raise UmgError(f"mask has shape {mask.shape}: give it the image's, {image.shape}.")
