"""Putting the network and its two ends into one graph."""

import json
import logging
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import torch
from onnx import TensorProto, helper, numpy_helper

from umg.detectors.calibration import Calibration
from umg.detectors.network import PatchNetwork
from umg.detectors.patch_cnn import PatchCnn
from umg.detectors.saved import Model, kind_of
from umg.prints.patches import PATCH_SIZE
from umg.support.errors import UmgError, describe
from umg.use.export import ends

FORMAT_VERSION = 1
OPSET = 18
IR_VERSION = 8  # the first with that opset, so that older runtimes open the file
NETWORK_INPUT = "cut"
UNCALIBRATED = Calibration(slope=1, centre=0)


def network_of(model: Model) -> PatchNetwork:
    if not isinstance(model.detector, PatchCnn):
        raise UmgError(
            f"Only a patch CNN can be exported, and this model is {kind_of(type(model.detector))}: "
            "score it with umg predict, or train one with detector=resnet18."
        )
    assert model.detector.network is not None
    return model.detector.network


def network_graph(network: PatchNetwork) -> onnx.ModelProto:
    """From any number of uint8 patches to their logits."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                network.cpu().eval(),
                (torch.zeros(2, PATCH_SIZE, PATCH_SIZE, dtype=torch.uint8),),
                input_names=[NETWORK_INPUT],
                output_names=["logits"],
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise UmgError(
            f"PyTorch cannot export this backbone ({describe(error)[:120]}): train another one."
        ) from error
    assert program is not None
    return program.model_proto


def takes_images(model: Model) -> bool:
    return model.patcher.points == "grid"


def whole_graph(
    network: onnx.ModelProto, model: Model, dpi: int, facts: dict[str, str]
) -> onnx.ModelProto:
    """`facts` join the metadata."""
    patcher, line = model.patcher, model.calibration or UNCALIBRATED
    before: dict[str, Any] = {"dpi": np.int64(dpi)}
    after = {"slope": line.slope, "centre": line.centre, "threshold": model.threshold}
    images: str | int = "n" if takes_images(model) else 1
    outputs = [
        _tensor("score", TensorProto.FLOAT, images),
        _tensor("decision", TensorProto.INT64, images),
        _tensor("patch_scores", TensorProto.FLOAT, "patch"),
    ]
    if takes_images(model):
        front, given = (
            ends.from_images,
            _tensor("images", TensorProto.UINT8, "n", "height", "width"),
        )
        outputs.append(_tensor("patch_places", TensorProto.INT64, "patch", 3))
        before["stride"] = np.int64(patcher.stride)
        before["min_foreground"] = np.float32(patcher.min_foreground)
        before["max_patches"] = np.int64(patcher.max_patches or ends.FAR)
    else:
        front = ends.from_patches
        given = _tensor("patches", TensorProto.UINT8, "n", PATCH_SIZE, PATCH_SIZE)

    nodes = [
        _call(front, [given.name, *before], [NETWORK_INPUT, "patch_places", "found"]),
        *network.graph.node,
        _call(ends.decide, ["logits", "patch_places", "found", *after], _names(outputs[:3])),
    ]
    settings = [numpy_helper.from_array(np.array(v), name) for name, v in (before | after).items()]
    graph = helper.make_graph(
        nodes, "umg", [given], outputs, [*network.graph.initializer, *settings]
    )
    functions = {f.name: f for end in (front, ends.decide) for f in _functions(end)}
    whole = helper.make_model(
        graph,
        functions=list(functions.values()),
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(front.opset.domain, 1)],
        ir_version=IR_VERSION,
        producer_name="umg",
        producer_version=version("umg"),
    )
    whole = onnx.inliner.inline_local_functions(whole)
    del whole.opset_import[1:]
    _forget_sources(whole)
    _name_types_of_casts(whole)
    metadata = {
        "format": str(FORMAT_VERSION),
        "threshold": repr(model.threshold),
        "decisions": ",".join(ends.DECISIONS),
        "dpi": str(dpi),
        "data": model.origin,
        "patches": json.dumps(patcher.model_dump()),
    }
    helper.set_model_props(whole, metadata | facts)
    return whole


def _tensor(name: str, kind: int, *shape: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, shape)


def _names(values: list[onnx.ValueInfoProto]) -> list[str]:
    return [value.name for value in values]


def _call(script: Any, inputs: list[str], outputs: list[str]) -> onnx.NodeProto:
    return helper.make_node(script.name, inputs, outputs, domain=script.opset.domain)


def _functions(script: Any) -> list[onnx.FunctionProto]:
    """A script, and those that it calls."""
    return [*script.to_model_proto().functions, script.to_function_proto()]


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """A graph, and the bodies of its loops and branches."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _forget_sources(model: onnx.ModelProto) -> None:
    """The exporters note stack traces, which hold this computer's paths."""
    for graph in _graphs(model.graph):
        for part in (*graph.node, *graph.initializer):
            part.ClearField("metadata_props")
            part.ClearField("doc_string")


def _name_types_of_casts(model: onnx.ModelProto) -> None:
    """ONNX Runtime prints a warning for each CastLike whose type it has to work out."""
    typed = _graphs(onnx.shape_inference.infer_shapes(model).graph)
    values = (value for graph in typed for value in (*graph.value_info, *graph.output))
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    for node in (node for graph in _graphs(model.graph) for node in graph.node):
        if node.op_type == "CastLike" and types.get(node.output[0]):
            node.op_type = "Cast"
            del node.input[1]
            node.attribute.append(helper.make_attribute("to", types[node.output[0]]))
