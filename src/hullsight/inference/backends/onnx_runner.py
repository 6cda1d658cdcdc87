"""Running an ONNX file."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from hullsight.core.geometry import Pixels
from hullsight.inference.backends import onnx_runtime
from hullsight.inference.backends.engines import Engines, choose_backend, wrap_errors
from hullsight.inference.calibration import stored_ranges
from hullsight.inference.detector import Tensor, network_input, padded
from hullsight.inference.rewriting import rewritten
from hullsight.inference.sparse_head.trunk import cut_trunk
from hullsight.models.metadata import MAX_MODEL_MB
from hullsight.models.onnx_graphs import operators
from hullsight.util.files import read_bytes


class OnnxRunner:
    """Any number of threads may use it at once.

    The shapes of the first input and output have 0 for a side that is free.
    """

    def __init__(self, path: Path, backend: str | None = None, device: str = "auto") -> None:
        content = read_bytes(path, MAX_MODEL_MB)
        self.digest = hashlib.sha256(content).hexdigest()
        with wrap_errors(path):
            self.properties, self.input_shape, self.output_shape = onnx_runtime.describe(content)
            self.operators = operators(content)
        ranges = stored_ranges(content)
        self.backend = chosen = choose_backend(
            self.operators, backend, device, calibrated=bool(ranges)
        )
        self._whole = self._short = Engines(path, content, chosen)
        # A GPU does a whole head sooner than it would hand its features over.
        self._trunk = None if chosen.cuda else cut_trunk(content, bf16=chosen.bf16)
        if self._trunk:
            short = self._trunk.model
            if chosen.openvino and "LayerNormalization" in self.operators:
                short = rewritten(short, ranges if chosen.int8 else {})
            self._short = Engines(path, short, chosen)

    def __call__(self, images: Tensor) -> Sequence[Tensor]:
        """The file's own outputs."""
        with self._whole.borrowed() as run:
            return [output.copy() for output in run(images)]

    def propose(self, pixels: Pixels, min_score: float) -> Sequence[Tensor]:
        """A `Proposer`."""
        if self._trunk is None:
            return [output[0] for output in self(network_input(pixels))]
        pixels = padded(pixels)
        with self._short.borrowed() as run:
            return self._trunk.finish(run(pixels[None]), pixels.shape[1], min_score)
