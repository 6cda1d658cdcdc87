"""Batch norm followed by SiLU, through our fused kernel while training on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hullsight.kernels import norm_silu as kernels
from hullsight.kernels.simd import LANES


def norm_silu(x: Tensor, norm: nn.BatchNorm2d) -> Tensor:
    fits = x.dtype in (torch.float32, torch.bfloat16) and norm.num_features % LANES == 0
    if norm.training and x.is_cpu and fits and x.numel() > norm.num_features:
        y: Tensor = _Fused.apply(x, norm.weight, norm.bias, norm)
        return y
    return functional.silu(norm(x))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, norm: Any) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        output = torch.empty_like(x, memory_format=torch.channels_last)
        rows, parameters = pixel_rows(x), (scale.detach().numpy(), shift.detach().numpy())
        ctx.state, variance = kernels.forward(
            rows, *parameters, norm.eps, pixel_rows(output), torch.get_num_threads()
        )
        ctx.save_for_backward(x)
        unbiased = variance * (len(rows) / (len(rows) - 1))
        norm.running_mean.lerp_(torch.from_numpy(ctx.state[0]), norm.momentum)
        norm.running_var.lerp_(torch.from_numpy(unbiased), norm.momentum)
        norm.num_batches_tracked += 1
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (x,) = ctx.saved_tensors
        d_x = torch.empty_like(x, memory_format=torch.channels_last)
        d_shift, d_scale = kernels.backward(
            pixel_rows(gradient), pixel_rows(x), ctx.state, pixel_rows(d_x), torch.get_num_threads()
        )
        return d_x, torch.from_numpy(d_scale), torch.from_numpy(d_shift), None


def pixel_rows(x: Tensor) -> kernels.Rows:
    """[pixels, channels]: a view where possible, as it is for a slice of a concatenation."""
    rows = x.detach().permute(0, 2, 3, 1).reshape(-1, x.shape[1])
    rows = rows if rows.stride(1) == 1 else rows.contiguous()
    return (rows.view(torch.uint16) if rows.dtype == torch.bfloat16 else rows).numpy()
