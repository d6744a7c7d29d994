"""Rewrites a graph's convolutions in 8-bit integers, from the ranges that their values were seen to take.

ONNX Runtime's own tool gives a tensor one scale and rounds each weight alone, which moves the
detector's log odds several times as far.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from onnx import NodeProto, helper
from scipy.cluster.hierarchy import DisjointSet

from diagnosis.networks.graphs import Graph
from diagnosis.results import Array

# Without VNNI, x86 multiplies two neighbouring channels' bytes by their weights and adds them in 16 bits,
# which saturate. So neither a weight nor a pair's sum may pass this: 255 * 128 just fits.
LARGEST_SUM = 128
HEADROOM = 1.05  # for images that are more extreme than any that was measured
NARROWEST = 0.1  # a channel's range against its tensor's, in case it was only asleep
RELU6 = 6.0

Ranges = dict[str, Array]  # for each tensor, its channels' lowest, highest and mean values


@dataclass(frozen=True)
class Step:
    """A node and its activation, which bytes get for nothing by running out of range."""

    node: NodeProto
    output: str
    ceiling: float = np.inf

    @property
    def inputs(self) -> list[str]:
        return list(self.node.input[: 2 if self.node.op_type == "Add" else 1])


@dataclass(frozen=True)
class Coding:
    """A value is (byte - zero) * step * its channel's gain."""

    gains: Array
    step: float
    zero: int


def measure_ranges(graph: Graph, layers: tuple[str, ...], batches: Iterable[Array], threads: int) -> Ranges:
    steps = _steps(graph, layers)
    names = list(dict.fromkeys(name for step in steps for name in (*step.inputs, step.output)))
    session, axes = graph.session(names, threads), (0, 2, 3)
    seen = [
        [(maps.min(axes), maps.max(axes), maps.mean(axes)) for maps in session.run(None, {"images": batch})]
        for batch in batches
    ]
    ranges = {}
    for name, rows in zip(names, zip(*seen, strict=True), strict=True):
        lows, highs, means = np.swapaxes(rows, 0, 1)
        ranges[name] = np.stack([lows.min(axis=0), highs.max(axis=0), means.mean(axis=0)])
    return ranges


def in_integers(graph: Graph, layers: tuple[str, ...], ranges: Ranges) -> Graph:
    """A layer that the model's folder has no ranges for stays in floats."""
    steps = [step for step in _steps(graph, layers) if step.output in ranges]
    codings, weights = _codings(steps, ranges), dict(graph.weights)
    for name, coding in codings.items():
        weights[f"{name}:step"] = np.array(coding.step, np.float32)
        weights[f"{name}:zero"] = np.array(coding.zero, np.uint8)
        weights[f"{name}:gains"] = coding.gains.astype(np.float32)[:, None, None]

    def coded(name: str) -> list[str]:
        return [f"{name}:bytes", f"{name}:step", f"{name}:zero"]

    made = {step.output: step for step in steps}
    absorbed = {step.node.output[0] for step in steps} - made.keys()
    floats = [node for node in graph.nodes if node.output[0] not in absorbed | made.keys()]
    read_as_float = replace(graph, nodes=floats).readers()
    nodes = []
    for node in graph.nodes:
        name = node.output[0]
        if name in absorbed:
            continue
        level, gains = f"{name}:level", f"{name}:gains"
        if name not in made:
            nodes.append(node)
            if name in codings:
                nodes.append(helper.make_node("Div", [name, gains], [level]))
                nodes.append(helper.make_node("QuantizeLinear", [level, *coded(name)[1:]], coded(name)[:1]))
            continue
        step = made[name]
        kind, inputs = step.node.op_type, [part for each in step.inputs for part in coded(each)]
        if kind == "Conv":
            parts = _integer_weights(graph, step, codings, ranges[step.inputs[0]][2])
            weights |= {f"{name}:{part}": values for part, values in parts.items()}
            *kernel, bias = (f"{name}:{part}" for part in parts)
            new = helper.make_node("QLinearConv", [*inputs, *kernel, *coded(name)[1:], bias], [])
        elif kind == "Add":
            new = helper.make_node("QLinearAdd", [*inputs, *coded(name)[1:]], [], domain="com.microsoft")
        else:
            new = helper.make_node(kind, [inputs[0], *step.node.input[1:]], [])
        new.output.append(coded(name)[0])
        new.attribute.extend(step.node.attribute)
        nodes.append(new)
        if name in read_as_float:
            nodes.append(helper.make_node("DequantizeLinear", coded(name), [level]))
            nodes.append(helper.make_node("Mul", [level, gains], [name]))
    return replace(graph, nodes=nodes, weights=weights)


