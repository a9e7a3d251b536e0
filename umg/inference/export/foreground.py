"""`umg.prints.foreground` in ONNX operators, step for step. Tests hold the two together."""

import numpy as np
from onnxscript import opset18 as op

from umg.inference.export.arrays import (
    DOUBLE,
    INT64,
    Array,
    as_float,
    blur,
    count,
    dilate,
    erode,
    fill_holes,
    gaussian,
    label,
    percentile,
    scripted,
    select,
    separable,
    shrink,
    sum_by,
    windows,
)
from umg.prints import foreground as original
from umg.prints.foreground import (
    CELL,
    FAINTEST_SHARE,
    MIN_AMPLITUDE,
    MIN_COHERENCE,
    MIN_COHERENT_SHARE,
    MIN_RIDGE_EVENNESS,
    MIN_SIDE,
    REGULAR_PERCENTILE,
    SPARSE,
    SPECTRA,
    STRAIGHT,
    STRONG_PERCENTILE,
)
from umg.prints.orientation import NOISE_SIGMA, SHADING_SIGMA, TINY
from umg.prints.reading import STANDARD_DPI

NOISE, SHADING = gaussian(NOISE_SIGMA), gaussian(SHADING_SIGMA)
AMPLITUDE, OUTLINE = gaussian(original.AMPLITUDE_SIGMA), gaussian(original.OUTLINE_SIGMA)
FLOW, CURVATURE = gaussian(original.FLOW_SIGMA), gaussian(original.CURVATURE_SIGMA)
WINDOW = gaussian(original.WINDOW)
SCHARR, SLOPE, BEND, SAME = np.array([[3, 10, 3], [-1, 0, 1], [1, -2, 1], [0, 1, 0]], np.float32)
DISC = np.asarray(original.DISC, np.float32)[None, None]
MIN_CELLS, MIN_COHERENT_CELLS = original.MIN_AREA / CELL**2, original.MIN_COHERENT_AREA / CELL**2
MIN_BEND = original.MIN_FREQUENCY**2
USUAL_SHARE, SPARSE_SHARE, STRAIGHT_SHARE = (
    original.MIN_PEAK_SHARE[kind] for kind in ("usual", "sparse", "straight")
)
TAPER = original.TAPER.astype(np.float32)
_FOURIER = np.fft.fft(np.eye(MIN_SIDE))
COS, SIN = _FOURIER.real.astype(np.float32), _FOURIER.imag.astype(np.float32)
PEAK_RINGS = np.stack([rings.ravel() for rings in original.PEAK_RINGS], 1).astype(np.float32)
ALL_RINGS = original.ALL_RINGS.reshape(-1, 1).astype(np.float32)


@scripted
def to_standard_dpi(image: Array, dpi: Array) -> Array:
    exact = op.Cast(op.Shape(image) * STANDARD_DPI, to=DOUBLE) / op.Cast(dpi, to=DOUBLE)
    shape = op.Max(op.Cast(op.Round(exact), to=INT64), 1)
    if dpi == STANDARD_DPI:
        standard = op.Identity(image)
    elif dpi > STANDARD_DPI:
        standard = op.Floor(shrink(image, shape) + 0.5)
    else:
        standard = op.Round(op.Clip(op.Resize(image, None, None, shape, mode="cubic"), 0.0, 255.0))
    return standard


@scripted
def _cell_means(field: Array, kernel: Array) -> Array:
    return blur(shrink(field, op.Shape(field) / CELL), kernel)


@scripted
def _oscillates(band: Array) -> Array:
    smooth = blur(band, CURVATURE)
    curvature = separable(smooth, BEND, SAME) + separable(smooth, SAME, BEND)
    size = _cell_means(op.Abs(band), WINDOW)
    even = size * size > _cell_means(band * band, WINDOW) * MIN_RIDGE_EVENNESS
    return even & (_cell_means(op.Abs(curvature), WINDOW) > size * MIN_BEND)


@scripted
def _or_everywhere(mask: Array) -> Array:
    """A graph cannot return early, so the later steps need something to work on."""
    return mask | (count(mask) < 1.0)


