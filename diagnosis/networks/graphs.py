"""A network's graph joined with its weights, ready to be run or rewritten."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from diagnosis.networks import sessions
from diagnosis.results import Array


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
            # Grey, repeated for each colour, needs only the sum of the colours' kernels.
            before = makers.get(convolution.input[0])
            if before and before.op_type == "Concat" and len(set(before.input)) == 1:
                convolution.input[0] = before.input[0]
                weights[convolution.input[1]] = weights[convolution.input[1]].sum(axis=1, keepdims=True)
                nodes.remove(before)
        return cls(source, nodes, weights)

    def readers(self) -> Counter[str]:
        """How many nodes and outputs take each tensor."""
        outputs = [each.name for each in self.source.graph.output]
        return Counter([*outputs, *(name for node in self.nodes for name in node.input)])

    def session(self, outputs: Sequence[str] = (), threads: int = 0) -> Any:
        return sessions.start(self.serialised(outputs), threads)

    def serialised(self, outputs: Sequence[str] = ()) -> bytes:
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
        return model.SerializeToString()
