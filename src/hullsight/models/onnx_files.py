"""The layout of our ONNX files."""

from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from hullsight.core.errors import InputError
from hullsight.models.metadata import MAX_MODEL_MB
from hullsight.models.onnx_graphs import HALF_SUFFIX, messages
from hullsight.util.files import read_bytes

INPUT = "images"
OUTPUTS = ("output0", "hulls")
WEIGHT_PREFIX = "network."


def read_model(path: Path) -> messages.ModelProto:
    try:
        model: messages.ModelProto = messages.ModelProto.FromString(read_bytes(path, MAX_MODEL_MB))
    except DecodeError as error:
        raise InputError(f"{path}: not a readable ONNX file: {error}") from error
    return model


def read_properties(model: messages.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def stored_weights(model: messages.ModelProto) -> dict[str, NDArray[Any]]:
    """By the names that the graph's nodes use."""
    from onnx import TensorProto, numpy_helper  # slow to import

    return {
        tensor.name.removesuffix(HALF_SUFFIX): numpy_helper.to_array(
            TensorProto.FromString(tensor.SerializeToString())
        )
        for tensor in model.graph.initializer
    }


def with_float_outputs(content: bytes) -> bytes:
    """An int8 model whose convolutions' results are not rounded before their activations.

    ONNX Runtime needs that rounding to use its int8 kernels. It makes OpenVINO twice as slow.
    """
    model = messages.ModelProto.FromString(content)
    producers = {name: node for node in model.graph.node for name in node.output}
    for node in model.graph.node:
        for index, name in enumerate(node.input if node.op_type != "Conv" else ()):
            for kind in ("DequantizeLinear", "QuantizeLinear"):
                if name not in producers or producers[name].op_type != kind:
                    break
                name = producers[name].input[0]
            else:
                if name in producers and producers[name].op_type == "Conv":
                    node.input[index] = name
    stripped: bytes = model.SerializeToString()
    return stripped


def read_weights(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
    """The network's weights by their PyTorch names, and the file's properties."""
    model = read_model(path)
    weights = {
        name.removeprefix(WEIGHT_PREFIX): values
        for name, values in stored_weights(model).items()
        if name.startswith(WEIGHT_PREFIX)
    }
    return weights, read_properties(model)
