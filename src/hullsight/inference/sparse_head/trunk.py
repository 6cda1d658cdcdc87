"""Cutting a model short at its class scores, so that `towers` can do the rest where it matters."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hullsight.inference.detector import Tensor
from hullsight.inference.sparse_head.towers import Layer, Level
from hullsight.models.architecture import DFL_BINS, STRIDES
from hullsight.models.metadata import METADATA_KEY, ModelMetadata
from hullsight.models.onnx_files import read_properties
from hullsight.models.onnx_graphs import (
    make_node,
    make_value,
    messages,
    prune,
    stored_tensors,
    tensor_values,
)
from hullsight.models.onnx_schema import BFLOAT16, FLOAT, UINT8

# The weights of the layers that predict, in our files and in Ultralytics'.
_PREDICTING = re.compile(
    r"network\.(\w+)\.outputs\.(\d)\.weight|model\.\d+\.(\w+)\.(\d)\.2\.weight"
)
_BRANCHES = {"cv2": "boxes", "cv3": "classes"}
_PIXELS, _PLANES, _LEVELS, _STEP = (
    f"hullsight/{name}" for name in ("pixels", "planes", "levels", "step")
)
_DECODING = {
    *("Add", "Cast", "Concat", "Conv", "Div", "Gather", "Mul", "ReduceSum", "Reshape", "Shape"),
    *("Sigmoid", "Slice", "Softmax", "Split", "Sub", "Transpose", "Unsqueeze"),
}


@dataclass(frozen=True)
class Trunk:
    """`model` takes uint8 [1, height, width, 3], and gives each level's features and logits."""

    model: bytes
    levels: Sequence[Level]

    def finish(self, outputs: Sequence[Tensor], width_px: int, min_score: float) -> list[Tensor]:
        """The whole model's outputs, at the anchors that score at least so much."""
        # A little lower, so that rounding loses nothing that the caller would keep.
        odds = min_score / (1.001 - min_score)
        min_logit = math.log(odds) - 0.01 if odds > 0 else -math.inf
        by_level = [
            level.predict(features[0], logits[0], width_px / logits.shape[3], min_logit)
            for level, features, logits in zip(
                self.levels, outputs[::2], outputs[1::2], strict=True
            )
        ]
        return [np.concatenate(parts).T for parts in zip(*by_level, strict=True)]


class _UnusualError(Exception):
    pass


def cut_trunk(content: bytes, *, bf16: bool = False) -> Trunk | None:
    """None for any head but YOLOv8's: oriented, in fp16, or with other levels.

    With `bf16` the features stay in it, since widening all of them takes a twelfth of the time.
    """
    model = messages.ModelProto.FromString(content)
    properties, first_bin = read_properties(model), 0
    if METADATA_KEY in properties:
        first_bin = ModelMetadata.from_properties(properties, "model").architecture.first_bin
    try:
        levels, outputs = _Head(model.graph).read(first_bin)
    except (_UnusualError, KeyError):
        return None
    images = model.graph.input[0]
    size = [side.dim_value for side in images.type.tensor_type.shape.dim[2:]]
    scaling = [
        make_node("Transpose", [_PIXELS], _PLANES, perm=[0, 3, 1, 2]),
        make_node("Cast", [_PLANES], _LEVELS, to=FLOAT),
        make_node("Mul", [_LEVELS, _STEP], images.name),
    ]
    kinds = [BFLOAT16 if bf16 else FLOAT, FLOAT] * len(levels)
    gives = {f"{name}/given": kind for name, kind in zip(outputs, kinds, strict=True)}
    casts = [
        make_node("Cast", [name.removesuffix("/given")], name, to=gives[name]) for name in gives
    ]
    graph = model.graph
    prune(graph, [*scaling, *graph.node, *casts], gives)
    graph.initializer.add(name=_STEP, data_type=FLOAT, float_data=[1 / 255])
    for part in ("input", "output", "value_info"):
        graph.ClearField(part)
    graph.input.append(make_value(_PIXELS, UINT8, [1, *size, 3]))
    graph.output.extend(make_value(name, kind, [0] * 4) for name, kind in gives.items())
    return Trunk(model.SerializeToString(), levels)


