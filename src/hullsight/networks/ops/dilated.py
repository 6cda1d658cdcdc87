"""A grouped, dilated convolution that trains in fp32 on a CPU.

In bf16, PyTorch's weight gradient for it reads memory that it never wrote, on maps from about
40 px. The result is wrong, and now and then NaN.
"""

import torch
from torch import Tensor, nn


class DilatedGroupConv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and _is_affected(self) and torch.is_autocast_enabled("cpu")):
            return super().forward(x)
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.float()).to(x.dtype)


def guard_dilated_groups(network: nn.Module) -> None:
    """Changes the class of each plain layer that needs it. Weights and their names stay."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and _is_affected(layer):
            layer.__class__ = DilatedGroupConv


def _is_affected(layer: nn.Conv2d) -> bool:
    return layer.groups > 1 and max(layer.dilation) > 1
