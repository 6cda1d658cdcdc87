import copy
import ctypes
import platform
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from timm.layers import BatchNormAct2d
from torch.nn import functional
from torchvision.ops import deform_conv2d

from hullsight.models.architecture import Architecture
from hullsight.networks.network import Network
from hullsight.networks.ops.deformable import fused_convolution, library_convolution
from hullsight.networks.ops.depthwise import speed_up_depthwise
from hullsight.networks.ops.fused_norm import norm_silu, speed_up_norms
from hullsight.networks.ops.kernels import deformable
from hullsight.training.hardware import choose_precision


def with_gradients(function, inputs, gradient):
    inputs = [tensor.clone().requires_grad_() for tensor in inputs]
    output = function(*inputs)
    return output.detach(), *torch.autograd.grad(output, inputs, gradient)


@given(
    shape=st.tuples(st.integers(1, 5), st.integers(1, 50), st.integers(1, 9), st.integers(1, 9)),
    side=st.sampled_from([1, 3, 5, 7]),
    dilation=st.integers(1, 3),
    spread=st.sampled_from([0, 0.5, 3, 30]),
)
def test_values_and_gradients_match_torchvision(shape, side, dilation, spread):
    torch.manual_seed(0)
    batch, channels, height, width = shape
    offsets = torch.randn(batch, 2 * side**2, height, width) * spread
    inputs = torch.randn(shape), offsets, torch.randn(channels, 1, side, side)
    gradient, padding = torch.randn(shape), dilation * (side // 2)
    expected = with_gradients(
        lambda *given: deform_conv2d(*given, padding=padding, dilation=dilation), inputs, gradient
    )
    for convolve in (fused_convolution, library_convolution):
        ours = with_gradients(lambda *given, f=convolve: f(*given, dilation), inputs, gradient)
        torch.testing.assert_close(ours, expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("wild", [float("nan"), float("inf"), -float("inf"), 3e38, -(2.0**31)])
def test_a_wild_offset_is_a_tap_outside_the_image(wild):
    torch.manual_seed(0)
    x, offsets, weight = (
        torch.randn(2, 16, 6, 7),
        torch.randn(2, 18, 6, 7),
        torch.randn(16, 1, 3, 3),
    )
    chosen = torch.rand(offsets.shape) < 0.3
    ours = with_gradients(
        lambda *given: fused_convolution(*given, 1),
        (x, offsets.masked_fill(chosen, wild), weight),
        x,
    )
    expected = with_gradients(
        lambda *given: deform_conv2d(*given, padding=1),
        (x, offsets.masked_fill(chosen, 99), weight),
        x,
    )
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("batch", [1, 5])
def test_threads_do_not_change_a_bit(batch):
    rng = np.random.default_rng(0)
    shapes = (batch, 12, 10, 32), (batch, 12, 10, 50), (5, 5, 32)
    x, offsets, weights = (3 * rng.standard_normal(shape, np.float32) for shape in shapes)
    results = [
        [
            deformable.forward(x, offsets, weights, 2, n),
            *deformable.backward(x, x, offsets, weights, 2, n),
        ]
        for n in (1, 2, 3)
    ]
    for result in results[1:]:
        assert all(map(np.array_equal, result, results[0]))


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        fused_convolution(
            torch.zeros(1, 4, 5, 5), torch.zeros(1, 18, 4, 5), torch.zeros(4, 1, 3, 3), 1
        )


def test_it_is_a_well_behaved_pytorch_operator():
    shapes = (1, 16, 4, 5), (1, 18, 4, 5), (16, 1, 3, 3)
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    checks = ("test_schema", "test_autograd_registration", "test_faketensor")
    report = torch.library.opcheck(
        torch.ops.hullsight.deform_depthwise, (*inputs, 1), test_utils=checks
    )
    assert set(report.values()) == {"SUCCESS"}


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's malloc")
def test_no_gradient_depends_on_memory_that_was_never_written():
    network = Network(Architecture.named("csd-n").switched({"gs_fem": True, "egu": True}), 2)
    network.to(memory_format=torch.channels_last)
    mallopt, perturb = ctypes.CDLL(None).mallopt, -6
    mallopt(perturb, 256)  # fills new memory with NaN
    try:
        with torch.autocast("cpu", enabled=choose_precision("cpu", True) == "bf16-mixed"):
            outputs = network(torch.rand(2, 320, 320, 3).permute(0, 3, 1, 2))
        sum(output.float().square().mean() for output in outputs[:2]).backward()
    finally:
        mallopt(perturb, 0)
    assert [name for name, p in network.named_parameters() if not p.grad.isfinite().all()] == []


def test_the_kernel_imports_no_pytorch():
    code = "import sys, hullsight.networks.ops.kernels.deformable; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-4), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("shape", [(2, 16, 3, 5), (3, 48, 70, 61)])
def test_fused_norm_and_silu_match_pytorch(dtype, tolerance, shape):
    torch.manual_seed(0)
    norm = torch.nn.BatchNorm2d(shape[1], 1e-3, 0.03)
    torch.nn.init.normal_(norm.weight, 1, 2)
    torch.nn.init.normal_(norm.bias)
    reference = copy.deepcopy(norm).double()
    x = (torch.randn(shape) + 30).to(dtype)
    wider = torch.randn(shape[0], *shape[2:], 2 * shape[1]).permute(0, 3, 1, 2).to(dtype)
    gradient = wider[:, shape[1] :]  # as it comes out of a concatenation

    def results(function, module, x):
        y = function(x.requires_grad_())
        grads = torch.autograd.grad(y, (x, module.weight, module.bias), gradient.to(y.dtype))
        return y, *grads, module.running_mean, module.running_var

    expected = results(lambda x: functional.silu(reference(x)), reference, x.double())
    for ours, theirs in zip(results(lambda x: norm_silu(x, norm), norm, x), expected, strict=True):
        assert (ours - theirs).abs().max() <= tolerance * theirs.abs().max()


@pytest.mark.parametrize(
    ("channels", "taps", "stride", "dilation"), [(16, 3, 1, 2), (24, 5, 2, 1), (72, 3, 2, 1)]
)
@pytest.mark.parametrize(("mixed", "tolerance"), [(False, 1e-5), (True, 2e-2)])
def test_depthwise_gradients_match_pytorch(channels, taps, stride, dilation, mixed, tolerance):
    torch.manual_seed(0)
    shape = channels, channels, taps, stride, taps // 2 * dilation, dilation, channels
    plain = torch.nn.Conv2d(*shape)
    ours = copy.deepcopy(plain)
    speed_up_depthwise(ours)
    assert type(ours) is not type(plain)
    x, results = torch.randn(3, channels, 9, 14, requires_grad=True), []
    for layer, cast in ((plain, False), (ours, mixed)):
        with torch.autocast("cpu", torch.bfloat16, enabled=cast):
            y = layer(x).float()
        results.append([y, *torch.autograd.grad(y.square().sum(), [x, *layer.parameters()])])
    for expected, found in zip(*results, strict=True):
        assert (found - expected).abs().max() <= tolerance * expected.abs().max()


@pytest.mark.parametrize("activation", ["relu", "hard_swish", "silu", None])
def test_a_backbones_fused_norms_match_timms(activation):
    torch.manual_seed(0)
    plain = BatchNormAct2d(40, act_layer=activation, apply_act=bool(activation), inplace=False)
    plain.weight.data, plain.bias.data = 3 * torch.randn(2, 40)
    ours = copy.deepcopy(plain)
    speed_up_norms(ours)
    assert type(ours) is not type(plain)
    x, pull, results = torch.randn(3, 40, 9, 7, requires_grad=True), torch.randn(3, 40, 9, 7), []
    for layer in (plain, ours):
        y = layer(x)
        gradients = torch.autograd.grad(y, [x, *layer.parameters()], pull)
        results.append([y, *gradients, layer.running_var, layer.eval()(x)])
    for expected, found in zip(*results, strict=True):
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
