"""OpenVINO, the faster back end for a CPU."""

import platform
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from hullsight.inference.detector import Runner, Tensor
from hullsight.util.parallel import thread_count

_CONVERTER = "openvino.tools.ovc"
# Every stream would otherwise be tied to the same first cores.
_UNPINNED = {"ENABLE_CPU_PINNING": False}

# Its model converter, which we do not use, reports to Intel as soon as it is imported.
if "openvino" not in sys.modules:
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]
try:
    import openvino
finally:
    if sys.modules.get(_CONVERTER) is None:
        sys.modules.pop(_CONVERTER, None)

# Its tables of NumPy's types are built on first use, and two threads doing that deadlock.
_ = openvino.Tensor(np.zeros(1, np.uint8)).data


@cache
def _core() -> Any:
    return openvino.Core()


def has_bf16() -> bool:
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@cache
def has_vnni() -> bool:
    """OpenVINO does not say. But without VNNI, sums of int8 products saturate, which shows."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    ops, shape = openvino.opset13, (1, 64, 8, 8)
    given = ops.parameter(shape, np.float32)
    low, high = (ops.constant(np.float32(value)) for value in (0, 255))
    levels = ops.fake_quantize(given, low, high, low, high, 256)
    weights = ops.convert(ops.constant(np.full((64, 64, 1, 1), 127, np.int8)), np.float32)
    halves = ops.multiply(weights, ops.constant(np.full((64, 1, 1, 1), 0.5, np.float32)))
    sums = ops.convolution(levels, halves, [1, 1], [0, 0], [0, 0], [1, 1])
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1} | _UNPINNED
    run = _core().compile_model(openvino.Model([sums], [given]), "CPU", settings)
    return bool(run(np.full(shape, 255, np.float32))[0].min() == 64 * 255 * 127 / 2)


def open_runner(model: bytes, *, bf16: bool) -> Runner:
    """With bf16, what follows the last convolutions stays in fp32, and so do the coordinates."""
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
        "INFERENCE_NUM_THREADS": thread_count(),
        # Kernels for about eight input sizes. Each size keeps 6 MB, and the default allows 100.
        "CPU_RUNTIME_CACHE_CAPACITY": "400",
        **_UNPINNED,
    }
    request = (
        _core().compile_model(_core().read_model(model), "CPU", settings).create_infer_request()
    )

    def run(images: Any) -> Sequence[Tensor]:
        results = request.infer([images], share_inputs=True, share_outputs=True)
        outputs: Sequence[Tensor] = results.to_tuple()
        return outputs

    return run
