"""A network's graph joined with its weights, ready to be run or rewritten."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from diagnosis.results import Array

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()


@dataclass(frozen=True)
class Graph:
    source: onnx.ModelProto
    nodes: list[NodeProto]
    weights: dict[str, Array]

    @classmethod
    def load(cls, path: Path, weights: dict[str, Array]) -> "Graph":
        """Each batch normalisation is folded into the convolution before it."""
        source = onnx.load(path, load_external_data=False)
        makers = {node.output[0]: node for node in source.graph.node}
        nodes = []
        for node in source.graph.node:
            if node.op_type != "BatchNormalization":
                nodes.append(node)
                continue
            convolution = makers[node.input[0]]
            gain, bias, mean, variance = (weights[name] for name in node.input[1:])
            gain = gain / np.sqrt(variance + helper.get_node_attr_value(node, "epsilon"))
            weights[convolution.input[1]] *= gain[:, None, None, None]
            bias -= mean * gain
            convolution.input.append(node.input[2])
            convolution.output[0] = node.output[0]
        return cls(source, nodes, weights)

    def readers(self) -> Counter[str]:
        """How many nodes and outputs take each tensor."""
        outputs = [each.name for each in self.source.graph.output]
        return Counter([*outputs, *(name for node in self.nodes for name in node.input)])

    def session(self, outputs: Sequence[str] = (), threads: int = 0) -> onnxruntime.InferenceSession:
        """It gives the network's own outputs, unless other tensors are named."""
        read = self.readers()
        graph = helper.make_graph(
            [node for node in self.nodes if node.op_type != "Constant" or node.output[0] in read],
            self.source.graph.name,
            self.source.graph.input[:1],
            [helper.make_empty_tensor_value_info(name) for name in outputs] or self.source.graph.output,
            [numpy_helper.from_array(values, name) for name, values in self.weights.items() if name in read],
        )
        model = helper.make_model(
            graph,
            opset_imports=[*self.source.opset_import, helper.make_opsetid("com.microsoft", 1)],
            ir_version=self.source.ir_version,
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Waiting threads would otherwise hold the cores that the site and the descriptors need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
