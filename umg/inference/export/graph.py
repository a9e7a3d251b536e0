"""Putting the network and its two ends into one graph."""

import json
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from onnx import TensorProto, helper, numpy_helper

from umg.detectors.calibration import Calibration
from umg.detectors.familiarity import JUDGED_PATCHES, Familiarity
from umg.detectors.saved import Model
from umg.inference.export import decision, familiar
from umg.inference.export.arrays import length
from umg.inference.export.networks import FINGER, MASK, OPSET, PATCHES
from umg.prints.patches import PATCH_SIZE

FORMAT_VERSION = 2  # 1 had no decision `unfamiliar`
IR_VERSION = 8  # the first with that opset, so that older runtimes open the file
UNCALIBRATED = Calibration(slope=1, centre=0)
LIKENESS = helper.make_tensor_value_info("likeness", TensorProto.INT64, ())


def whole_graph(
    network: onnx.ModelProto, model: Model, dpi: int, facts: dict[str, str]
) -> onnx.ModelProto:
    """`facts` join the metadata."""
    patcher, line = model.patcher, model.calibration or UNCALIBRATED
    before: dict[str, Any] = {"dpi": np.int64(dpi)}
    after = {"slope": line.slope, "centre": line.centre, "threshold": model.threshold}
    by_patches = network.graph.input[0].name == PATCHES
    images: str | int = 1 if by_patches and patcher.points != "grid" else "n"
    outputs = [
        _tensor("score", TensorProto.FLOAT, images),
        _tensor("decision", TensorProto.INT64, images),
        _tensor("patch_scores", TensorProto.FLOAT, "patch"),
    ]
    given = _tensor("images", TensorProto.UINT8, "n", "height", "width")
    if not by_patches or patcher.points == "grid":
        most = patcher.max_patches or decision.FAR
        before["stride"] = np.int64(patcher.stride)
        before["min_foreground"] = np.float32(patcher.min_foreground)
        before["max_patches"] = np.int64(most if by_patches else min(most, JUDGED_PATCHES))
        before["hides_background"] = np.bool_(patcher.background == "hide")
    if not by_patches:
        front = decision.finger_of
    elif patcher.points == "grid":
        front = decision.from_images
        outputs.append(_tensor("patch_places", TensorProto.INT64, "patch", 3))
    else:
        front = decision.from_patches
        given = _tensor("patches", TensorProto.UINT8, "n", PATCH_SIZE, PATCH_SIZE)

    judging, clouds = _judging(model.familiarity_for(facts.get("sensor")), given.name)
    inputs = ["logits", "patch_places", "found", "all_likeness", *after]
    last = _call(decision.decide, inputs, _names(outputs[:3]))
    if by_patches:
        first = _call(front, [given.name, *before], [PATCHES, "patch_places", "found"])
        own = _call(familiar.own_patches, [PATCHES, "patch_places", "number"], [familiar.JUDGED])
        count = _call(length, ["found"], ["image_count"])
        nodes = [first, *network.graph.node, count, _loop([own, *judging], [LIKENESS]), last]
        weights = [*network.graph.initializer]
    else:
        nodes, weights = [*_for_each_image(network.graph, before, judging), last], []
        outputs, last.input[:3] = outputs[:2], ("all_own_logits", "image_places", "all_found")
    settings = [numpy_helper.from_array(np.array(v), name) for name, v in (before | after).items()]
    graph = helper.make_graph(nodes, "umg", [given], outputs, [*weights, *settings, *clouds])
    scripts = [front, decision.numbered, decision.decide, length]
    scripts += [familiar.own_patches, familiar.area_of, familiar.likeness]
    functions = {function.name: function for one in scripts for function in _functions(one)}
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
        "decisions": ",".join(decision.DECISIONS),
        "dpi": str(dpi),
        "data": model.origin,
        "patches": json.dumps(patcher.model_dump()),
    }
    helper.set_model_props(whole, metadata | facts)
    return whole


def _judging(
    familiarity: Familiarity | None, given: str
) -> tuple[list[onnx.NodeProto], list[onnx.TensorProto]]:
    """The nodes that give one image's `likeness`, and their constants."""
    if familiarity is None:
        return [helper.make_node("Constant", [], ["likeness"], value_int=2)], []
    measures, clouds = familiar.measures_graph(), familiar.clouds_of(familiarity)
    if given != "images":  # patches do not show how large their image was
        clouds["frames"] = np.full_like(familiarity.frames, np.inf)
    nodes = [
        *measures.node,
        _call(familiar.area_of, [given, "dpi"], ["area"]),
        _call(familiar.likeness, [familiar.MEASURES, "area", *clouds], ["likeness"]),
    ]
    constants = (numpy_helper.from_array(array, name) for name, array in clouds.items())
    return nodes, [*measures.initializer, *constants]


def _for_each_image(
    network: onnx.GraphProto, settings: Iterable[str], judging: list[onnx.NodeProto]
) -> list[onnx.NodeProto]:
    """Each finger has a size of its own, so a loop gives them to the network one at a time."""
    made = [FINGER, MASK, "found", familiar.JUDGED]
    nodes = [
        _call(decision.finger_of, ["filled", "number", *settings], made),
        *network.node,
        helper.make_node("Constant", [], ["first_row"], value_int=0),
        helper.make_node("Gather", ["logits", "first_row"], ["own_logits"]),
        *judging,
    ]
    outputs = [_tensor("own_logits", TensorProto.FLOAT, 2), _tensor("found", TensorProto.BOOL)]
    shapes = [_tensor(name, TensorProto.FLOAT, "long", "wide") for name in (FINGER, MASK)]
    return [
        _call(decision.numbered, ["images"], ["filled", "image_count", "image_places"]),
        _loop(nodes, [*outputs, LIKENESS], initializer=network.initializer, value_info=shapes),
    ]


def _loop(
    nodes: list[onnx.NodeProto], outputs: list[onnx.ValueInfoProto], **parts: Any
) -> onnx.NodeProto:
    """Runs `nodes` for each image's `number`, and stacks each output as all_<its name>."""
    body = helper.make_graph(
        [*nodes, helper.make_node("Identity", ["going"], ["going_on"])],
        "image",
        [_tensor("number", TensorProto.INT64), _tensor("going", TensorProto.BOOL)],
        [_tensor("going_on", TensorProto.BOOL), *outputs],
        **parts,
    )
    stacked = [f"all_{name}" for name in _names(outputs)]
    return helper.make_node("Loop", ["image_count", ""], stacked, body=body)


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
