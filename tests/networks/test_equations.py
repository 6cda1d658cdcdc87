"""Each module against its equations, worked out another way."""

import numpy as np
import pytest
import torch
from scipy import ndimage, special
from torch.nn import functional
from torchvision.ops import deform_conv2d

from hullsight.exporting.channel_blocks import rearranged
from hullsight.models.architecture import Architecture
from hullsight.networks.csbi import EGU, GSFEM, ShuffledGroupConv, SqueezeExcitation
from hullsight.networks.csd import DLKA, ContextGuidedBlock, GSConv
from hullsight.networks.network import Network
from hullsight.networks.yolov8 import decode_boxes


@pytest.fixture(autouse=True)
def _seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("shuffle_first", [False, True])
def test_gs_fem_convolution_is_grouped_and_shuffled(kernel, shuffle_first):
    module = ShuffledGroupConv(24, 12, kernel, 4, shuffle_first=shuffle_first).eval()
    x = torch.randn(2, 24, 7, 9)
    y = functional.channel_shuffle(x, 4) if shuffle_first else x
    y = functional.conv2d(y, module.weight, padding="same", dilation=2, groups=4)
    y = y if shuffle_first else functional.channel_shuffle(y, 4)
    torch.testing.assert_close(module(x), functional.silu(y / (1 + 1e-3) ** 0.5))


def test_squeeze_excitation_by_hand():
    module = SqueezeExcitation(2, 1)
    module.down.weight[:], module.down.bias[:] = torch.tensor([[1.0, -1.0]]), 0
    module.up.weight[:], module.up.bias[:] = torch.tensor([[1.0], [-0.5]]), 0
    x = torch.tensor([[[[2.0, 4.0]], [[0.0, 2.0]]]])  # means 3 and 1, so the hidden unit is 2
    expected = [2 * 0.880797, 4 * 0.880797, 0, 2 * 0.268941]
    assert module(x).flatten().tolist() == pytest.approx(expected, abs=1e-5)


def test_gs_fem_builds_the_branches_of_table_6():
    branches = ["pointwise", "dilated", "excitation", "dilated"]
    switches = {"gs_fem_branches": branches, "gs_fem_shuffle_first": [4]}
    module = GSFEM(64, Architecture.named("csbi-n").switched(switches))
    pointwise = 2 * 64 * 32 // 16 + 2 * (32 + 64)
    dilated = 2 * 9 * 64 * 32 // 16 + 2 * (32 + 64)
    excitation = 64 * 64 // 16 + 2 * 64 + 2 * (64 * 64 + 64)
    fuse = 4 * 64 * 64 + 2 * 64
    assert (
        sum(p.numel() for p in module.parameters()) == pointwise + 2 * dilated + excitation + fuse
    )
    module.branches[3].load_state_dict(module.branches[1].state_dict())
    x = torch.randn(1, 64, 8, 8)
    assert not torch.allclose(module.eval().branches[3](x), module.branches[1](x))


