"""Runs a graph in stages, with our kernel between them in place of the slow DeformConv."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper

from hullsight.inference.backends.onnx_runtime import open_session
from hullsight.inference.detector import Tensor
from hullsight.models.onnx_files import stored_weights
from hullsight.models.onnx_graphs import needed_nodes
from hullsight.networks.ops.kernels import deformable
from hullsight.networks.ops.kernels.threads import apart_from_pytorch
from hullsight.util.parallel import thread_count

# The stage of a value that does not depend on the image. Each stage computes those that it needs.
_CONSTANT = -1


@dataclass(frozen=True)
class _Deformation:
    x: str
    offsets: str
    output: str
    weights: Tensor
    dilation: int


class SplitGraph:
    """Deformable layers at one depth share a cut, so D-LKA on every level makes three stages."""

    def __init__(self, content: bytes, *, cuda: bool = False) -> None:
        model = onnx.load_from_string(content)
        self._input = model.graph.input[0].name
        self._outputs = [output.name for output in model.graph.output]
        model = onnx.shape_inference.infer_shapes(model)
        weights = stored_weights(model)
        stage_of = {self._input: 0}
        nodes: list[onnx.NodeProto] = []
        cuts: dict[int, list[_Deformation]] = {}
        for node in model.graph.node:
            stage = max((stage_of.get(name, _CONSTANT) for name in node.input), default=_CONSTANT)
            if node.op_type == "DeformConv":
                cut, transposes = _cut_out(node, weights[node.input[1]])
                cuts.setdefault(stage, []).append(cut)
                nodes += transposes
                stage_of |= {cut.x: stage, cut.offsets: stage, cut.output: stage + 1}
                stage += 1
            else:
                nodes.append(node)
            stage_of |= dict.fromkeys(node.output, stage)

        # Backwards, since a stage must give whatever the later ones ask of it.
        self._stages: list[tuple[Any, list[str], list[str], list[_Deformation]]] = []
        wanted = set(self._outputs)
        for stage in reversed(range(len(cuts) + 1)):
            after = cuts.get(stage, [])
            wanted -= {cut.output for cut in after}
            wanted |= {name for cut in after for name in (cut.x, cut.offsets)}
            own = [node for node in nodes if stage_of[node.output[0]] in (stage, _CONSTANT)]
            gives = sorted(wanted & {name for node in own for name in node.output})
            part = _submodel(model, own, gives)
            takes = [value.name for value in part.graph.input]
            session = open_session(part.SerializeToString(), cuda=cuda)
            self._stages.insert(0, (session, takes, gives, after))
            wanted = wanted - set(gives) | set(takes)
        self._threads = thread_count()

    @apart_from_pytorch()
    def __call__(self, images: Any) -> Sequence[Tensor]:
        values = {self._input: images}
        for session, takes, gives, cuts in self._stages:
            given = session.run(gives, {name: values[name] for name in takes})
            values |= zip(gives, given, strict=True)
            for cut in cuts:
                x, offsets = values.pop(cut.x), values.pop(cut.offsets)
                result = deformable.forward(x, offsets, cut.weights, cut.dilation, self._threads)
                values[cut.output] = result
        return [values[name] for name in self._outputs]


def _cut_out(node: onnx.NodeProto, weight: Tensor) -> tuple[_Deformation, list[onnx.NodeProto]]:
    """The kernel's call, and the nodes that take its operands to channels-last and back."""
    (output,) = node.output
    x, offsets, result = (f"{output}/{role}" for role in ("x", "offsets", "result"))
    (dilation, _) = helper.get_node_attr_value(node, "dilations")
    taps = np.ascontiguousarray(weight[:, 0].transpose(1, 2, 0), np.float32)
    return _Deformation(x, offsets, result, taps, dilation), [
        helper.make_node("Transpose", [node.input[0]], [x], perm=[0, 2, 3, 1]),
        helper.make_node("Transpose", [node.input[2]], [offsets], perm=[0, 2, 3, 1]),
        helper.make_node("Transpose", [result], [output], perm=[0, 3, 1, 2]),
    ]


def _submodel(
    model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]
) -> onnx.ModelProto:
    """Those of `nodes` that `outputs` need. What they need from elsewhere becomes an input."""
    kept, needed = needed_nodes(nodes, outputs)
    stored = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    made = {name for node in kept for name in node.output} | {tensor.name for tensor in stored}
    known = {value.name: value for value in (*model.graph.input, *model.graph.value_info)}

    def described(names: Iterable[str]) -> list[onnx.ValueInfoProto]:
        return [
            known.get(name) or helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            for name in names
        ]

    inputs = described(sorted(needed - made))
    graph = helper.make_graph(kept, "stage", inputs, described(outputs), stored)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
