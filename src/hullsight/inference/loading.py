"""From a model's name or file to a detector."""

import hashlib
import os
from pathlib import Path

import safetensors

from hullsight.core.errors import InputError, needs_extra
from hullsight.inference.backends.engines import check_device
from hullsight.inference.backends.onnx_runner import OnnxRunner
from hullsight.inference.detector import Detector, NetworkDetector
from hullsight.inference.ultralytics import UltralyticsDetector
from hullsight.models.metadata import (
    MAX_MODEL_MB,
    METADATA_KEY,
    ModelMetadata,
    is_checkpoint,
    locate,
)
from hullsight.models.onnx_files import read_model, read_properties
from hullsight.util.files import StrPath, read_bytes


def load_detector(model: StrPath, device: str = "auto") -> Detector:
    """Loads a model once, to pass to many calls of `detect`, `track` or `evaluate`.

    Args:
        model: A bundled name, a run folder, a Hullsight model file or an Ultralytics ONNX export.
        device: "cpu", "cuda", or "auto" for CUDA wherever it works.

    Example:
        >>> hullsight.load_detector("overhead").classes
        ('ship',)
    """
    check_device(device)
    path = locate(model)
    if is_checkpoint(path):
        with needs_extra("train", f"{path}: running a checkpoint, rather than its ONNX export,"):
            from hullsight.inference.backends.pytorch import torch_device, torch_proposer
            from hullsight.networks.checkpoints import load_network
        identity = hashlib.sha256(read_bytes(path, MAX_MODEL_MB)).hexdigest()
        network, metadata = load_network(path)
        return NetworkDetector(metadata, torch_proposer(network.to(torch_device(device))), identity)
    run = OnnxRunner(path, device=device)
    if METADATA_KEY not in run.properties:
        return UltralyticsDetector.of(path, run)
    metadata = ModelMetadata.from_properties(run.properties, path)
    if run.input_shape[-1]:
        raise InputError(f"{path}: has a fixed size, for other tools; export it with no size")
    return NetworkDetector(
        metadata, run.propose, run.digest, thread_safe=True, bf16=run.backend.bf16
    )


def as_detector(model: StrPath | Detector, device: str = "auto") -> Detector:
    if isinstance(model, str | os.PathLike):
        return load_detector(model, device)
    check_loaded(device)
    return model


def check_loaded(device: str) -> None:
    if device != "auto":
        raise InputError("`device` cannot move a loaded model; give it to `load_detector`")


def read_metadata(path: Path) -> ModelMetadata:
    if not is_checkpoint(path):
        return ModelMetadata.from_properties(read_properties(read_model(path)), path)
    try:
        with safetensors.safe_open(path, "np") as file:
            return ModelMetadata.from_properties(file.metadata() or {}, path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: not a readable checkpoint: {error}") from error
