"""Networks to and from files. Nothing is ever unpickled."""

import copy
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from hullsight.core.classes import class_key
from hullsight.core.errors import InputError
from hullsight.models import onnx_files
from hullsight.models.architecture import DFL_BINS
from hullsight.models.metadata import ModelMetadata, is_checkpoint
from hullsight.networks.network import Network
from hullsight.util.files import write_bytes

log = logging.getLogger(__name__)

# A last checkpoint keeps the trainer's own tensors under this prefix, beside the model's.
TRAINER_PREFIX = "trainer/"
_CLASS_OUTPUTS, _BOX_OUTPUTS = "classes.outputs.", "boxes.outputs."
_NEW_BIN_PENALTY = 3.0
# With these switched, every weight still has its place. EGU only adds two numbers.
_KEEP_THE_LAYERS = {"egu", "signed_boxes", "box_loss", "box_loss_unit", "class_loss"}
_MIN_COSINE_SIMILARITY = 0.5


def save_tensors(path: Path, tensors: Mapping[str, Tensor], properties: Mapping[str, str]) -> None:
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    write_bytes(path, safetensors.torch.save(plain, dict(properties)))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: not a readable checkpoint: {error}") from error


def load_weights(path: Path) -> tuple[dict[str, Tensor], ModelMetadata]:
    """From a checkpoint or from our ONNX export, which keeps every weight under its name."""
    if is_checkpoint(path):
        tensors, properties = load_tensors(path)
    else:
        arrays, properties = onnx_files.read_weights(path)
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    weights = {name: one for name, one in tensors.items() if not name.startswith(TRAINER_PREFIX)}
    metadata = ModelMetadata.from_properties(properties, path)
    if metadata.int8:
        raise InputError(f"{path}: an int8 export serves only to detect; use its original")
    return weights, metadata


def load_network(path: Path) -> tuple[Network, ModelMetadata]:
    weights, metadata = load_weights(path)
    network = Network(metadata.architecture, len(metadata.classes))
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"{path}: its weights do not fit {metadata.architecture.name}") from error
    return network.eval(), metadata


@torch.no_grad()
def transfer(path: Path, network: Network, classes: Sequence[str]) -> None:
    """Copies every weight that fits. Class outputs go by name; new classes start afresh."""
    weights, metadata = load_weights(path)
    old_rows = {class_key(name): row for row, name in enumerate(metadata.classes)}
    rows = {
        row: old_rows[class_key(name)]
        for row, name in enumerate(classes)
        if class_key(name) in old_rows
    }
    # Batch norm's step counts are no weights, and an export has none.
    own = {name: one for name, one in network.state_dict().items() if one.is_floating_point()}
    copied = 0
    for name, tensor in own.items():
        old = weights.get(name)
        if old is None:
            continue
        if name.startswith(_CLASS_OUTPUTS) and old.shape[1:] == tensor.shape[1:]:
            tensor[list(rows)] = old[list(rows.values())].to(tensor.dtype)
            copied += 1
        elif name.startswith(_BOX_OUTPUTS) and old.shape == tensor.shape:
            tensor.copy_(_rebinned(old, network.first_bin - metadata.architecture.first_bin))
            copied += 1
        elif old.shape == tensor.shape:
            tensor.copy_(old)
            copied += 1
    log.info(
        "Starting from %s: %d of %d tensors fit, and %d of %d classes are known",
        *(path, copied, len(own), len(rows), len(classes)),
    )


def _rebinned(rows: Tensor, shift: int) -> Tensor:
    """A box layer's weights or biases for bins that start elsewhere. A new bin starts unlikely."""
    wanted = torch.arange(DFL_BINS) + shift
    known = wanted.clamp(0, DFL_BINS - 1)
    moved = rows.reshape(4, DFL_BINS, -1)[:, known]
    if rows.ndim == 1:
        moved = moved - _NEW_BIN_PENALTY * (known != wanted)[:, None]
    return moved.reshape(rows.shape)


@torch.no_grad()
def blend_in(path: Path, network: Network, metadata: ModelMetadata, fraction: float) -> None:
    """Moves a fine-tuned network back towards its ancestor (Wortsman et al., WiSE-FT)."""
    other = load_weights(path)[1]
    same_layers = other.architecture.model_dump(
        exclude=_KEEP_THE_LAYERS
    ) == metadata.architecture.model_dump(exclude=_KEEP_THE_LAYERS)
    if not same_layers or other.classes != metadata.classes:
        raise InputError(f"{path}: cannot be blended in, as its architecture or classes differ")
    ancestor = copy.deepcopy(network)
    transfer(path, ancestor, metadata.classes)
    kernels = [
        torch.cat([weight.flatten() for weight in one.parameters() if weight.ndim > 1])
        for one in (ancestor, network)
    ]
    # The mean of unrelated networks finds nothing.
    if torch.cosine_similarity(kernels[0], kernels[1], dim=0) < _MIN_COSINE_SIMILARITY:
        raise InputError(f"{path}: cannot be blended in, as the model was not tuned from it")
    move_towards(network, ancestor, fraction)


def move_towards(network: Network, ancestor: Network, fraction: float) -> None:
    old = ancestor.state_dict()
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            tensor.lerp_(old[name], fraction)