@scripted
def _ridged_regions(cells: Array, ridged: Array) -> Array:
    regions = label(cells)
    area = sum_by(regions, as_float(cells), op.Size(cells) + 1)
    ridged_area = sum_by(regions, as_float(ridged), op.Size(cells) + 1)
    enough = op.Max(area * MIN_COHERENT_SHARE, MIN_COHERENT_CELLS)
    return op.Gather((area >= MIN_CELLS) & (ridged_area >= enough), regions)


@scripted
def _peak_share(image: Array, ridged: Array) -> Array:
    cells = op.NonZero(ridged)
    chosen = op.Range(0, SPECTRA, 1) * (op.Shape(cells, start=1) - 1) / (SPECTRA - 1)
    corners = op.Gather(cells, chosen, axis=1) * CELL - MIN_SIDE / 2
    inside = op.Min(op.Max(corners, 0), op.Unsqueeze(op.Shape(image), [1]) - MIN_SIDE)
    blocks = windows(image, op.Gather(inside, 0), op.Gather(inside, 1), MIN_SIDE)
    tapered = (blocks - op.ReduceMean(blocks, [1, 2])) * TAPER
    cos, sin = op.MatMul(tapered, COS), op.MatMul(tapered, SIN)
    real = op.MatMul(COS, cos) - op.MatMul(SIN, sin)
    imaginary = op.MatMul(COS, sin) + op.MatMul(SIN, cos)
    power = op.Flatten(real * real + imaginary * imaginary)
    peak = op.ReduceMax(op.MatMul(power, PEAK_RINGS), [1])
    shares = peak / (op.MatMul(power, ALL_RINGS) + TINY)
    return percentile(op.Reshape(shares, [-1]), REGULAR_PERCENTILE)


@scripted
def _needed_share(cells: Array, ridged: Array, cos: Array, sin: Array) -> Array:
    """`cos` and `sin` are of twice the ridges' angle."""
    x, y = (
        op.ReduceMean(select(cos, ridged), keepdims=0),
        op.ReduceMean(select(sin, ridged), keepdims=0),
    )
    curved = op.Where(count(ridged) < count(cells) * SPARSE, SPARSE_SHARE, USUAL_SHARE)
    return op.Where(op.Sqrt(x * x + y * y) > STRAIGHT, STRAIGHT_SHARE, curved)


@scripted
def find_foreground(image: Array, dpi: Array) -> Array:
    resampled = to_standard_dpi(image, dpi)
    missing = op.Max(MIN_SIDE - op.Shape(resampled), 0)
    standard = op.Pad(resampled, op.Concat(missing * 0, missing, axis=0))
    band = blur(standard, NOISE) - blur(standard, SHADING)
    amplitude = _cell_means(op.Abs(band), AMPLITUDE)

    smooth = blur(band, FLOW)
    dx, dy = separable(smooth, SCHARR, SLOPE), separable(smooth, SLOPE, SCHARR)
    xx, yy = _cell_means(dx * dx, WINDOW), _cell_means(dy * dy, WINDOW)
    cos, sin = xx - yy, _cell_means(dx * dy, WINDOW) * 2.0
    lead = op.Sqrt(cos * cos + sin * sin)
    coherent = lead / (xx + yy + TINY) > MIN_COHERENCE
    ridged = (amplitude > MIN_AMPLITUDE) & coherent & _oscillates(band)

    strong = percentile(select(amplitude, _or_everywhere(ridged)), STRONG_PERCENTILE)
    rough = amplitude > op.Max(strong * FAINTEST_SHARE, MIN_AMPLITUDE)
    opened = dilate(erode(rough, DISC), DISC)
    cells = _ridged_regions(fill_holes(erode(dilate(opened, DISC), DISC)), ridged)

    sure = _or_everywhere(ridged & cells)
    needed = _needed_share(cells, sure, cos / (lead + TINY), sin / (lead + TINY))
    found = (_peak_share(standard, sure) > needed) & (op.ReduceMax(missing, keepdims=0) == 0)
    outline = op.Resize(blur(as_float(cells), OUTLINE), None, None, op.Shape(image), mode="linear")
    return (outline > 0.5) & found
