"""Rewriting a trunk, as it is loaded, into a graph that OpenVINO runs sooner.

ConvNeXt's layer norms are exported between two transposes, which take a quarter of the time. As
1x1 convolutions they stay in the layout of their neighbours. Given the range of each channel,
most dense convolutions can also run in int8.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hullsight.inference.detector import Tensor
from hullsight.models.onnx_graphs import (
    make_node,
    messages,
    prune,
    stored_tensors,
    tensor_values,
)
from hullsight.models.onnx_schema import FLOAT, INT8, UINT8

# By the name of a convolution's weights: the low, mean and high of each input channel.
Ranges = Mapping[str, Tensor]

# ConvNeXt's dense layers, and the 3x3 ones. The neck's 1x1 layers would gain nothing.
QUANTISABLE = re.compile(r"mlp\.fc|downsample|\.convs\.|classes\.towers")
_TYPES = {"float32": FLOAT, "int8": INT8, "uint8": UINT8}
_TO_LAST, _TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]
# Up to here, a matrix product centres the channels sooner than a subtraction does.
_FEW_CHANNELS = 80


def rewritten(content: bytes, ranges: Ranges) -> bytes:
    model = messages.ModelProto.FromString(content)
    _Rewriter(model.graph).rewrite(ranges)
    result: bytes = model.SerializeToString()
    return result


class _Rewriter:
    def __init__(self, graph: messages.GraphProto) -> None:
        self._graph, self._stored = graph, stored_tensors(graph)
        self._producers = {name: node for node in graph.node for name in node.output}
        self._nodes: list[messages.NodeProto] = []

    def rewrite(self, ranges: Ranges) -> None:
        for node in self._graph.node:
            if norm := self._norm_before(node):
                self._layer_norm(norm, node.output[0])
            elif node.op_type == "Conv" and node.input[1] in ranges:
                self._int8_convolution(node, *ranges[node.input[1]])
            else:
                self._nodes.append(node)
        prune(self._graph, self._nodes, [output.name for output in self._graph.output])

    def _norm_before(self, node: messages.NodeProto) -> messages.NodeProto | None:
        """The layer norm over channels that this node transposes back, if it does."""
        norm = self._producers.get(node.input[0]) if _transposes(node, _TO_FIRST) else None
        if norm is None or norm.op_type != "LayerNormalization" or len(norm.input) != 3:
            return None
        before = self._producers.get(norm.input[0])
        weights = [self._stored.get(name) for name in norm.input[1:]]
        plain = all(one is not None and one.raw_data and len(one.dims) == 1 for one in weights)
        last = all(one.i in (-1, 3) for one in norm.attribute if one.name == "axis")
        return norm if plain and last and before and _transposes(before, _TO_LAST) else None

    def _layer_norm(self, norm: messages.NodeProto, output: str) -> None:
        x, add = self._producers[norm.input[0]].input[0], self._add
        gain, shift = (tensor_values(self._stored[name]) for name in norm.input[1:])
        epsilon = {one.name: one.f for one in norm.attribute}.get("epsilon", 1e-5)
        count = len(gain)
        mean = np.full((1, count, 1, 1), 1 / count, np.float32)
        if count <= _FEW_CHANNELS:
            centred = add("Conv", x, np.eye(count, dtype=np.float32)[..., None, None] - mean)
        else:
            centred = add("Sub", x, add("Conv", x, mean))
        variance = add("Conv", add("Mul", centred, centred), mean, np.full(1, epsilon, np.float32))
        scaled = add("Mul", add("Div", centred, add("Sqrt", variance)), _by_channel(gain))
        add("Add", scaled, _by_channel(shift))
        self._nodes[-1].output[0] = output

    def _int8_convolution(
        self, node: messages.NodeProto, low: Tensor, mean: Tensor, high: Tensor
    ) -> None:
        """Each input channel gets all 256 levels; its scale and offset go into the weights."""
        weights, *given = (tensor_values(self._stored[name]) for name in node.input[1:])
        add, zero = self._add, np.zeros((), np.uint8)
        # Padding is zeros, so there a channel can have no offset.
        if any(any(one.ints) for one in node.attribute if one.name == "pads"):
            low, steps, zero = 0 * low, np.maximum(high, -low) / 127, np.zeros((), np.int8)
        else:
            steps = (high - low) / 255
        levels = add("Mul", node.input[0], _by_channel(1 / steps))
        levels = add("Add", levels, _by_channel(-low / steps))
        for kind in ("QuantizeLinear", "DequantizeLinear"):
            levels = add(kind, levels, np.ones((), np.float32), zero)

        scaled = np.multiply(weights, _by_channel(steps))
        scales = abs(scaled).max((1, 2, 3)).clip(1e-20) / 127
        rounded = (scaled / scales[:, None, None, None]).round()
        # At the mean input, the result is that of the exact weights.
        biases = (weights.sum((2, 3)) * mean).sum(1) + sum(given)
        biases -= (rounded.sum((2, 3)) * (mean - low) / steps).sum(1) * scales
        zeros = np.zeros(len(scales), np.int8)
        kernel = add("DequantizeLinear", rounded.astype(np.int8), scales, zeros, axis=0)
        add("Conv", levels, kernel, biases)
        self._nodes[-1].output[0] = node.output[0]
        self._nodes[-1].attribute.extend(node.attribute)

    def _add(self, kind: str, *inputs: str | NDArray[Any], **settings: int) -> str:
        output, names = f"hullsight/{len(self._nodes)}", []
        for index, one in enumerate(inputs):
            names.append(one if isinstance(one, str) else f"{output}/{index}")
            if not isinstance(one, str):
                stored = {"data_type": _TYPES[one.dtype.name], "raw_data": one.tobytes()}
                self._graph.initializer.add(name=names[-1], dims=one.shape, **stored)
        self._nodes.append(make_node(kind, names, output, **settings))
        return output


def _transposes(node: messages.NodeProto, order: list[int]) -> bool:
    return node.op_type == "Transpose" and [list(one.ints) for one in node.attribute] == [order]


def _by_channel(values: NDArray[Any]) -> Tensor:
    return values.reshape(1, -1, 1, 1).astype(np.float32)
