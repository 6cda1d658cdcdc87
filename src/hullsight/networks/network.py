"""The whole detector, assembled from an `Architecture`."""

import math
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from hullsight.core.errors import InputError
from hullsight.models import hull_coding, plugins
from hullsight.models.architecture import Architecture
from hullsight.networks import yolov8
from hullsight.networks.csbi import EGU, GSFEM
from hullsight.networks.csd import DLKA, ContextGuidedBlock, GSConv, VoVGSCSP, start_near_identity
from hullsight.networks.ops.depthwise import speed_up_depthwise
from hullsight.networks.ops.dilated import guard_dilated_groups
from hullsight.networks.timm_backbone import TimmBackbone


class Predictions(NamedTuple):
    """The head's raw outputs, each [batch, anchors, channels], and `yolov8.anchor_grid`."""

    dfl_logits: Tensor
    class_logits: Tensor
    hull_codes: Tensor | None
    anchors: Tensor
    first_bin: int = 0


class Network(nn.Module):
    """Takes RGB in [0, 1], with sides that are multiples of 32."""

    def __init__(self, architecture: Architecture, classes: int, *, download: bool = False) -> None:
        super().__init__()
        self.architecture = architecture
        widths = architecture.widths[2:]
        self.backbone = _backbone(architecture, download)
        # A timm backbone has no C2f to hold the block, so it follows each of the outputs.
        guided = architecture.context_guided and architecture.backbone
        self.context = nn.ModuleList(
            ContextGuidedBlock(width) if guided else nn.Identity() for width in widths
        )
        self.enhance = nn.ModuleList(
            GSFEM(width, architecture) if architecture.gs_fem else nn.Identity() for width in widths
        )
        self.before_neck = _user_blocks(architecture, "before_neck")
        self.neck = _neck(architecture)
        self.after_neck = _user_blocks(architecture, "after_neck")
        attended = architecture.d_lka_levels if architecture.d_lka else ()
        self.attend = nn.ModuleList(
            DLKA(width) if level in attended else nn.Identity()
            for level, width in enumerate(widths, 3)
        )
        self.first_bin = architecture.first_bin
        self.boxes = yolov8.box_branch(widths, self.first_bin)
        self.classes = yolov8.class_branch(widths, classes)
        self.hulls = _hull_branch(widths) if architecture.hulls else None
        if architecture.csd_init == "near_identity":
            start_near_identity(self)
        speed_up_depthwise(self)
        guard_dilated_groups(self)

    def __getstate__(self) -> dict[str, Any]:
        # First, so that a spawned training process has the plugins before it meets their classes.
        return {"_plugins": plugins.LoadedPlugins(), **super().__getstate__()}  # type: ignore[no-untyped-call]

    def forward(self, images: Tensor) -> Predictions:
        features = _per_level(self.backbone(images), self.context, self.enhance, self.before_neck)
        features = _per_level(self.neck(features), self.after_neck, self.attend)
        return Predictions(
            self.boxes(features),
            self.classes(features),
            self.hulls(features) if self.hulls else None,
            yolov8.anchor_grid(features),
            self.first_bin,
        )


class DecodedNetwork(nn.Module):
    """A network with the outputs of an exported file.

    First YOLOv8's usual [batch, 4 + classes, anchors], with boxes as centre, width and height in
    pixels. Then, if hulls are measured, their codes as [batch, 8, anchors].
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> list[Tensor]:
        predictions: Predictions = self.network(images)
        boxes = yolov8.decode_boxes(
            predictions.dfl_logits, predictions.anchors, predictions.first_bin
        )
        low, high = boxes[..., :2], boxes[..., 2:]
        scores = predictions.class_logits.float().sigmoid()
        outputs = [torch.cat([(low + high) / 2, high - low, scores], -1)]
        if predictions.hull_codes is not None:
            outputs.append(predictions.hull_codes.float())
        return [output.transpose(1, 2) for output in outputs]


def _per_level(features: list[Tensor], *stages: nn.ModuleList) -> list[Tensor]:
    for stage in stages:
        features = [module(x) for module, x in zip(stage, features, strict=True)]
    return features


def _plugged(registry: plugins.Registry, name: str, channels: int, scale: int = 1) -> nn.Module:
    """A user's module, tried once so that a mistake in it is named before a run begins."""
    factory, subject = registry[name], f"{registry.switch}={name}"
    with plugins.user_errors(subject), torch.no_grad():
        module: nn.Module = factory(channels)
        shape = list(module.eval()(torch.zeros(1, channels, 32, 32)).shape)
    if shape != (wanted := [1, channels, 32 * scale, 32 * scale]):
        raise InputError(f"{subject}: gives the shape {shape} where {wanted} is needed")
    return module.train()


def _user_blocks(architecture: Architecture, position: str) -> nn.ModuleList:
    name = architecture.block if architecture.block_position == position else None
    widths = architecture.widths[2:]
    return nn.ModuleList(
        _plugged(plugins.BLOCKS, name, one) if name else nn.Identity() for one in widths
    )


def _upsampler(architecture: Architecture, channels: int) -> nn.Module:
    if architecture.egu:
        return EGU(positive_gain=architecture.egu_positive_gain)
    if architecture.upsampler in plugins.UPSAMPLERS.built_in:
        return nn.Upsample(scale_factor=2.0, mode=architecture.upsampler)
    return _plugged(plugins.UPSAMPLERS, architecture.upsampler, channels, scale=2)


def _backbone(architecture: Architecture, download: bool) -> nn.Module:
    if architecture.backbone:
        return TimmBackbone(architecture.backbone, architecture.widths[2:], download=download)
    if architecture.block and architecture.block_position == "backbone":
        return yolov8.Backbone(architecture, partial(_plugged, plugins.BLOCKS, architecture.block))
    block = ContextGuidedBlock if architecture.context_guided else yolov8.Bottleneck
    return yolov8.Backbone(architecture, block)


def _neck(architecture: Architecture) -> yolov8.Neck:
    depth = architecture.depth(3)
    conv = GSConv if architecture.slim_neck else yolov8.Conv
    plain_block = partial(yolov8.Bottleneck, residual=False)
    return yolov8.Neck(
        architecture.widths[2:],
        fuse=partial(VoVGSCSP, depth=depth)
        if architecture.slim_neck
        else partial(yolov8.C2f, depth=depth, block=plain_block),
        upsample=partial(_upsampler, architecture),
        downsample=lambda width: conv(width, width, 3, 2),
    )


def _hull_branch(widths: tuple[int, ...]) -> yolov8.HeadBranch:
    bias = torch.zeros(hull_coding.CHANNELS)
    bias[hull_coding.LOG_LENGTH] = -0.1
    bias[hull_coding.LOG_BEAM] = math.log(hull_coding.TYPICAL_BEAM_RATIO)
    return yolov8.HeadBranch(widths, max(widths[0] // 2, 48), [bias] * len(widths))
