"""CSD-YOLO's modules: the context-guided block, the slim-neck and D-LKA.

Wang, Zhang and Jiang, "CSD-YOLO: A Ship Detection Algorithm Based on a Deformable Large Kernel
Attention Mechanism", Mathematics 12(11), 1728, 2024. https://doi.org/10.3390/math12111728
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hullsight.networks.csbi import SqueezeExcitation
from hullsight.networks.ops.deformable import DeformableDepthwiseConv
from hullsight.networks.yolov8 import DENSE_STD, RESIDUAL_SCALE, Conv, batch_norm


class ContextGuidedBlock(nn.Module):
    """CGNet's block, in place of a bottleneck: local, surrounding and global context.

    The paper calls the local convolution "standard" and gives no dilation or reduction. We keep
    CGNet's depthwise convolutions, with dilation 2. CGNet's reduction of 16 would leave a single
    hidden unit at size n, so the perceptron keeps at least eight.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.reduce = Conv(channels, half)
        self.local = nn.Conv2d(half, half, 3, padding=1, groups=half, bias=False)
        self.surrounding = nn.Conv2d(half, half, 3, padding=2, dilation=2, groups=half, bias=False)
        self.norm = batch_norm(channels)
        self.activation = nn.PReLU(channels)
        self.global_context = SqueezeExcitation(channels, max(channels // 16, 8))

    def forward(self, x: Tensor) -> Tensor:
        reduced = self.reduce(x)
        joint = torch.cat([self.local(reduced), self.surrounding(reduced)], 1)
        y: Tensor = self.global_context(self.activation(self.norm(joint)))
        return x + y


class GSConv(nn.Module):
    """A dense half and a depthwise half made from it, interleaved."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, *, activate: bool = True
    ) -> None:
        super().__init__()
        half = outputs // 2
        self.dense = Conv(inputs, half, kernel, stride, activate=activate)
        self.depthwise = Conv(half, half, 5, groups=half, activate=activate)

    def forward(self, x: Tensor) -> Tensor:
        dense = self.dense(x)
        halves = [dense, self.depthwise(dense)]
        if torch.onnx.is_in_onnx_export():
            return torch.stack(halves, 2).flatten(1, 2)
        # The same, without leaving the channels-last layout.
        pairs = torch.stack([half.permute(0, 2, 3, 1) for half in halves], -1)
        return pairs.flatten(3).permute(0, 3, 1, 2)


class GSBottleneck(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convs = nn.Sequential(
            GSConv(channels, channels), GSConv(channels, channels, 3, activate=False)
        )
        self.shortcut = Conv(channels, channels, activate=False)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.convs(x) + self.shortcut(x)
        return y


class VoVGSCSP(nn.Module):
    """The slim-neck's stand-in for C2f."""

    def __init__(self, inputs: int, outputs: int, depth: int) -> None:
        super().__init__()
        half = outputs // 2
        self.deep = nn.Sequential(Conv(inputs, half), *(GSBottleneck(half) for _ in range(depth)))
        self.direct = Conv(inputs, half)
        self.fuse = Conv(outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.fuse(torch.cat([self.deep(x), self.direct(x)], 1))
        return y


class DLKA(nn.Module):
    """Deformable large-kernel attention (Eq. 13-14)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project_in = nn.Conv2d(channels, channels, 1)
        self.near = DeformableDepthwiseConv(channels, 5, dilation=1)
        self.far = DeformableDepthwiseConv(channels, 7, dilation=3)
        self.mix = nn.Conv2d(channels, channels, 1)
        self.project_out = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        projected = functional.gelu(self.project_in(x))
        attention = self.mix(self.far(self.near(projected)))
        y: Tensor = self.project_out(attention * projected)
        return x + y


@torch.no_grad()
def start_near_identity(network: nn.Module) -> None:
    """Shrinks each residual branch, and the depthwise weights that a batch norm follows."""
    for module in network.modules():
        if isinstance(module, ContextGuidedBlock):
            module.norm.weight.fill_(RESIDUAL_SCALE)
            module.local.weight.normal_(std=DENSE_STD)
            module.surrounding.weight.normal_(std=DENSE_STD)
        elif isinstance(module, GSConv):
            module.depthwise.conv.weight.normal_(std=DENSE_STD)
        elif isinstance(module, GSBottleneck):
            for norm in module.convs[-1].modules():
                if isinstance(norm, nn.BatchNorm2d):
                    norm.weight.fill_(RESIDUAL_SCALE)
        elif isinstance(module, DLKA):
            for parameter in module.project_out.parameters():
                parameter.mul_(RESIDUAL_SCALE)
