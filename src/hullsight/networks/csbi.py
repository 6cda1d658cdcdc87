"""CSBI-YOLO's modules: GS-FEM and EGU. Its loss, R-IoU-Focal, is in `training.box_losses`.

"Optical Remote Sensing Ship Detection Combining Channel Shuffling and Bilinear Interpolation",
Remote Sensing 17(23), 3828, 2025. https://doi.org/10.3390/rs17233828
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from hullsight.models.architecture import Architecture, Branch
from hullsight.networks.ops.dilated import DilatedGroupConv
from hullsight.networks.ops.fused_norm import norm_silu
from hullsight.networks.yolov8 import DENSE_STD, RESIDUAL_SCALE, Conv, batch_norm

# The paper gives neither. With 16 groups and one module a level, these reproduce the 2.0 M
# parameters and 2.3 GFLOPs that its Table 5 charges to GS-FEM.
_REDUCTION = 2
_DILATION = 2

_EDGE_THRESHOLD = 0.15
_INITIAL_GAIN = 0.1


def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    """Interleaves the groups' channels, in a way that keeps the channels-last layout."""
    pixels = x.permute(0, 2, 3, 1).unflatten(3, (groups, -1))
    shuffled: Tensor = pixels.transpose(3, 4).flatten(3).permute(0, 3, 1, 2)
    return shuffled


class ShuffledGroupConv(DilatedGroupConv):
    """A grouped convolution and a channel shuffle, then BN and SiLU (Eq. 1-2)."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, groups: int, *, shuffle_first: bool
    ) -> None:
        dilation = _DILATION if kernel > 1 else 1
        padding = dilation * (kernel // 2)
        super().__init__(inputs, outputs, kernel, 1, padding, dilation, groups, bias=False)
        self.shuffle_first = shuffle_first
        self.norm = batch_norm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        if self.shuffle_first:
            y = super().forward(channel_shuffle(x, self.groups))
        else:
            y = channel_shuffle(super().forward(x), self.groups)
        return norm_silu(y, self.norm)


class SqueezeExcitation(nn.Module):
    """Weights each channel by what the whole image holds (Eq. 3-5)."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.down = nn.Linear(channels, hidden)
        self.up = nn.Linear(hidden, channels)

    def forward(self, x: Tensor) -> Tensor:
        squeezed = functional.adaptive_avg_pool2d(x, 1).flatten(1)
        weights: Tensor = self.up(self.down(squeezed).relu()).sigmoid()
        return x * weights[..., None, None]


class GSFEM(nn.Module):
    """Group-shuffle feature enhancement: X + fuse(parallel branches).

    The paper's text has no identity path. Without one, every feature must pass through narrow
    random groups, and short runs lose accuracy.
    """

    def __init__(self, channels: int, architecture: Architecture) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            _branch(kind, channels, architecture, number in architecture.gs_fem_shuffle_first)
            for number, kind in enumerate(architecture.gs_fem_branches, 1)
        )
        self.fuse = Conv(len(self.branches) * channels, channels)
        self.residual = architecture.gs_fem_residual
        if self.residual:
            nn.init.constant_(self.fuse.norm.weight, RESIDUAL_SCALE)
        if architecture.gs_fem_init == "dense":
            for layer in self.modules():
                if isinstance(layer, ShuffledGroupConv):
                    nn.init.normal_(layer.weight, std=DENSE_STD)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.fuse(torch.cat([branch(x) for branch in self.branches], 1))
        return x + y if self.residual else y


def _branch(
    kind: Branch, channels: int, architecture: Architecture, shuffle_first: bool
) -> nn.Sequential:
    def conv(inputs: int, outputs: int) -> ShuffledGroupConv:
        kernel = 3 if kind == "dilated" else 1
        groups = architecture.gs_fem_groups
        return ShuffledGroupConv(inputs, outputs, kernel, groups, shuffle_first=shuffle_first)

    if kind == "excitation":
        hidden = max(channels // architecture.gs_fem_se_reduction, 1)
        return nn.Sequential(conv(channels, channels), SqueezeExcitation(channels, hidden))
    reduced = channels // _REDUCTION
    return nn.Sequential(conv(channels, reduced), conv(reduced, channels))


class EGU(nn.Module):
    """Edge-gated upsampling (Eq. 6-10).

    The paper has no formula for the output; ours is bilinear(X) * (1 + gain * gate). Two of its
    statements do not fit its equations, and we follow the equations: Table 5 charges EGU 0.1 M
    parameters where they need two, and the threshold was chosen on normalised magnitudes,
    while Eq. 10 normalises nothing.
    """

    sobel: Tensor

    def __init__(self, *, positive_gain: bool = True) -> None:
        super().__init__()
        self.log_temperature = nn.Parameter(torch.zeros(1))
        # A free gain can turn negative, and then suppresses the edges that it should amplify.
        self.positive_gain = positive_gain
        if positive_gain:
            self.log_gain = nn.Parameter(torch.full((1,), math.log(_INITIAL_GAIN)))
        else:
            self.gain = nn.Parameter(torch.full((1,), _INITIAL_GAIN))
        across = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
        self.register_buffer("sobel", torch.stack([across, across.T])[:, None], persistent=False)

    def gate(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            # Zero padding would turn every tile border into an edge.
            mean = functional.pad(x.mean(1, keepdim=True).float(), (1, 1, 1, 1), "replicate")
            gradients = functional.conv2d(mean, self.sobel)
            magnitude = (gradients.square().sum(1, keepdim=True) + 1e-6).sqrt()
            enlarged = functional.interpolate(magnitude, scale_factor=2.0, mode="nearest")
            return torch.sigmoid((enlarged - _EDGE_THRESHOLD) / self.log_temperature.exp())

    def amplification(self, x: Tensor) -> Tensor:
        """The factor on each pixel of the output."""
        return 1 + (self.log_gain.exp() if self.positive_gain else self.gain) * self.gate(x)

    def forward(self, x: Tensor) -> Tensor:
        smooth: Tensor = functional.interpolate(x, scale_factor=2.0, mode="bilinear")
        return smooth * self.amplification(x).to(smooth.dtype)