def _steps(graph: Graph, layers: tuple[str, ...]) -> list[Step]:
    """The convolutions whose weights' names start so, and the sums and enlargements between them."""
    readers, steps = graph.readers(), dict[str, Step]()
    for node in graph.nodes:
        step, source = Step(node, node.output[0]), node.input[0] if node.input else ""
        if node.op_type in ("Relu", "Clip") and source in steps and readers[source] == 1:
            ceiling = RELU6 if node.op_type == "Clip" else np.inf
            steps[step.output] = Step(steps.pop(source).node, step.output, ceiling)
        elif (node.op_type == "Conv" and node.input[1].startswith(layers)) or (
            node.op_type in ("Add", "Resize") and any(name in steps for name in step.inputs)
        ):
            steps[step.output] = step
    return list(steps.values())


def _codings(steps: list[Step], ranges: Ranges) -> dict[str, Coding]:
    """Convolutions absorb a gain for each channel. A sum cannot, so its tensors share theirs."""
    summed, enlarged = DisjointSet(ranges), {}
    ranges = {name: values.copy() for name, values in ranges.items()}
    for step in steps:
        if step.node.op_type == "Add" and step.output != step.node.output[0]:
            # The activation makes nothing of a sum below zero, however far below.
            branch, shortcut = (ranges[name] for name in step.inputs)
            branch[0] = np.maximum(branch[0], -shortcut[1])
        if step.node.op_type != "Conv":
            for name in step.inputs:
                summed.merge(name, step.output)
        if step.node.op_type == "Resize":
            enlarged[step.output] = step.inputs[0]
    ceilings = {step.output: step.ceiling for step in steps}
    codings = {}
    for names in summed.subsets():
        widths = np.array([np.abs(ranges[name][:2]).max(axis=0) + 1e-6 for name in sorted(names)])
        gains = np.maximum((widths / widths.max(axis=1, keepdims=True)).max(axis=0), NARROWEST)
        for name in names:
            if (ceiling := ceilings.get(name, np.inf)) < np.inf:
                codings[name] = Coding(np.minimum(gains * widths.max() * HEADROOM, ceiling), 1 / 255, 0)
                continue
            levels = ranges[name][:2] / gains * HEADROOM
            low, high = min(levels.min(), 0), max(levels.max(), 1e-6)
            codings[name] = Coding(gains, (high - low) / 255, round(-low / (high - low) * 255))
    return codings | {name: codings[source] for name, source in enlarged.items()}


def _integer_weights(graph: Graph, step: Step, codings: dict[str, Coding], means: Array) -> dict[str, Array]:
    before, after = codings[step.inputs[0]], codings[step.output]
    kernel, bias = (graph.weights[name] for name in step.node.input[1:])
    # A depthwise convolution has one input channel for each output.
    shape = (-1, 1, 1, 1) if kernel.shape[1] == 1 else (1, -1, 1, 1)
    kernel = kernel * before.gains.reshape(shape)
    # Where channels do not pair up, any weight may meet any other.
    pairs = kernel[:, ::2] + kernel[:, 1::2] if kernel.shape[1] % 2 == 0 else 2 * kernel
    largest = np.maximum(*(np.abs(values).max(axis=(1, 2, 3)) for values in (kernel, pairs)))
    # Rounding may add one to each of a pair. And a channel that is all bias must not overflow 32 bits.
    sizes = np.maximum(largest / (LARGEST_SUM - 2), np.abs(bias) / before.step / 1e8)
    sizes = np.maximum(sizes, 1e-12)
    exact = kernel / sizes[:, None, None, None]
    rounded = _round_kernels(exact)
    # What rounding adds on an average image is taken off the bias.
    drift = ((rounded - exact) * (means / before.gains).reshape(shape)).sum(axis=(1, 2, 3))
    return {
        "kernel": rounded.astype(np.int8),
        "sizes": (sizes / after.gains).astype(np.float32),
        "zeros": np.zeros(len(sizes), np.int8),
        "bias": np.round((bias / sizes - drift) / before.step).astype(np.int32),
    }


def _round_kernels(exact: Array) -> Array:
    """Neighbouring pixels are alike, so each small kernel is rounded to keep its sum."""
    taps = exact.reshape(-1, exact.shape[2] * exact.shape[3])
    floors = np.floor(taps)
    rests = taps - floors
    # The taps that are nearest to the next integer go up, until the sum is right.
    bars = np.pad(np.sort(rests, axis=1), [(0, 0), (0, 1)], constant_values=np.inf)
    staying = taps.shape[1] - np.round(rests.sum(axis=1, keepdims=True)).astype(np.intp)
    return (floors + (rests >= np.take_along_axis(bars, staying, axis=1))).reshape(exact.shape)
