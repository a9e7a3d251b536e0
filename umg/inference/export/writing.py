"""Exporting a predictor, and checking the file against PyTorch."""

import logging
import re
from pathlib import Path

import numpy as np
import onnx
import torch

from umg.detectors.style.detector import StyleDetector
from umg.errors import UmgError
from umg.files import output_path
from umg.inference.export.graph import whole_graph
from umg.inference.export.networks import Network, network_graph, network_of
from umg.inference.export.running import Exported
from umg.inference.outputs import check_output, model_files
from umg.inference.predictor import Predictor

log = logging.getLogger(__name__)

TOLERANCE = 1e-4
OWN_START = re.compile(rb"\x08.\x12\x03umg", re.DOTALL)  # protobuf: ir_version, producer_name


def export_onnx(
    predictor: Predictor,
    file: Path,
    int8: bool = False,
    data: Path | None = None,
    force: bool = False,
) -> str:
    """Write the model at the predictor's operating point, and return what was measured."""
    model = predictor.model
    if data is not None and not int8:
        raise UmgError("--data lists the images for --int8: add --int8, or leave it out.")
    check_output(file, [*model_files(predictor.run), data], _is_export, force)
    capture = predictor.describe(b"")
    assert capture.sensor is not None and capture.dpi is not None
    network = network_of(model, capture.sensor)
    if (
        model.familiarity
        and isinstance(model.detector, StyleDetector)
        and model.patcher.points != "grid"
    ):
        raise UmgError(
            "A graph cannot find the minutiae by which this model knows its inputs: "
            "train it with patches=grid, or export it with --any-input."
        )
    facts = {"sensor": capture.sensor or ",".join(model.sensors), "precision": "float32"}
    if predictor.fdr is not None:
        facts["fdr"] = str(predictor.fdr)
    if int8:
        from umg.inference.export import int8 as eight_bits  # its tools are slow to import

        images = eight_bits.Images.listed_in(data or predictor.run / "split.csv", capture.sensor)

    log.info("Exporting the network.")
    core = network_graph(network)
    graph = whole_graph(core, model, capture.dpi, facts)
    lines = [_check_against_pytorch(core, network)]
    if int8:
        small = eight_bits.quantised(core, images.training, model.patcher)
        graphs = {"float32": graph}
        graph = graphs["int8"] = whole_graph(
            small, model, capture.dpi, facts | {"precision": "int8"}
        )
        lines.append(
            eight_bits.compare(graphs, images.test, model.patcher, capture.dpi, model.threshold)
        )
    with output_path(file) as draft:
        size = draft.write_bytes(graph.SerializeToString())
    takes_images = graph.graph.input[0].name == "images"
    takes = f"whole images at {capture.dpi} dpi" if takes_images else "one print's patches"
    lines.append(
        f"{file}: {size / 1e6:.1f} MB, takes {takes}, "
        f"threshold {model.threshold:.4g}. Data: {model.origin}."
    )
    return "\n".join(lines)


def _is_export(file: Path) -> bool:
    with file.open("rb") as opened:
        return bool(OWN_START.match(opened.read(16)))


def _check_against_pytorch(core: onnx.ModelProto, network: Network) -> str:
    session, gaps = Exported(core).session, []
    for example in network.examples:
        with torch.inference_mode():
            ours = network.module(*example.values())
        theirs = session.run(None, {name: x.numpy() for name, x in example.items()})
        for one, other in zip(ours if isinstance(ours, tuple) else [ours], theirs, strict=True):
            gaps.append(np.abs(one.numpy() - other).max() / max(1, np.abs(other).max()))
    gap = np.max(gaps)
    if not gap <= TOLERANCE:
        raise UmgError(
            f"ONNX Runtime differs from PyTorch by {gap:.1e} on this backbone, so nothing was "
            "written: upgrade torch, onnxscript and onnxruntime, or train another backbone."
        )
    return f"In float32, ONNX Runtime matches PyTorch within {gap:.1e} on drawn ridges."
