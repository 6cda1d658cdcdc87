import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support.scripted import BlobDetector
from support.stopping import interrupted_at
from support.toy_sets import QUICK, QUICK_OPTIONS, write_yolo_set

import hullsight
from hullsight import Ships
from hullsight.core.errors import TrainingError
from hullsight.datasets.dataset import Label, Sample
from hullsight.exporting import onnx_export
from hullsight.inference.loading import read_metadata
from hullsight.models.metadata import locate
from hullsight.networks.checkpoints import load_weights
from hullsight.networks.network import Predictions
from hullsight.networks.yolov8 import anchor_grid
from hullsight.training import anchoring, before_after, pipeline
from hullsight.training.data.instances import Instances
from hullsight.training.data.loader import Batches, Targets
from hullsight.training.hold_out import hold_out
from hullsight.training.recipe import INHERITED_SETTINGS, load_recipe
from hullsight.training.run_folder import RunFolder
from hullsight.training.trainer import initial_network


class Blind(BlobDetector):
    def find(self, pixels, min_score):
        return Ships.of()


@pytest.fixture
def planned(monkeypatch, tmp_path):
    """The configuration and data with which `train` would start."""
    monkeypatch.setattr(anchoring, "load_detector", lambda _: Blind())

    def plan(data, **options):
        launched = []
        monkeypatch.setattr(pipeline, "launch", lambda *given, **_: launched.extend(given))
        hullsight.train(data, output=tmp_path / "run", **options)
        return launched[:2]

    return plan


