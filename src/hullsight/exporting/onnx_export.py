"""Writing a network as ONNX."""

import io
import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from hullsight.core.errors import OutputError
from hullsight.core.geometry import SAME_BOX_IOU
from hullsight.exporting.channel_blocks import rearranged
from hullsight.inference.backends.onnx_runner import OnnxRunner
from hullsight.inference.backends.pytorch import torch_runner
from hullsight.models.architecture import STRIDES
from hullsight.models.metadata import ModelMetadata
from hullsight.models.onnx_files import INPUT, OUTPUTS, WEIGHT_PREFIX
from hullsight.models.onnx_graphs import HALF_SUFFIX
from hullsight.networks.network import DecodedNetwork, Network
from hullsight.util.files import atomic_write

OPSET = 19  # the first with DeformConv
# Within the pixel sizes that `detect` leaves as they are, and fine enough for boats.
_DEEPNESS_GSD_M = 1.0
_TRACED_SHAPE = (1, 3, 64, 96)
_CHECKED_SHAPE = (2, 3, 160, 128)


def export_onnx(
    network: Network,
    metadata: ModelMetadata,
    path: Path,
    *,
    half: bool = False,
    size: int | None = None,
    gsd: float | None = None,
) -> None:
    """Batch, height and width are free. `half` stores the weights in fp16; it computes in fp32.

    The weights keep their names and batch norm stays unfolded, so the file also serves for
    fine-tuning. Runtimes fold it when they load the file.

    With a `size`, the file is for tools that need one square image in and one output out.
    `gsd` is the pixel size in metres to which Deepness should resample.
    """
    decoded = DecodedNetwork(network).eval()
    outputs = OUTPUTS[: 1 + metadata.architecture.hulls]
    try:
        model = _trace(decoded, outputs)
    except torch.onnx.OnnxExporterError as error:  # a user's block or backbone may be at fault
        raise OutputError(f"{path}: cannot be exported; use the checkpoint: {error}") from error
    _attach_weights(model.graph, decoded, half)
    for output, channels in zip(model.graph.output, (4 + len(metadata.classes), 8), strict=False):
        output.type.tensor_type.shape.dim[1].dim_value = channels
    if size:
        _fix_size(model.graph, size)
    helper.set_model_props(model, metadata.properties() | _deepness_properties(metadata, size, gsd))
    with atomic_write(path) as staged:
        onnx.save(model, staged)
        _verify(network, staged, path, (1, 3, size, size) if size else _CHECKED_SHAPE)


def _deepness_properties(
    metadata: ModelMetadata, size: int | None, gsd: float | None
) -> dict[str, str]:
    """What the Deepness plugin for QGIS reads. Its docs say `tiles_size`; its code, `tile_size`."""
    values = {
        "model_type": "Detector",
        "det_type": "YOLO_Ultralytics",
        "class_names": dict(enumerate(metadata.classes)),
        "tile_size": size or metadata.image_size,
        "resolution": round(100 * (gsd or _DEEPNESS_GSD_M), 3),  # in cm a pixel
        "tiles_overlap": 25,
        "det_conf": metadata.confidence,
        "det_iou_thresh": SAME_BOX_IOU,
    }
    return {key: json.dumps(value) for key, value in values.items()}


def _fix_size(graph: onnx.GraphProto, size: int) -> None:
    del graph.output[1:]
    anchors = sum((size // stride) ** 2 for stride in STRIDES)
    for value, sides in (
        (graph.input[0], {0: 1, 2: size, 3: size}),
        (graph.output[0], {0: 1, 2: anchors}),
    ):
        for axis, side in sides.items():
            value.type.tensor_type.shape.dim[axis].dim_value = side


def _trace(decoded: DecodedNetwork, outputs: tuple[str, ...]) -> onnx.ModelProto:
    axes = {name: {0: "batch", 2: "anchors"} for name in outputs}
    axes[INPUT] = {0: "batch", 2: "height", 3: "width"}
    traced = io.BytesIO()
    # The tracing exporter is deprecated, but takes a second where its successor takes a minute.
    # So pyproject.toml bounds PyTorch's version.
    with warnings.catch_warnings(), torch.no_grad():
        warnings.filterwarnings("ignore", ".*(TorchScript|will be removed)", DeprecationWarning)
        # These warn of sizes that the trace may have frozen, which `_verify` tests.
        warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
        warnings.filterwarnings("ignore", "Constant folding", UserWarning)  # left to the runtime
        torch.onnx.export(
            rearranged(decoded),
            (torch.zeros(_TRACED_SHAPE),),
            traced,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=OPSET,
            export_params=False,
            keep_initializers_as_inputs=True,  # or weights that happen to be equal become one
            do_constant_folding=False,
            dynamo=False,
        )
    return onnx.load_from_string(traced.getvalue())


def _attach_weights(graph: onnx.GraphProto, decoded: DecodedNetwork, half: bool) -> None:
    """Turns the traced graph's weight inputs into stored values, rounding `decoded` to match."""
    used = {value.name for value in graph.input}
    del graph.input[1:]
    for name, tensor in decoded.state_dict().items():
        if name.endswith("num_batches_tracked"):
            continue
        assert name.startswith(WEIGHT_PREFIX)
        stored_name, values = name, tensor.contiguous().numpy()
        if half and tensor.is_floating_point() and tensor.half().isfinite().all():
            stored_name, values = name + HALF_SUFFIX, values.astype(np.float16)
            tensor.copy_(tensor.half())
            if name in used:
                cast = helper.make_node("Cast", [stored_name], [name], to=onnx.TensorProto.FLOAT)
                graph.node.insert(0, cast)
        graph.initializer.append(numpy_helper.from_array(values, stored_name))


def _verify(network: Network, staged: Path, path: Path, shape: tuple[int, ...]) -> None:
    """A trace can freeze the size that it was made at, so the file is tried at another."""
    images = np.random.default_rng(0).random(shape, np.float32)
    run = OnnxRunner(staged, "onnxruntime")
    for ours, exported in zip(torch_runner(network)(images), run(images), strict=False):
        if ours.shape != exported.shape or not np.allclose(ours, exported, rtol=0.02, atol=0.05):
            raise OutputError(f"{path}: the export does not match PyTorch; use the checkpoint")
