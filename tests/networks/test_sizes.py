import json

import pytest


def info(cli, *arguments):
    return json.loads(cli("info", *arguments, "--json").out)


@pytest.mark.parametrize(
    ("name", "parameters", "gflops"), [("yolov8-n", 3_011_027, 8.1), ("yolov8-s", 11_135_971, 28.4)]
)
def test_the_base_has_the_published_size(cli, name, parameters, gflops):
    facts = info(cli, name)
    assert facts["parameters"] == parameters
    assert facts["gflops"] == pytest.approx(gflops, abs=0.06)


@pytest.mark.parametrize(("size", "millions"), [("m", 25.9), ("l", 43.7), ("x", 68.2)])
def test_the_large_sizes_match_their_published_counts_for_80_classes(size, millions):
    import torch

    from hullsight.models.architecture import Architecture
    from hullsight.networks.network import Network

    with torch.device("meta"):
        network = Network(Architecture.named(f"yolov8-{size}"), 80)
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.05)


def test_csbi_s_is_the_size_that_the_paper_gives(cli):
    facts = info(cli, "csbi-s")
    assert facts["parameters"] == pytest.approx(13.3e6, abs=0.6e6)
    assert facts["gflops"] == pytest.approx(30.7, abs=0.6)


def test_d_lka_costs_what_its_convolutions_add_up_to(cli):
    added = info(cli, "yolov8-n", "--switch", "d_lka=true", "--switch", "d_lka_levels=[3]")
    offsets = 50 * (64 * 25 + 1) + 98 * (64 * 49 + 1)
    assert added["parameters"] - 3_011_027 == offsets + 64 * (25 + 49) + 3 * (64 * 64 + 64)


def test_a_timm_backbone_gets_a_context_guided_block_on_each_output(cli):
    plain = ["yolov8-n", "--backbone", "mobilenetv3_small_100"]
    added = info(cli, *plain, "--switch", "context_guided=true")["parameters"]
    added -= info(cli, *plain)["parameters"]
    # The halving convolution and its norm, the depthwise pair, norm and PReLU, the perceptron.
    assert added == sum(
        (width * width // 2 + width) + 9 * width + 3 * width + (2 * width * hidden + hidden + width)
        for width, hidden in [(64, 8), (128, 8), (256, 16)]
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["csbi-q"], "not an architecture"),
        (["csbi-n", "--switch", "egg=true"], "egg"),
        (["csbi-n", "--switch", "gs_fem_groups=7"], "must divide 32"),
        (["csbi-n", "--backbone", "hf-hub:someone/model"], "not a timm model"),
    ],
)
def test_a_wrong_architecture_is_explained(cli, arguments, cause):
    assert cause in cli("info", *arguments, status=1).err
