"""The networks that can stand between a graph's two ends, and PyTorch's export of them."""

import logging
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from umg.detectors.patch_cnn import PatchCnn
from umg.detectors.saved import Model, kind_of
from umg.detectors.style.detector import StyleDetector
from umg.errors import UmgError, describe
from umg.prints.patches import PATCH_SIZE

OPSET = 18
PATCHES, FINGER, MASK = "cut", "finger", "finger_mask"
ANY = torch.export.Dim.DYNAMIC

Inputs = dict[str, Tensor]


@dataclass(frozen=True)
class Network:
    """A module whose first output is a row of two logits, live and spoof, for each thing scored."""

    module: nn.Module
    examples: list[Inputs]  # drawn, so that a model can be exported without its data
    free_axes: dict[int, object]  # of every input
    outputs: tuple[str, ...] = ("logits",)


class _WholeFinger(nn.Module):
    """It also gives the standardised statistics: on a drawn finger, any score is a spoof's."""

    def __init__(self, detector: StyleDetector, sensor: str) -> None:
        super().__init__()
        self.network, self.head = detector.network, detector.head
        self.offset = nn.Buffer(detector.offset(sensor))

    def forward(self, image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        styles = self.network(image, mask) + self.offset
        logits = nn.functional.pad(self.head(styles)[:, None], (1, 0))
        return logits, (styles - self.head.centre) * self.head.gain


def network_of(model: Model, sensor: str = "") -> Network:
    detector = model.detector
    if isinstance(detector, PatchCnn) and detector.network is not None:
        examples = [{PATCHES: _drawn_ridges(n, PATCH_SIZE, PATCH_SIZE).byte()} for n in (2, 7)]
        return Network(detector.network, examples, {0: ANY})
    if isinstance(detector, StyleDetector):
        examples = [
            {FINGER: _drawn_ridges(1, *shape)[0], MASK: _oval(*shape)}
            for shape in ((499, 477), (263, 330), (70, 121))
        ]
        module = _WholeFinger(detector, sensor)
        return Network(module, examples, {0: ANY, 1: ANY}, ("logits", "styles"))
    raise UmgError(
        f"Only a patch CNN or the style detector can be exported, and this model is "
        f"{kind_of(type(detector))}: score it with umg predict, or train detector=style."
    )


def network_graph(network: Network) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    example = network.examples[0]
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                network.module.cpu().eval(),
                tuple(example.values()),
                input_names=list(example),
                output_names=list(network.outputs),
                dynamic_shapes=[network.free_axes] * len(example),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise UmgError(
            f"PyTorch cannot export this backbone ({describe(error)[:120]}): train another one."
        ) from error
    assert program is not None
    return program.model_proto


def _drawn_ridges(count: int, height: int, width: int) -> Tensor:
    rng = np.random.default_rng(0)
    y, x = np.indices((height, width))
    down, across = rng.uniform(-0.7, 0.7, (2, count, 1, 1))
    waves = 90 * np.cos(down * y + across * x)
    return torch.from_numpy(rng.normal(128 + waves, 10).clip(0, 255)).float()


def _oval(height: int, width: int) -> Tensor:
    y, x = torch.linspace(-1, 1, height), torch.linspace(-1, 1, width)
    return (torch.hypot(y[:, None], x) < 1).float()
