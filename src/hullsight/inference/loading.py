"""From a model's name or file to a detector."""

import hashlib
from pathlib import Path

import safetensors

from hullsight.errors import InputError, needs_extra
from hullsight.files import StrPath
from hullsight.inference.detector import NetworkDetector
from hullsight.inference.onnx_runner import onnx_runner
from hullsight.model_files import ModelMetadata, is_checkpoint, locate


def load_detector(model: StrPath) -> NetworkDetector:
    path = locate(model)
    if is_checkpoint(path):
        with needs_extra("train", f"{path}: running a checkpoint, rather than its ONNX export,"):
            from hullsight.training.running import torch_runner
            from hullsight.training.weights import load_network
        network, metadata = load_network(path)
        run = torch_runner(network)
    else:
        run, properties = onnx_runner(path)
        metadata = ModelMetadata.from_properties(properties, path)
    return NetworkDetector(metadata, run, hashlib.sha256(path.read_bytes()).hexdigest())


def read_metadata(path: Path) -> ModelMetadata:
    if not is_checkpoint(path):
        from hullsight.inference.onnx_files import read_model, read_properties

        return ModelMetadata.from_properties(read_properties(read_model(path)), path)
    try:
        with safetensors.safe_open(path, "np") as file:
            return ModelMetadata.from_properties(file.metadata() or {}, path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: not a readable checkpoint: {error}") from error
