"""ONNX Runtime, the back end of a plain install and of CUDA."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import onnxruntime

from hullsight.inference.detector import Runner, Tensor
from hullsight.models.onnx_graphs import one_node_model
from hullsight.util.parallel import thread_count

_ERRORS_ONLY, _FATAL_ONLY = 3, 4
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


@cache
def has_cuda() -> bool:
    """A GPU build lists CUDA even without a GPU, driver or CUDA's libraries, so it is tried."""
    if _CUDA not in onnxruntime.get_available_providers():
        return False
    options = _options(1)
    options.log_severity_level = _FATAL_ONLY
    try:
        # Its own fallback would print to standard output.
        session = onnxruntime.InferenceSession(
            one_node_model("Abs", ["x"]), options, [_CUDA, _CPU], enable_fallback=0
        )
        session.run(None, {"x": np.zeros((1, 1), np.float32)})
    except Exception:  # its errors share no other base
        return False
    return _CUDA in session.get_providers()


def open_session(model: bytes, *, cuda: bool = False) -> onnxruntime.InferenceSession:
    options = _options(thread_count())
    # A plan for each input size would keep a buffer for each, and images come in many sizes.
    options.enable_mem_pattern = False
    # Between runs the cores belong to decoding and to our own kernel.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, [_CUDA] * cuda + [_CPU])


def open_runner(model: bytes, *, cuda: bool = False) -> Runner:
    session = open_session(model, cuda=cuda)
    first = session.get_inputs()[0]
    halved = first.type == "tensor(float16)"

    def run(images: Any) -> Sequence[Tensor]:
        given = images.astype(np.float16) if halved else images
        outputs: Sequence[Tensor] = session.run(None, {first.name: given})
        return outputs

    return run


def describe(model: bytes) -> tuple[dict[str, str], list[int], list[int]]:
    """Checks a model, and gives its properties and the shapes of its first input and output."""
    options = _options(1)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, [_CPU])
    taken, given = (
        [side if isinstance(side, int) else 0 for side in values[0].shape]
        for values in (session.get_inputs(), session.get_outputs())
    )
    return session.get_modelmeta().custom_metadata_map, taken, given


def _options(threads: int) -> onnxruntime.SessionOptions:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ERRORS_ONLY
    options.intra_op_num_threads = threads
    return options
