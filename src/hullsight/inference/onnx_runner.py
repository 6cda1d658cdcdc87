"""Running an ONNX file on the fastest back end at hand."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from hullsight.errors import InputError, needs_extra
from hullsight.files import read_bytes
from hullsight.inference import onnx_runtime
from hullsight.inference.detector import Runner, Tensor
from hullsight.model_files import MOST_MODEL_MB
from hullsight.streams import thread_count

BACKENDS = ("onnxruntime", "openvino", "openvino-fp32")


class OnnxRunner:
    """Any number of threads may call it: each borrows an engine made for its share of the cores.

    The shapes of the first input and output have 0 for a side that is free.
    """

    def __init__(self, path: Path, backend: str | None = None) -> None:
        self._path, content = path, read_bytes(path, MOST_MODEL_MB)
        self._open = _opener(content, backend or chosen_backend())
        with self._blaming_the_file():
            self.properties, self.input_shape, self.output_shape = onnx_runtime.describe(content)
        self._idle: defaultdict[int, list[Runner]] = defaultdict(list)

    def __call__(self, images: Tensor) -> Sequence[Tensor]:
        idle = self._idle[thread_count()]
        try:
            engine = idle.pop()
        except IndexError:
            with self._blaming_the_file():
                engine = self._open()
        outputs = engine(images)
        idle.append(engine)
        return outputs

    @contextmanager
    def _blaming_the_file(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the back ends' errors share no other base
            raise InputError(f"{self._path}: not a usable ONNX file: {error}") from error


def chosen_backend() -> str:
    asked = os.environ.get("HULLSIGHT_BACKEND", "").lower()
    if asked and asked not in BACKENDS:
        raise InputError(f"HULLSIGHT_BACKEND={asked}: must be one of {', '.join(BACKENDS)}")
    if asked:
        return asked
    return "openvino" if not onnx_runtime.has_cuda() and find_spec("openvino") else "onnxruntime"


def _opener(content: bytes, backend: str) -> Callable[[], Runner]:
    if b"DeformConv" in content:
        from hullsight.inference.split_graph import SplitGraph  # onnx and Numba are slow to load

        return partial(SplitGraph, content)
    if backend == "onnxruntime":
        return partial(onnx_runtime.open_runner, content)
    with needs_extra("openvino", f"The back end {backend}"):
        from hullsight.inference import open_vino
    bf16 = backend == "openvino" and open_vino.has_bf16()
    return partial(open_vino.open_runner, content, bf16=bf16)
