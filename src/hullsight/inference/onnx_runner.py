"""Running an ONNX file."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hullsight.errors import InputError
from hullsight.inference.detector import Runner, Tensor
from hullsight.inference.sessions import open_session

# Added to a file's own properties: its input's shape, with 0 for a side that is free.
INPUT_SHAPE_KEY = "hullsight_input_shape"


def onnx_runner(path: Path) -> tuple[Runner, dict[str, str]]:
    """The file's network, and its properties."""
    try:
        content = path.read_bytes()
        if b"DeformConv" in content:
            # Imported here because onnx and Numba are slow to load.
            from hullsight.inference.onnx_files import read_model, read_properties
            from hullsight.inference.split_graph import SplitGraph

            model = read_model(path)
            shape = [side.dim_value for side in model.graph.input[0].type.tensor_type.shape.dim]
            return SplitGraph(model), read_properties(model) | _shape_property(shape)
        session = open_session(content)
    except InputError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise InputError(f"{path}: not a usable ONNX file: {error}") from error
    first = session.get_inputs()[0]
    dtype = np.float16 if first.type == "tensor(float16)" else np.float32

    def run(images: Tensor) -> Sequence[Tensor]:
        outputs: Sequence[Tensor] = session.run(
            None, {first.name: images.astype(dtype, copy=False)}
        )
        return outputs

    return run, session.get_modelmeta().custom_metadata_map | _shape_property(first.shape)


def _shape_property(shape: Sequence[object]) -> dict[str, str]:
    return {INPUT_SHAPE_KEY: json.dumps([side if isinstance(side, int) else 0 for side in shape])}
