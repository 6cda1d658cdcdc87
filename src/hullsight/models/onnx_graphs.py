"""Reading, building and pruning ONNX graphs, without importing `onnx`."""

from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hullsight.models import onnx_schema

if TYPE_CHECKING:
    import onnx as messages
else:
    messages = SimpleNamespace(**onnx_schema.MESSAGES)

__all__ = ["messages"]

HALF_SUFFIX = ":fp16"
_STORED_AS = {onnx_schema.FLOAT: "<f4", onnx_schema.FLOAT16: "<f2"}


def stored_tensors(graph: messages.GraphProto) -> dict[str, messages.TensorProto]:
    """By the names that the graph's nodes use."""
    return {tensor.name.removesuffix(HALF_SUFFIX): tensor for tensor in graph.initializer}


def tensor_values(tensor: messages.TensorProto) -> NDArray[np.float32]:
    """Of floats that are stored raw."""
    values = np.frombuffer(tensor.raw_data, _STORED_AS[tensor.data_type])
    return values.reshape(tensor.dims).astype(np.float32)


def operators(content: bytes) -> set[str]:
    return {node.op_type for node in messages.ModelProto.FromString(content).graph.node}


def make_node(
    kind: str, inputs: Sequence[str], output: str, **settings: int | list[int]
) -> messages.NodeProto:
    node = messages.NodeProto(op_type=kind, input=inputs, output=[output])
    for name, value in settings.items():
        if isinstance(value, int):
            node.attribute.add(name=name, type=onnx_schema.ATTRIBUTE_INT, i=value)
        else:
            node.attribute.add(name=name, type=onnx_schema.ATTRIBUTE_INTS, ints=value)
    return node


def make_value(name: str, kind: int, shape: Sequence[int]) -> messages.ValueInfoProto:
    """A side of 0 is free."""
    value = messages.ValueInfoProto(name=name)
    value.type.tensor_type.elem_type = kind
    for side in shape:
        value.type.tensor_type.shape.dim.add(dim_value=side or None)
    return value


def one_node_model(kind: str, inputs: Sequence[str]) -> bytes:
    """One operator on float matrices."""
    *given, result = (make_value(name, onnx_schema.FLOAT, [0, 0]) for name in (*inputs, "result"))
    node = make_node(kind, inputs, "result")
    graph = messages.GraphProto(name=kind, node=[node], input=given, output=[result])
    model = messages.ModelProto(graph=graph, ir_version=8)
    model.opset_import.add(version=13)
    content: bytes = model.SerializeToString()
    return content


def needed_nodes(
    nodes: Sequence[messages.NodeProto], outputs: Iterable[str]
) -> tuple[list[messages.NodeProto], set[str]]:
    """Those that `outputs` depend on, and the names of all the values that they use."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            kept.append(node)
            needed.update(filter(None, node.input))
    return kept[::-1], needed


def prune(
    graph: messages.GraphProto, nodes: Sequence[messages.NodeProto], outputs: Iterable[str]
) -> None:
    """Leaves the graph with those of `nodes`, and of its weights, that `outputs` depend on."""
    kept, needed = needed_nodes(nodes, outputs)
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]
    graph.ClearField("node")
    graph.node.extend(kept)