class _Head:
    def __init__(self, graph: messages.GraphProto) -> None:
        self._graph = graph
        self._producers = {name: node for node in graph.node for name in node.output}
        self._stored = stored_tensors(graph)

    def read(self, first_bin: int) -> tuple[list[Level], list[str]]:
        """Each level's towers, and the names of its features and class logits."""
        ends = {}
        for node in self._graph.node:
            if node.op_type == "Conv" and (match := _PREDICTING.fullmatch(node.input[1])):
                branch, level = filter(None, match.groups())
                ends[_BRANCHES.get(branch, branch), int(level)] = node
        late = ["boxes", "hulls"][: len(self._graph.output)]
        _require(len(ends) == (len(late) + 1) * len(STRIDES))
        _require(self._graph.input[0].type.tensor_type.elem_type == FLOAT)
        # A branch or a loop uses values that it does not list.
        _require(all(node.op_type not in ("If", "Loop", "Scan") for node in self._graph.node))
        self._require_plain_tail({node.output[0] for node in ends.values()})
        levels, gives = [], []
        for number in range(len(STRIDES)):
            towers, taps = [], set()
            for branch in late:
                end = ends[branch, number]
                second, hidden = self._activated_layer(end.input[0])
                first, features = self._activated_layer(hidden)
                towers.append((first, second, self._layer(end, None, 1)))
                taps.add(features)
            _require(len(taps) == 1 and len(towers[0][2][1]) == 4 * DFL_BINS)
            levels.append(Level(towers, first_bin))
            gives += [taps.pop(), ends["classes", number].output[0]]
        return levels, gives

    def _require_plain_tail(self, names: set[str]) -> None:
        """Some heads, such as YOLO-World's, go on learning after layers of the same names."""
        kinds = []
        for node in self._graph.node:
            if not names.isdisjoint(node.input):
                kinds.append(node.op_type)
                names.update(node.output)
        # Ultralytics takes the bins' expectation with a convolution.
        _require(set(kinds) <= _DECODING and kinds.count("Conv") <= 1)

    def _activated_layer(self, name: str) -> tuple[Layer, str]:
        """The 3x3 layer whose SiLU has this name, and the name of its input."""
        product = self._producers[name]
        _require(product.op_type == "Mul")
        node, gate = (self._producers[one] for one in product.input)
        _require(gate.op_type == "Sigmoid" and gate.input[0] == product.input[0])
        norm = node if node.op_type == "BatchNormalization" else None
        convolution = self._producers[node.input[0]] if norm else node
        return self._layer(convolution, norm, 3), convolution.input[0]

    def _layer(self, node: messages.NodeProto, norm: messages.NodeProto | None, side: int) -> Layer:
        _require(node.op_type == "Conv")
        plain = {"group": 1, "strides": [1, 1], "dilations": [1, 1], "pads": [side // 2] * 4}
        settings = {one.name: list(one.ints) or one.i for one in node.attribute}
        _require(plain.items() <= settings.items())
        weights, *given = map(self._values, node.input[1:])
        _require(weights.shape[2:] == (side, side))
        weights = weights.transpose(2, 3, 1, 0).reshape(-1, len(weights))
        biases = given[0] if given else np.zeros(weights.shape[1], np.float32)
        if norm:
            scale, shift, mean, variance = map(self._values, norm.input[1:])
            epsilon = {one.name: one.f for one in norm.attribute}["epsilon"]
            gain = scale / np.sqrt(variance + epsilon)
            weights, biases = weights * gain, (biases - mean) * gain + shift
        return np.ascontiguousarray(weights), biases

    def _values(self, name: str) -> Tensor:
        tensor = self._stored[name]
        _require(tensor.HasField("raw_data"))
        return tensor_values(tensor)


def _require(condition: bool) -> None:
    if not condition:
        raise _UnusualError
