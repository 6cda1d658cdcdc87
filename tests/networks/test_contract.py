"""Every switch, alone and together, trains, exports, evaluates and detects."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
from support.seeded_weights import seeded_weights
from support.toy_sets import QUICK_OPTIONS

from hullsight.exporting.onnx_export import export_onnx
from hullsight.inference.backends.onnx_runner import OnnxRunner
from hullsight.inference.backends.pytorch import torch_runner
from hullsight.models.architecture import Architecture
from hullsight.models.metadata import ModelMetadata
from hullsight.networks.checkpoints import load_network
from hullsight.networks.network import Network

VARIANTS = {
    "gs_fem": "gs_fem",
    "table_6": "gs_fem gs_fem_branches=[pointwise,dilated,excitation,dilated] "
    "gs_fem_shuffle_first=[1,3] gs_fem_groups=8 gs_fem_se_reduction=2",
    "egu": "egu",
    "bilinear": "upsampler=bilinear",
    "literal": "gs_fem gs_fem_residual=false gs_fem_init=fan_in muon_per_group=false egu "
    "egu_positive_gain=false box_loss=riou_focal box_loss_unit=pixel slim_neck csd_init=fan_in "
    "d_lka d_lka_levels=[3] d_lka_offset_rate=1",
    "riou_focal": "box_loss=riou_focal",
    "varifocal": "class_loss=varifocal",
    "context_guided": "context_guided",
    "slim_neck": "slim_neck",
    "d_lka": "d_lka d_lka_levels=[3,5]",
    "hulls": "hulls signed_boxes",
    "both_papers": "gs_fem egu box_loss=riou_focal_symmetric context_guided slim_neck d_lka hulls",
    "timm": "backbone=mobilenetv3_small_100 egu context_guided",
    "timm_transformer": "backbone=test_vit",
}


@pytest.fixture
def downloads(monkeypatch):
    """Records which backbones were asked for with their weights, and needs no network."""
    asked, create = [], timm.create_model

    def create_offline(name, pretrained, **options):
        asked.extend([name] * pretrained)
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", create_offline)
    return asked


@pytest.fixture(scope="module")
def toy_set(toy_set, tmp_path_factory):
    """With a pointed outline in each box, from which hulls can be learnt."""
    root = shutil.copytree(toy_set, tmp_path_factory.mktemp("outlined") / "set")
    for path in root.glob("labels/*/*.txt"):
        kind, *box = path.read_text().split()
        centre, sides = np.array(box, float).reshape(2, 2)
        corners = centre + sides / 2 * np.array([[-1, -1], [0.5, -1], [1, 0], [0.5, 1], [-1, 1]])
        path.write_text(" ".join([kind, *map(str, corners.ravel())]))
    return root


def test_the_contract_covers_every_switch():
    used = {switch.partition("=")[0] for text in VARIANTS.values() for switch in text.split()}
    assert used == set(Architecture.model_fields) - {
        "size",
        "block",
        "block_position",
    }  # see test_plugins.py


@pytest.mark.parametrize("variant", VARIANTS)
def test_contract(cli, toy_set, tmp_path, downloads, variant):
    run = tmp_path / "run"
    switches = [word for switch in VARIANTS[variant].split() for word in ("--switch", switch)]
    options = "--epochs", 1, "--set", "weight_decay=0"  # decay alone would move every weight
    cli("train", toy_set, "--arch", "yolov8-n", *switches, "-o", run, *options, *QUICK_OPTIONS)

    network, metadata = load_network(run / "best.safetensors")
    assert downloads == [metadata.architecture.backbone] * variant.startswith("timm")
    torch.manual_seed(0)
    untrained = dict(Network(metadata.architecture, 2).named_parameters())
    for name, weight in network.named_parameters():
        if name.startswith(("enhance", "neck", "attend.0", "backbone.stages")) and weight.ndim != 2:
            assert not torch.equal(weight, untrained[name]), f"{name} did not learn"

    exported = onnx.load(run / "model.onnx")
    onnx.checker.check_model(exported)
    assert {node.domain for node in exported.graph.node} == {""}
    stock = onnxruntime.InferenceSession(run / "model.onnx")
    ours = OnnxRunner(run / "model.onnx")
    for shape in ((1, 3, 64, 64), (2, 3, 96, 192)):
        images = np.random.default_rng(0).random(shape, np.float32)
        expected = torch_runner(network)(images)
        assert expected[0].shape == (shape[0], 4 + 2, shape[2] * shape[3] * 21 // 1024)
        for outputs in (stock.run(None, {"images": images}), ours(images)):
            for output, reference in zip(outputs, expected, strict=True):
                np.testing.assert_allclose(output, reference, atol=2e-3, rtol=1e-3)

    assert json.loads(cli("eval", toy_set, "-m", run, "--json").out)["labels"] == 4
    table = cli("detect", toy_set / "images/val/val0.png", "-m", run, "--conf", 0).out
    assert ("length_px" in table) == metadata.architecture.hulls


def test_large_offsets_survive_the_export(tmp_path):
    """One epoch on toys leaves them too small to tell."""
    architecture, path = Architecture(d_lka=True, d_lka_levels=(3,)), tmp_path / "m.onnx"
    network = Network(architecture, 1).eval()
    network.load_state_dict(seeded_weights(network))
    network.attend[0].far.offsets.bias.data *= 20
    export_onnx(
        network, ModelMetadata(architecture=architecture, classes=("ship",), image_size=64), path
    )
    offsets = []
    network.attend[0].far.offsets.register_forward_hook(lambda *call: offsets.append(call[2]))
    images = np.random.default_rng(0).random((1, 3, 8, 10), np.float32).repeat(16, 2).repeat(16, 3)
    (expected,) = torch_runner(network)(images)
    assert offsets[0].abs().max() > 0.5
    stock = onnxruntime.InferenceSession(path).run(None, {"images": images})
    for (output,) in (stock, OnnxRunner(path)(images)):
        np.testing.assert_allclose(output, expected, atol=5e-3, rtol=1e-3)