def test_a_gentle_run_resumes_exactly_and_a_worse_result_is_undone(
    cli, toy_run, tmp_path, monkeypatch
):
    scripted = {"start": BlobDetector(), "model": Blind()}
    monkeypatch.setattr(before_after, "load_detector", lambda path: scripted[path.stem])
    data = write_yolo_set(tmp_path / "set", counts=(("train", 4), ("val", 8)))
    parent, whole, broken = tmp_path / "parent.safetensors", tmp_path / "whole", tmp_path / "broken"
    shutil.copy(toy_run / "best.safetensors", parent)
    said = cli("train", data, "--from", parent, "-o", whole, "--epochs", 2, *QUICK_OPTIONS).err
    assert said.index("The starting model") < said.index("Epoch 1") < said.index("1.000 to 0.000")
    assert "made the model worse" in said and "Use it" not in said
    outcome = json.loads((whole / "comparison.json").read_text())
    assert (outcome["verdict"], outcome["reverted"]) == ("worse", True)
    assert json.loads((whole / "progress.json").read_text()) == {"stage": "done", "fraction": 1}

    old, exported, best, last = (
        load_weights(path)[0]
        for path in (
            parent,
            *(whole / n for n in ("model.onnx", "rejected.safetensors", "last.safetensors")),
        )
    )
    assert all(torch.equal(tensor, old[name]) for name, tensor in exported.items())
    exporting = []
    with monkeypatch.context() as patch:
        patch.setattr(
            onnx_export, "export_onnx", lambda network, *_, **__: exporting.append(network)
        )
        hullsight.export(whole, tmp_path / "again.onnx")
    assert all(torch.equal(exporting[0].state_dict()[name], old[name]) for name in exported)
    assert all(torch.equal(best[name], old[name]) for name in old if "running_" in name)
    name, fraction = "backbone.stem.conv.weight", load_recipe("few-images", {}).blend
    assert not torch.equal(last[name], old[name])
    torch.testing.assert_close(best[name], last[name].lerp(old[name], fraction), rtol=0, atol=1e-8)

    with interrupted_at(1):
        hullsight.train(data, output=broken, from_model=parent, epochs=2, **QUICK)
    moved = parent.rename(tmp_path / "moved.safetensors")
    monkeypatch.setattr("hullsight.training.launching.export_onnx", lambda *_: None)
    random_state = torch.random.get_rng_state()
    for _ in range(2):  # the second time it is finished, and reverted
        hullsight.train(output=broken, resume=True, from_model=moved)
    assert torch.equal(random_state, torch.random.get_rng_state())
    ours, theirs = (load_file(run / "last.safetensors") for run in (whole, broken))
    assert all(torch.equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.parametrize(("val", "verdict"), [(8, "better"), (0, "unclear")])
def test_a_gain_counts_only_on_images_that_were_held_out(
    planned, toy_run, tmp_path, monkeypatch, val, verdict
):
    counts = [("train", 4), ("val", val)] if val else [("train", 4)]
    config, data = planned(write_yolo_set(tmp_path / "set", counts=counts), from_model=toy_run)
    detectors = iter([Blind(), BlobDetector()])
    monkeypatch.setattr(before_after, "load_detector", lambda _: next(detectors))
    outcome = before_after.BeforeAfter(config.parent, config, data).judge(config.parent)
    assert (outcome.differences[-1].value, outcome.verdict) == (1, verdict)
    assert ("Training saw the same ships" in str(outcome.caveats)) == (not val)


@pytest.mark.parametrize(
    ("options", "limit", "gentle"),
    [
        ({}, 8, True),
        ({}, 7, False),
        ({"recipe": "few-images"}, 7, True),
        ({"recipe": "fine-tune"}, 8, False),
        ({"switches": {"egu": True}}, 8, False),
    ],
)
def test_few_images_get_the_gentle_recipe(planned, toy_set, monkeypatch, options, limit, gentle):
    monkeypatch.setattr(pipeline, "_MAX_FEW_IMAGES", limit)
    recipe = planned(toy_set, from_model="shore", **options)[0].recipe
    assert (recipe.gentle, bool(recipe.distil_weight), bool(recipe.mined)) == (gentle,) * 3
    assert recipe.confidence == hullsight.info("shore")["confidence"]
    parent = read_metadata(locate("shore"))
    assert all(getattr(recipe, name) == getattr(parent, name) for name in INHERITED_SETTINGS)


@pytest.mark.parametrize("released", [False, True])
def test_a_named_fine_tune_resumes_with_its_own_command(planned, toy_set, tmp_path, released):
    options = {"from_model": "shore", "recipe": "fine-tune"}
    config, _ = planned(toy_set, **options)
    if released:  # which took nothing from the model, and kept none of its classes
        recipe = load_recipe("fine-tune", {"keep_classes": False, "view": "shore"})
        config = config.model_copy(update={"recipe": recipe})
    RunFolder(tmp_path / "run").write_config(config)
    assert planned(toy_set, **options, resume=True)[0] == config
    with pytest.raises(TrainingError, match="image_size"):
        planned(toy_set, **options, resume=True, image_size=96)


def test_another_word_for_the_only_class_renames_it(planned, tmp_path):
    config, _ = planned(write_yolo_set(tmp_path / "set", names=("boat",)), from_model="overhead")
    assert (config.classes, config.nearest_classes) == (("boat",), {"boat": "ship"})
    assert config.recipe.blend == load_recipe("few-images", {}).blend


def test_labels_that_only_say_boat_keep_the_models_types(planned, tmp_path):
    data = write_yolo_set(tmp_path / "set", names=("Boat", "buoy"))
    classes = planned(data, from_model="shore")[0].classes
    assert sorted(classes) == sorted(hullsight.info("shore")["classes"])
    assert planned(data, from_model="shore", classes="Boat")[0].classes == ("Boat",)


def test_a_new_class_starts_as_what_the_parent_takes_it_for(
    planned, toy_run, tmp_path, monkeypatch
):
    class SeesSails(BlobDetector):
        def find(self, pixels, min_score):
            ships = super().find(pixels, min_score)
            return replace(ships, classes=np.full(len(ships), "sailing", object))

    monkeypatch.setattr(anchoring, "load_detector", lambda _: SeesSails())
    config, _ = planned(write_yolo_set(tmp_path / "set", ("junk", "dhow")), from_model=toy_run)
    assert (config.classes, config.recipe.blend) == (("junk", "dhow"), 0)
    ours = initial_network(config, config.parent).classes.outputs[0].weight
    theirs = load_weights(config.parent)[0]["classes.outputs.0.weight"]
    assert torch.equal(ours, theirs[[1, 1]])


def test_the_default_shows_as_many_pixels_whatever_the_images(planned, toy_set):
    config, data = planned(toy_set, from_model="shore")
    recipe = config.recipe
    for samples in (data.train[:1], data.train):
        batches = Batches(samples, data.classes, recipe)
        pixels = batches.steps_per_epoch * batches[0].pixels[..., 0].numel()
        assert pixels / 1e6 == pytest.approx(recipe.epoch_megapixels, rel=0.02)
    config, data = planned(toy_set, from_model="shore", epochs=3, batch_size=2)
    assert Batches(data.train, data.classes, config.recipe).steps_per_epoch == 4


def test_the_last_frames_of_each_camera_are_held_out(tmp_path):
    rng, samples = np.random.default_rng(0), []
    for camera in "ab":
        view = Image.fromarray(rng.integers(0, 255, (32, 32, 3), np.uint8))
        for frame in range(10):
            view.save(path := tmp_path / f"{camera}{frame}.png")
            samples.append(Sample(path, 32, 32, (Label("ship", np.array([1.0, 1, 9, 9])),)))
    train, val = hold_out(samples[::-1], few=True)
    assert sorted(one.path.stem for one in val) == ["a8", "a9", "b8", "b9"]
    assert set(train) == set(samples) - set(val)


@pytest.mark.parametrize(("name", "holds_the_type"), [("tanker", False), ("other", True)])
def test_distilling_holds_all_that_the_labels_leave_open(name, holds_the_type):
    anchors = anchor_grid([torch.zeros(1, 1, side, side) for side in (8, 4, 2)])
    teacher = Predictions(*(torch.zeros(1, len(anchors), n) for n in (64, 2, 8)), anchors)
    moved = [torch.randn(one.shape, requires_grad=True) for one in teacher[:3]]
    label = Label(name, np.array([0.0, 0, 20, 20]))
    targets = Targets.of([Instances.of([label], ["tanker", "tug"])])
    assert anchoring.distillation_loss(teacher, teacher, targets) == 0
    anchoring.distillation_loss(Predictions(*moved, anchors), teacher, targets).backward()
    boxes, classes, hulls = (one.grad[0].abs().sum(1) > 0 for one in moved)
    outside = (anchors[:, :2] > 20).any(1)
    assert torch.equal(boxes, outside) and hulls.all()
    assert torch.equal(classes, outside | holds_the_type)