@pytest.mark.parametrize("channels", [64, 128, 192, 512])
@pytest.mark.parametrize(("shuffle_first", "residual"), [((), True), ((2, 3), False)])
def test_gs_fem_exports_in_blocks_what_its_layers_compute(channels, shuffle_first, residual):
    module = GSFEM(
        channels,
        Architecture(
            gs_fem_shuffle_first=shuffle_first, gs_fem_residual=residual, gs_fem_init="fan_in"
        ),
    ).eval()
    for name, tensor in module.state_dict().items():
        if ".norm." in name and tensor.ndim:
            tensor.uniform_(0.5, 2)
    x = torch.randn(2, channels, 6, 7)
    expected = module.fuse(torch.cat([branch(x) for branch in module.branches], 1)) + residual * x
    for one in (module, rearranged(module)):
        torch.testing.assert_close(one(x), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("literal", [False, True])
def test_the_papers_blocks_start_near_the_identity_unless_read_literally(literal):
    architecture = Architecture(gs_fem=True, context_guided=True, slim_neck=True, d_lka=True)
    if literal:
        architecture = architecture.switched({}, version_1=True)
    network, x = Network(architecture, 1), torch.randn(4, 64, 8, 8)
    bottleneck = network.neck.fuse_p4.deep[1]
    for block, identity, bound in [
        (network.enhance[0], x, 0.15),
        (network.backbone.stages[2][1].blocks[0], x, 0.15),
        (bottleneck, bottleneck.shortcut(x), 0.15),
        (network.attend[0], x, 0.02),
    ]:
        assert ((block(x) - identity).norm() / identity.norm() < bound) != literal
    for grouped in (network.enhance[0].branches[0][0], bottleneck.convs[0].depthwise.conv):
        assert (0.02 < grouped.weight.std() < 0.04) != literal


def test_egu_never_damps_an_edge():
    module, x = EGU(), torch.randn(1, 3, 5, 6)
    with torch.enable_grad():
        optimiser = torch.optim.Adam(module.parameters(), 0.5)
        for _ in range(10):
            module(x).abs().mean().backward()
            optimiser.step()
    assert 1 <= module.amplification(x).min() < 1.01


def test_egu_follows_equations_6_to_10():
    module = EGU()
    module.log_temperature[:], module.log_gain[:] = np.log(0.5), np.log(0.7)
    x = torch.randn(1, 3, 5, 6)
    mean = x[0].numpy().mean(0)
    gx, gy = (ndimage.sobel(mean, axis, mode="nearest") for axis in (1, 0))
    magnitude = np.kron(np.sqrt(gx**2 + gy**2 + 1e-6), np.ones((2, 2)))
    smooth = ndimage.zoom(x[0].numpy(), (1, 2, 2), order=1, mode="nearest", grid_mode=True)
    expected = smooth * (1 + 0.7 * special.expit((magnitude - 0.15) / 0.5))
    np.testing.assert_allclose(module(x)[0], expected, atol=1e-5)


def test_egu_sees_no_edge_at_a_tile_border():
    gate = EGU().gate(torch.full((1, 4, 6, 6), 5.0))
    np.testing.assert_allclose(gate, special.expit(0.001 - 0.15), atol=1e-5)


def test_gsconv_interleaves_a_dense_and_a_depthwise_half():
    module, x = GSConv(6, 8).eval(), torch.randn(2, 6, 5, 5)
    dense = module.dense(x)
    torch.testing.assert_close(module(x)[:, 0::2], dense)
    torch.testing.assert_close(module(x)[:, 1::2], module.depthwise(dense))
    assert module.depthwise.conv.weight.shape == (4, 1, 5, 5)


def test_the_context_guided_block_reaches_near_and_dilated_neighbours_and_adds_its_input():
    module = ContextGuidedBlock(16).eval()
    module.global_context.up.weight.zero_()  # leaves only the two convolutions' reach
    impulse = torch.zeros(1, 16, 9, 9)
    impulse[..., 4, 4] = 1
    reached = module(impulse)[0].abs().sum(0) > 0
    expected = torch.zeros(9, 9, dtype=torch.bool)
    expected[3:6, 3:6] = expected[2:7:2, 2:7:2] = True
    assert torch.equal(reached, expected)
    module.global_context.up.bias.fill_(-100)
    torch.testing.assert_close(module(impulse), impulse)


def test_d_lka_follows_equations_13_and_14():
    module, x = DLKA(8), torch.randn(2, 8, 9, 11)
    assert not module.far.offsets(x).any()
    for layer in (module.near, module.far):
        layer.offsets.weight.normal_(0, 0.2)
    f = functional.gelu(module.project_in(x))
    near = deform_conv2d(f, module.near.offsets(f), module.near.weight, padding=2)
    far = deform_conv2d(near, module.far.offsets(near), module.far.weight, padding=9, dilation=3)
    expected = module.project_out(module.mix(far) * f) + x
    torch.testing.assert_close(module(x), expected, atol=1e-4, rtol=1e-4)


def test_a_side_lies_at_the_expectation_of_its_bins():
    logits = torch.full((4, 16), -100.0)
    logits[0, 1] = logits[1, 2] = logits[1, 3] = logits[2, 0] = logits[3, 15] = 0
    box = decode_boxes(logits.view(1, 64), torch.tensor([[100.0, 60.0, 8.0]]))
    assert box[0].tolist() == pytest.approx([92, 40, 100, 180])
