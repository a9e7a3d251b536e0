"""8-bit weights and activations, and what they cost in error."""

import copy
import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper
from onnxruntime import quantization
from tabulate import tabulate

from umg.data.names import match_name
from umg.data.readers.manifest import ManifestReader
from umg.data.samples import LABELS, Sample
from umg.detectors.style.statistics import Finger
from umg.errors import UmgError
from umg.inference.export.networks import FINGER, MASK, PATCHES
from umg.inference.export.running import Exported
from umg.metrics.rates import Trials
from umg.parallel import progress
from umg.prints.foreground import find_foreground
from umg.prints.patches import Patcher
from umg.prints.reading import UnreadableImageError, read_image, read_print

Feed = dict[str, NDArray[Any]]

RANGE_IMAGES = 64
RANGE_PATCHES = 4  # of each


@dataclass(frozen=True)
class Images:
    """The first set the activations' ranges. The second only measure the result."""

    training: Sequence[Sample]
    test: Sequence[Sample]

    @classmethod
    def listed_in(cls, manifest: Path, sensor: str) -> "Images":
        try:
            samples = ManifestReader(root=manifest).index().samples
        except UmgError as error:
            raise UmgError(
                f"--int8 needs training and test images; --data names their list. {error}"
            ) from error
        training = [one for one in samples if one.split in ("train", "val")]
        test = [one for one in samples if one.split == "test"]
        test = [one for one in test if match_name(one.sensor, [sensor])] or test
        if not training or {one.label for one in test} != set(LABELS):
            raise UmgError(
                f"--int8 needs training images, test lives and test spoofs, and {manifest} lacks "
                "some: give --data a list with the columns path, label and split."
            )
        return cls(training, test)


class _Batches:
    """The form in which ONNX Runtime's calibrator reads."""

    def __init__(self, batches: Sequence[Feed]) -> None:
        self.remaining = iter(batches)

    def get_next(self) -> Feed | None:
        return next(self.remaining, None)


def quantised(
    network: onnx.ModelProto, training: Sequence[Sample], patcher: Patcher
) -> onnx.ModelProto:
    drawn = np.random.default_rng(0).permutation(len(training))[:RANGE_IMAGES]
    few = patcher.keeping(RANGE_PATCHES)
    by_patches = network.graph.input[0].name == PATCHES
    batches = [
        {PATCHES: cut.patches} if by_patches else _finger(sample)
        for sample in (training[n] for n in drawn)
        if (cut := few.cut(sample.path, sample.dpi)).status == "ok"
    ]
    if not batches:
        raise UmgError("No training image holds a fingerprint: give --data a list of some that do.")
    if by_patches and _style_centre(network.graph) is not None:
        # One patch has too few places to average out the rounding of its activations.
        return _recentred(_with_small_weights(network), network, batches)
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "float32.onnx"), Path(scratch, "int8.onnx")
        onnx.save(network, source)
        logging.disable(logging.WARNING)  # its advice goes to the root logger
        try:
            quantization.quantize_static(
                source,
                target,
                _Batches(batches),
                nodes_to_exclude=_statistics_and_head(network.graph),
                per_channel=True,
                reduce_range=True,  # or sums overflow on x86 processors without VNNI
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.disable(logging.NOTSET)
        return _recentred(onnx.load(target), network, batches)


def _with_small_weights(network: onnx.ModelProto) -> onnx.ModelProto:
    """Only the convolutions' weights are stored in 8 bits, so it is smaller but no faster."""
    graph = (small := copy.deepcopy(network)).graph
    for tensor in [one for one in graph.initializer if len(one.dims) == 4]:
        name, values = tensor.name, numpy_helper.to_array(tensor)
        step = np.abs(values).max((1, 2, 3)).clip(1e-12) / 127
        levels = np.rint(values / step[:, None, None, None]).astype(np.int8)
        stored = [f"{name}_levels", f"{name}_step"]
        tensor.CopyFrom(numpy_helper.from_array(levels, stored[0]))
        graph.initializer.append(numpy_helper.from_array(step, stored[1]))
        graph.node.insert(0, onnx.helper.make_node("DequantizeLinear", stored, [name], axis=0))
    return small


def _finger(sample: Sample) -> Feed:
    image, dpi = read_print(sample.path, sample.dpi)
    finger = Finger.cropped(image, find_foreground(image, dpi))
    return {FINGER: finger.pixels.numpy(), MASK: finger.mask.numpy()}


def _style_centre(graph: onnx.GraphProto) -> onnx.TensorProto | None:
    return next((one for one in graph.initializer if one.name.endswith("head.centre")), None)


def _recentred(
    small: onnx.ModelProto, exact: onnx.ModelProto, batches: Sequence[Feed]
) -> onnx.ModelProto:
    """Rounding shifts every image's statistics alike, which a style head would take for a spoof."""
    if (centre := _style_centre(small.graph)) is None:
        return small
    means = []
    for model in map(copy.deepcopy, (small, exact)):
        styles = next(node.input[0] for node in model.graph.node if centre.name in node.input)
        model.graph.output.append(onnx.ValueInfoProto(name=styles))
        session = Exported(model).session
        means.append(np.concatenate([session.run([styles], feed)[0] for feed in batches]).mean(0))
    moved = numpy_helper.to_array(centre) + means[0] - means[1]
    centre.CopyFrom(numpy_helper.from_array(moved, centre.name))
    return small


def _statistics_and_head(graph: onnx.GraphProto) -> list[str]:
    """A style head reads differences far below one step of 8 bits, so only its layers shrink."""
    if _style_centre(graph) is None:
        return []
    weights = {tensor.name for tensor in graph.initializer if len(tensor.dims) > 1}
    return [
        node.name
        for node in graph.node
        if node.op_type not in ("Conv", "Gemm", "MatMul") or node.input[1] not in weights
    ]


def compare(
    graphs: Mapping[str, onnx.ModelProto],
    test: Sequence[Sample],
    patcher: Patcher,
    dpi: int,
    threshold: float,
) -> str:
    """A table of the two graphs' errors, on the images that `umg predict` would score."""
    runners, rows, is_spoof = [Exported(graph) for graph in graphs.values()], [], []
    for sample in progress("Measuring int8", len(test), "image", test):
        try:
            image = read_image(sample.path)
        except UnreadableImageError:
            continue
        if (cut := patcher.cut_pixels(image, dpi, sample.path)).status == "ok":
            rows.append([runner.score(image, cut.patches) for runner in runners])
            is_spoof.append(sample.label == "spoof")
    scores, spoofs = np.reshape(rows, (-1, 2)).T, np.array(is_spoof, bool)
    trials = [Trials(one[~spoofs], one[spoofs]) for one in scores]
    rates = 100 * np.array(
        [[one.ace(threshold), one.ffr(threshold), one.flr(threshold), one.eer()] for one in trials]
    )
    table = tabulate(
        [
            [name, *row]
            for name, row in zip([*graphs, "change"], [*rates, rates[1] - rates[0]], strict=True)
        ],
        ["", "ACE %", "Lives called spoof %", "Spoofs called live %", "EER %"],
        floatfmt=".2f",
    )
    moved, flipped = np.abs(scores[1] - scores[0]), np.not_equal(*(scores >= threshold))
    return (
        f"On {(~spoofs).sum():,} test lives and {spoofs.sum():,} test spoofs:\n{table}\n"
        f"Scores moved by {moved.mean():.2g} on average and {moved.max():.2g} at most. "
        f"Decisions changed: {flipped.sum():,}."
    )
