"""Opening a graph on the fastest back end at hand, once for each thread that wants it."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from hullsight.core.errors import InputError, needs_extra
from hullsight.inference.backends import onnx_runtime
from hullsight.inference.detector import Runner
from hullsight.models.onnx_files import with_float_outputs
from hullsight.models.onnx_graphs import operators
from hullsight.util.parallel import thread_count

BACKENDS = ("onnxruntime", "openvino-int8", "openvino", "openvino-fp32")
DEVICES = ("auto", "cpu", "cuda")
# Not an attribute, since a detector is pickled for a cluster.
_lock = threading.Lock()


class Backend(NamedTuple):
    """Unless it is OpenVINO, it is ONNX Runtime."""

    openvino: bool = False
    bf16: bool = False
    int8: bool = False
    cuda: bool = False


class Engines:
    """A pool of runners, each made for its thread's share of the cores.

    The output buffers are reused by the next request; copy what you keep.
    """

    def __init__(self, path: Path, content: bytes, backend: Backend) -> None:
        self._path, self._open = path, _opener(content, backend)
        # By the number of cores, each with the thread that had it last.
        self._idle: defaultdict[int, dict[Runner, int]] = defaultdict(dict)

    def __getstate__(self) -> dict[str, object]:
        """A cluster's worker opens its own runners."""
        return vars(self) | {"_idle": defaultdict(dict)}

    @contextmanager
    def borrowed(self) -> Iterator[Runner]:
        """A thread gets its own again if it can, since a change of input size takes time."""
        thread = threading.get_ident()
        with _lock:
            idle = self._idle[thread_count()]
            if engine := min(idle, key=lambda one: idle[one] != thread, default=None):
                del idle[engine]
        if engine is None:
            with wrap_errors(self._path):
                engine = self._open()
        yield engine
        with _lock:
            idle[engine] = thread


@contextmanager
def wrap_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the back ends' errors share no other base
        raise InputError(f"{path}: not a usable ONNX file: {error}") from error


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise InputError(f"`device` {device}: must be one of {', '.join(DEVICES)}")


def choose_backend(
    kinds: Set[str], asked: str | None, device: str = "auto", *, calibrated: bool = False
) -> Backend:
    """The one that will really run a graph of these operators. int8 needs it `calibrated`."""
    asked = asked or os.environ.get("HULLSIGHT_BACKEND", "").lower()
    if asked and asked not in BACKENDS:
        raise InputError(f"HULLSIGHT_BACKEND={asked}: must be one of {', '.join(BACKENDS)}")
    if device == "cuda" or (device == "auto" and asked in ("", "onnxruntime")):
        if onnx_runtime.has_cuda():
            return Backend(cuda=True)
        if device == "cuda":
            raise InputError(
                "`device` cuda: ONNX Runtime cannot use CUDA here; it needs an NVIDIA GPU, and "
                "the package onnxruntime-gpu in place of onnxruntime"
            )
    if asked == "onnxruntime" or "DeformConv" in kinds or not (asked or find_spec("openvino")):
        return Backend()
    with needs_extra("openvino", f"The back end {asked or 'openvino'}"):
        from hullsight.inference.backends.open_vino import has_bf16, has_vnni
    bf16 = asked != "openvino-fp32" and has_bf16()
    int8 = calibrated and asked in ("", "openvino-int8") and has_vnni()
    # In fp32 OpenVINO is no quicker than ONNX Runtime, and takes longer to start.
    return Backend(openvino=bool(asked) or bf16 or int8, bf16=bf16, int8=int8)


def _opener(content: bytes, backend: Backend) -> Callable[[], Runner]:
    kinds = operators(content)
    if backend.openvino:
        from hullsight.inference.backends import open_vino

        content = with_float_outputs(content) if "QuantizeLinear" in kinds else content
        return partial(open_vino.open_runner, content, bf16=backend.bf16)
    # Without Numba, ONNX Runtime's own, slower DeformConv serves.
    if "DeformConv" in kinds and find_spec("numba"):
        from hullsight.inference.backends.split_graph import SplitGraph

        return partial(SplitGraph, content, cuda=backend.cuda)
    return partial(onnx_runtime.open_runner, content, cuda=backend.cuda)
