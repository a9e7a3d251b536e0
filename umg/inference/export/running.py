"""An exported graph in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import torch

from umg.prints.reading import Grey


class Exported:
    def __init__(self, graph: onnx.ModelProto) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 3
        self.session = onnxruntime.InferenceSession(
            graph.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        self.input = graph.graph.input[0].name

    def score(self, image: Grey, patches: Grey) -> float:
        """Of one print, from whichever of the two the graph takes."""
        given = image[np.newaxis] if self.input == "images" else patches
        return float(self.session.run(["score"], {self.input: given})[0][0])
