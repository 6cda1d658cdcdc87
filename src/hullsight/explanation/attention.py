"""What a network attends to in one image."""

import logging
import os
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from hullsight.core.geometry import Floats, Pixels
from hullsight.imagery.scene import ArrayScene, Scene, Window
from hullsight.inference.backends.pytorch import torch_proposer
from hullsight.inference.detector import NetworkDetector, network_input
from hullsight.models.architecture import STRIDES
from hullsight.models.metadata import locate
from hullsight.networks.checkpoints import load_network
from hullsight.networks.csbi import EGU
from hullsight.networks.csd import DLKA
from hullsight.networks.network import Network
from hullsight.scenes.tiled_inference import find_ships
from hullsight.scenes.tiling import Tiling
from hullsight.util.files import StrPath
from hullsight.viz.heatmaps import Attention, Explanation

log = logging.getLogger(__name__)

_MIN_ANCHORS, _MAX_SIDE_PX = 10, 1280


def explain_scene(scene: Scene, model: StrPath) -> Explanation:
    """At the model's working scale, if that is not too large."""
    network, metadata = load_network(locate(model))
    tiling = Tiling(metadata.image_size, metadata.sampling)
    across, down = tiling.finest_scale(scene.width, scene.height, scene.pixel_size_m)
    sides = scene.width * across, scene.height * down
    shrink = min(_MAX_SIDE_PX / max(sides), 1)
    if shrink < 1:
        log.warning(
            "The image is shown to %s at %.0f%% of its usual scale; crop it to see small ships",
            *(model, 100 * shrink),
        )
    width, height = (max(round(side * shrink), 1) for side in sides)
    pixels = scene.read(Window(0, 0, scene.width, scene.height), (width, height)).pixels
    detector = NetworkDetector(metadata, torch_proposer(network))
    ships = find_ships(ArrayScene(pixels), detector, metadata.confidence)
    maps = attention(network, pixels, metadata.confidence)
    return Explanation(name=os.fspath(model), pixels=pixels, ships=ships, **vars(maps))


def attention(network: Network, pixels: Pixels, confidence: float) -> Attention:
    """LayerCAM (Jiang et al.) of the neck's outputs, for the anchors that see a ship.

    Grad-CAM averages the gradient over the image, and so lights up piers that no anchor used.
    """
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}
    upsampler = network.neck.upsample_p4
    offset_layers = [one.far.offsets for one in network.attend if isinstance(one, DLKA)]
    hooks = [
        module.register_forward_hook(lambda one, given, made: seen.update({one: (given[0], made)}))
        for module in (*network.attend, upsampler, *offset_layers)
    ]
    images = torch.from_numpy(network_input(pixels))
    predictions = network.eval()(images)
    for hook in hooks:
        hook.remove()
    logits = predictions.class_logits[0].amax(1)
    count = max(int((logits.sigmoid() >= confidence).sum()), min(_MIN_ANCHORS, len(logits)))
    features = [seen[step][1] for step in network.attend]
    gradients = torch.autograd.grad(logits.topk(count).values.sum(), features)

    def enlarged(cells: Tensor) -> Floats:
        whole = cv2.resize(cells.detach().numpy(), (images.shape[3], images.shape[2]))
        return whole[: pixels.shape[0], : pixels.shape[1]].astype(np.float64)

    evidence = np.zeros(pixels.shape[:2])
    for feature, gradient in zip(features, gradients, strict=True):
        evidence += enlarged((gradient.relu() * feature).sum(1)[0].relu())
    gate = None
    if isinstance(upsampler, EGU):
        gate = enlarged(upsampler.amplification(seen[upsampler][0])[0, 0])
    points, grid = _sampling(network, seen, predictions.anchors[logits.argmax()].numpy())
    return Attention(evidence / max(evidence.max(), 1e-12), gate, points, grid)


def _sampling(
    network: Network, seen: dict[Any, tuple[Tensor, Tensor]], anchor: Floats
) -> tuple[Floats, Floats] | tuple[None, None]:
    layers = {
        stride: one.far
        for stride, one in zip(STRIDES, network.attend, strict=True)
        if isinstance(one, DLKA)
    }
    if not layers:
        return None, None
    stride = min(layers, key=lambda one: abs(one - anchor[2]))
    layer, cell = layers[stride], (anchor[:2] // stride).astype(int)
    side = layer.weight.shape[-1]
    taps = (np.indices((side, side)).reshape(2, -1).T - side // 2) * layer.dilation
    offsets = seen[layer.offsets][1][0, :, cell[1], cell[0]].detach().numpy().reshape(-1, 2)
    grid = (cell + 0.5 + taps[:, ::-1]) * stride
    return grid + offsets[:, ::-1] * stride, grid
