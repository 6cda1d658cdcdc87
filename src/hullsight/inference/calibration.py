"""The ranges of a bundled model's activations, with which it runs in int8."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from hullsight.core.geometry import Pixels
from hullsight.inference.backends.onnx_runtime import open_runner
from hullsight.inference.detector import padded
from hullsight.inference.rewriting import QUANTISABLE, Ranges
from hullsight.models.metadata import BUNDLED
from hullsight.models.onnx_graphs import make_value, messages
from hullsight.models.onnx_schema import FLOAT

FOLDER = BUNDLED / "ranges"
# A channel that hardly stirred in calibration gets this fraction of its layer's median range.
_MIN_RANGE_FRACTION = 0.5


def stored_ranges(content: bytes) -> Ranges:
    """Those that were measured with this ONNX file's very weights, if any were."""
    digest = _weights_digest(content)
    for path in FOLDER.glob("*.safetensors"):
        with safetensors.safe_open(path, "np") as file:
            if file.metadata()["weights"] == digest:
                names = file.keys()
                return {name: file.get_tensor(name).astype(np.float32) for name in names}
    return {}


def write_ranges(path: Path, ranges: Ranges, content: bytes) -> None:
    halved = {name: values.astype(np.float16) for name, values in ranges.items()}
    path.write_bytes(safetensors.numpy.save(halved, {"weights": _weights_digest(content)}))


def _weights_digest(content: bytes) -> str:
    digest = hashlib.sha256()
    for tensor in messages.ModelProto.FromString(content).graph.initializer:
        digest.update(tensor.raw_data)
    return digest.hexdigest()


def measure_ranges(trunk: bytes, pictures: Iterable[Pixels]) -> Ranges:
    model = messages.ModelProto.FromString(trunk)
    inputs = {
        node.input[1]: node.input[0]
        for node in model.graph.node
        if node.op_type == "Conv" and QUANTISABLE.search(node.input[1])
    }
    names = list(dict.fromkeys(inputs.values()))
    model.graph.ClearField("output")
    model.graph.output.extend(make_value(name, FLOAT, [0] * 4) for name in names)
    run, statistics = open_runner(model.SerializeToString()), []
    for pixels in pictures:
        maps = [output[0].reshape(output.shape[1], -1) for output in run(padded(pixels)[None])]
        statistics.append([(one.min(1), one.mean(1), one.max(1)) for one in maps])
    ranges = {}
    for name, by_picture in zip(names, zip(*statistics, strict=True), strict=True):
        lows, means, highs = np.array(by_picture).swapaxes(0, 1)
        low, high = lows.min(0), highs.max(0)
        high = np.maximum(high, low + _MIN_RANGE_FRACTION * np.median(high - low) + 1e-2)
        ranges[name] = np.stack([low, means.mean(0), high])
    return {weights: ranges[name] for weights, name in inputs.items()}
