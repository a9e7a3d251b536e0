"""What OpenCV, SciPy and NumPy do for the foreground, in ONNX operators, on 2-D arrays.

`@scripted` turns each function into a graph, and knows only a small part of Python. A function
named `_down` works along the first axis and transposes, so calling it twice does both axes.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from onnxscript import opset18 as op
from onnxscript import script
from onnxscript.onnx_types import TensorType

Array: TypeAlias = TensorType
scripted: Callable[[Callable[..., Any]], Any] = script(default_opset=op)

FLOAT, DOUBLE = TensorProto.FLOAT, TensorProto.DOUBLE
INT64, UINT8 = TensorProto.INT64, TensorProto.UINT8


def gaussian(sigma: float) -> NDArray[np.float32]:
    """The kernel that cv2.GaussianBlur chooses for floats."""
    return np.asarray(cv2.getGaussianKernel(round(8 * sigma + 1) | 1, sigma), np.float32).ravel()


@scripted
def length(array: Array) -> Array:
    return op.Squeeze(op.Shape(array, end=1))


@scripted
def as_float(array: Array) -> Array:
    return op.Cast(array, to=FLOAT)


@scripted
def count(mask: Array) -> Array:
    return op.ReduceSum(as_float(mask), keepdims=0)


@scripted
def select(array: Array, mask: Array) -> Array:
    return op.Compress(op.Reshape(array, [-1]), op.Reshape(mask, [-1]))


@scripted
def _filter_down(field: Array, kernel: Array) -> Array:
    # Pad cannot reflect further than the array is long.
    radius = op.Size(kernel) / 2
    period = 2 * length(field) - 2
    rows = op.Mod(op.Abs(op.Range(0 - radius, length(field) + radius, 1)), period)
    padded = op.Unsqueeze(op.Gather(field, op.Min(rows, period - rows)), [0, 1])
    return op.Transpose(op.Squeeze(op.Conv(padded, op.Reshape(kernel, [1, 1, -1, 1])), [0, 1]))


@scripted
def separable(field: Array, down: Array, across: Array) -> Array:
    return _filter_down(_filter_down(field, down), across)


@scripted
def blur(field: Array, kernel: Array) -> Array:
    return separable(field, kernel, kernel)


@scripted
def _shrink_down(field: Array, size: Array) -> Array:
    """Each new row is a mean of the old ones, weighted by their overlap with it."""
    old = length(field)
    starts = op.Unsqueeze(op.Range(0, size, 1) * old, [1])  # in units of 1 / size rows
    rows = starts / size + op.Range(0, old / size + 2, 1)
    overlap = op.Min((rows + 1) * size, starts + old) - op.Max(rows * size, starts)
    weights = op.Unsqueeze(op.Relu(as_float(overlap)) / as_float(old), [1])
    means = op.MatMul(weights, op.Gather(field, op.Min(rows, old - 1)))
    return op.Transpose(op.Squeeze(means, [1]))


@scripted
def shrink(field: Array, shape: Array) -> Array:
    """As cv2.INTER_AREA."""
    return _shrink_down(_shrink_down(field, op.Gather(shape, 0)), op.Gather(shape, 1))


@scripted
def _box_down(field: Array, size: Array) -> Array:
    sums = op.CumSum(op.Pad(field, [1, 0, 0, 0]), 0)
    starts = op.Range(0, length(field), 1) - size / 2
    ends = op.Min(starts + size, length(field))
    return op.Transpose(op.Gather(sums, ends) - op.Gather(sums, op.Max(starts, 0)))


@scripted
def share_within(mask: Array, size: Array) -> Array:
    return _box_down(_box_down(as_float(mask), size), size) / as_float(size * size)


@scripted
def percentile(values: Array, percent: Array) -> Array:
    ordered, _ = op.TopK(values, op.Shape(values), largest=0)
    last = length(values) - 1
    below = last * percent / 100
    lower = op.Gather(ordered, below)
    upper = op.Gather(ordered, op.Min(below + 1, last))
    return lower + (upper - lower) * as_float(last * percent - 100 * below) / 100.0


@scripted
def dilate(mask: Array, shape: Array) -> Array:
    """By a 7 x 7 shape."""
    hits = op.Conv(op.Unsqueeze(as_float(mask), [0, 1]), shape, pads=[3, 3, 3, 3])
    return op.Squeeze(hits, [0, 1]) > 0.5


@scripted
def erode(mask: Array, shape: Array) -> Array:
    return op.Not(dilate(op.Not(mask), shape))


@scripted
def sum_by(groups: Array, values: Array, size: Array) -> Array:
    zeros = op.CastLike(op.ConstantOfShape(op.Reshape(size, [1])), values)
    return op.ScatterElements(
        zeros, op.Reshape(groups, [-1]), op.Reshape(values, [-1]), reduction="add"
    )


@scripted
def _spread_down(labels: Array) -> Array:
    """Each unbroken run of labels takes its highest one."""
    lines = op.Transpose(labels)
    padded = op.Pad(lines, [0, 1, 0, 0])  # so that no run goes on into the next line
    flat = op.Reshape(padded, [-1])
    runs = op.CumSum(op.Cast(flat == 0, to=INT64), 0) - 1
    highest = op.ScatterElements(flat * 0, runs, flat, reduction="max")
    spread = op.Reshape(op.Gather(highest, runs), op.Shape(padded))
    return spread[:, 1:] * op.Sign(lines)


@scripted
def label(mask: Array) -> Array:
    """0 off the mask, and one number up to its size for each connected region."""
    numbers = op.Reshape(op.Range(1, op.Size(mask) + 1, 1), op.Shape(mask))
    labels = numbers * op.Cast(mask, to=INT64)
    changing = op.Size(mask) > 0
    while changing:
        spread = _spread_down(_spread_down(labels))
        changing = count(spread > labels) > 0.0
        labels = op.Identity(spread)
    return labels


@scripted
def fill_holes(mask: Array) -> Array:
    gaps = label(op.Pad(as_float(mask), [1, 1, 1, 1]) < 0.5)
    outside = op.Gather(op.Reshape(gaps, [-1]), 0)
    return op.Not(gaps[1:-1, 1:-1] == outside)


@scripted
def windows(image: Array, tops: Array, lefts: Array, side: Array) -> Array:
    """(n, side, side)"""
    steps = op.Range(0, side, 1)
    width = op.Shape(image, start=1)
    corners = op.Reshape(tops * width + lefts, [-1, 1, 1])
    return op.Gather(op.Reshape(image, [-1]), corners + (op.Unsqueeze(steps, [1]) * width + steps))
