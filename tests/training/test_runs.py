import json
import shutil
import struct
import subprocess
import sys
import time

import pytest
import torch
import yaml
from filelock import FileLock
from PIL import Image
from safetensors.torch import load_file
from support.scripted import read_rows
from support.stopping import interrupted_at
from support.toy_sets import QUICK, QUICK_OPTIONS, write_yolo_set
from tensorboardX.proto.event_pb2 import Event

import hullsight
from hullsight.networks.checkpoints import load_network
from hullsight.networks.timm_backbone import TimmBackbone
from hullsight.training import hardware, trainer
from hullsight.training.config import load_training_data
from hullsight.training.data.loader import Batches
from hullsight.training.recipe import load_recipe


def command(toy_set, run, *more, epochs=3):
    return [
        "train",
        toy_set,
        "--arch",
        "yolov8-n",
        "-o",
        run,
        "--epochs",
        epochs,
        *QUICK_OPTIONS,
        *more,
    ]


def assert_same_weights(first, second):
    ours, theirs = (load_file(run / "last.safetensors") for run in (first, second))
    assert ours.keys() == theirs.keys()
    assert [name for name in ours if not torch.equal(ours[name], theirs[name])] == []


def test_a_run_folder_holds_all_that_it_should(toy_run):
    config = yaml.safe_load((toy_run / "config.yaml").read_text())
    assert (config["classes"], config["recipe"]["epochs"]) == (["tanker", "sailing"], 3)
    rows = read_rows(toy_run / "metrics.csv")
    assert [row["epoch"] for row in rows] == ["1", "2", "3"]
    assert float(rows[-1]["learning_rate"]) < float(rows[0]["learning_rate"])
    for picture in ("curves.png", "batch.jpg"):
        Image.open(toy_run / picture).load()
    names = ("best.safetensors", "last.safetensors", "model.onnx")
    assert {tuple(hullsight.info(toy_run / name)["classes"]) for name in names} == {
        ("tanker", "sailing")
    }


def test_it_learns_and_stores_the_confidence_chosen_on_validation(cli, tmp_path):
    data = write_yolo_set(tmp_path / "set", counts=(("train", 64), ("val", 12)))
    settings = {"image_size": 64, "batch_size": 8, "mosaic": 0, "validate_every": 99}
    run = hullsight.train(data, output=tmp_path / "run", arch="yolov8-n", epochs=16, **settings)
    report = json.loads(cli("eval", data, "-m", run, "--json").out)
    assert report["map50"] > 0.8 and report["f1"] > 0.7
    assert report["confidence"] == float(read_rows(run / "metrics.csv")[-1]["confidence"])


def test_a_killed_run_resumes_to_the_same_weights(cli, toy_set, toy_run, tmp_path):
    run = tmp_path / "run"
    process = subprocess.Popen(
        [sys.executable, "-m", "hullsight", *map(str, command(toy_set, run))]
    )
    while not (run / "last.safetensors").exists():
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert "Resuming after epoch 1" in cli("train", "-o", run, "--resume").err
    assert_same_weights(run, toy_run)
    assert len(read_rows(run / "metrics.csv")) == 3


@pytest.mark.parametrize(
    ("arch", "optimiser", "stop_at"), [("csd-n", "sgd", 3), ("csbi-n", "adamw", 2)]
)
def test_both_papers_models_and_every_optimiser_resume_exactly(
    toy_set, tmp_path, monkeypatch, arch, optimiser, stop_at
):
    monkeypatch.setattr("hullsight.training.launching.export_onnx", lambda *_: None)
    settings = {"arch": arch, "epochs": 2, "optimiser": optimiser, "view": "shore", **QUICK}
    hullsight.train(toy_set, output=tmp_path / "whole", **settings)
    with interrupted_at(stop_at):
        hullsight.train(toy_set, output=tmp_path / "broken", **settings)
    hullsight.train(toy_set, output=tmp_path / "broken", resume=True, **settings)
    assert_same_weights(tmp_path / "broken", tmp_path / "whole")


def test_a_non_finite_loss_leaves_the_checkpoints_alone(cli, toy_set, tmp_path, monkeypatch):
    run, losses, saved = tmp_path / "run", trainer.detection_losses, {}

    def poisoned(*arguments, **options):
        parts = losses(*arguments, **options)
        if not saved and (run / "last.safetensors").exists():
            saved.update({path: path.read_bytes() for path in run.glob("*.safetensors")})
            parts["box"] = parts["box"] * float("nan")
        return parts

    monkeypatch.setattr(trainer, "detection_losses", poisoned)
    assert "non-finite in epoch 2" in cli(*command(toy_set, run), status=1).err
    assert len(saved) == 2 and all(path.read_bytes() == old for path, old in saved.items())


def test_two_processes_train_one_model(cli, toy_set, toy_run, tmp_path):
    cli(*command(toy_set, tmp_path / "run", "--processes", 2))
    rows, alone = (read_rows(run / "metrics.csv") for run in (tmp_path / "run", toy_run))
    assert len(rows) == 3
    # They share out the same pictures, so only batch norm's statistics differ.
    assert float(rows[0]["box_loss"]) == pytest.approx(float(alone[0]["box_loss"]), rel=0.25)
    assert (tmp_path / "run/model.onnx").exists()


def test_an_old_run_is_never_overwritten_or_changed(cli, toy_set, toy_run, tmp_path):
    before = (toy_run / "last.safetensors").read_bytes()
    assert "--resume" in cli(*command(toy_set, toy_run), status=1).err
    assert "epochs=3, not 9" in cli("train", "-o", toy_run, "--resume", "--epochs", 9, status=1).err
    other = write_yolo_set(tmp_path / "other", seed=1)
    assert "data has changed" in cli("train", other, "-o", toy_run, "--resume", status=1).err
    assert "not empty" in cli(*command(toy_set, other), status=1).err
    with FileLock(toy_run / ".lock"):
        assert "another process" in cli("train", "-o", toy_run, "--resume", status=1).err
    assert (toy_run / "last.safetensors").read_bytes() == before


def test_fine_tuning_on_two_sets_matches_classes_by_name(cli, toy_run, tmp_path):
    first = write_yolo_set(tmp_path / "a", names=("ferry", "Tanker"))
    second = write_yolo_set(tmp_path / "b", names=("other", "tanker"), counts=[("train", 4)])
    frozen = ("--set", "learning_rate=1.0e-12", "--epochs", 1, "--batch-size", 4)
    cli("train", first, second, "--from", toy_run / "model.onnx", "-o", tmp_path / "run", *frozen)
    old, _ = load_network(toy_run / "best.safetensors")
    new, metadata = load_network(tmp_path / "run/best.safetensors")
    assert metadata.classes == ("ferry", "Tanker", "sailing")
    assert metadata.confidence == hullsight.info(toy_run)["confidence"]
    torch.testing.assert_close(new.classes.outputs[0].weight[2], old.classes.outputs[0].weight[1])
    assert metadata.training_data[1:] == ("a", "b")
    torch.testing.assert_close(new.backbone.stem.conv.weight, old.backbone.stem.conv.weight)
    torch.testing.assert_close(new.classes.outputs[0].weight[1], old.classes.outputs[0].weight[0])
    assert not torch.allclose(new.classes.outputs[0].weight[0], old.classes.outputs[0].weight[1])


def test_the_bundled_weights_serve_for_fine_tuning(cli, toy_set, tmp_path):
    run = tmp_path / "run"
    cli("train", toy_set, "--from", "overhead", "-o", run, "--epochs", 1, *QUICK_OPTIONS)
    facts = hullsight.info(run)
    assert (facts["view"], facts["terms"]) == ("overhead", hullsight.info("overhead")["terms"])
    parent, child = (
        next(load_network(path)[0].backbone.parameters())
        for path in (hullsight.models.metadata.locate("overhead"), run / "best.safetensors")
    )
    torch.testing.assert_close(child, parent, atol=0.01, rtol=0)


def test_an_export_can_blend_its_parent_back_in(cli, toy_set, toy_run, tmp_path):
    run, blend = tmp_path / "run", tmp_path / "blend.onnx"
    options = ["--switch", "egu=true", "--epochs", 1, *QUICK_OPTIONS]
    cli("train", toy_set, "--from", toy_run, "-o", run, *options)
    cli("export", run, "--blend", toy_run, "--blend-share", 0.25, "--conf", 0.77, "-o", blend)
    assert hullsight.info(blend)["confidence"] == 0.77
    parent, child, blended = (
        load_network(path)[0].backbone.stem.conv.weight
        for path in (toy_run / "model.onnx", run / "model.onnx", blend)
    )
    assert not torch.equal(parent, child)
    torch.testing.assert_close(blended, 0.25 * parent + 0.75 * child, atol=1e-7, rtol=0)
    assert "classes differ" in cli("export", run, "--blend", "shore", "-o", blend, status=1).err
    cli(*command(toy_set, tmp_path / "stranger", "--seed", 5, epochs=1))
    refusal = cli("export", run, "--blend", tmp_path / "stranger", "-o", blend, status=1)
    assert "not tuned from it" in refusal.err


def test_a_checkpoint_and_its_export_find_the_same_ships(toy_set, toy_run, tmp_path):
    shutil.copy(toy_run / "best.safetensors", tmp_path)
    image = toy_set / "images/val/val0.png"
    ours, exported = (hullsight.detect(image, run, conf=0) for run in (tmp_path, toy_run))
    assert len(ours) > 0
    assert ours.scores[0] == pytest.approx(exported.scores[0], rel=1e-3)


@pytest.mark.parametrize(
    ("name", "expected"), [("csbi-paper", (416, 0.001, 0)), ("csd-paper", (640, 0.01, 1))]
)
def test_each_paper_has_its_recipe(name, expected):
    recipe = load_recipe(name, {})
    assert (recipe.image_size, recipe.learning_rate, recipe.mosaic) == expected
    assert (recipe.epochs, recipe.batch_size, recipe.momentum) == (200, 32, 0.937)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "mosiac=0"], "mosiac"),
        (["--set", "device=cpu"], "device"),
        (["--set", "repeats={nowhere: 2}"], "nowhere"),
        (["--set", "mined=[train]"], "needs --from"),
        (["--image-size", 100], "multiple of 32"),
        (["--recipe", "missing.yaml"], "csbi-paper"),
        (["--device", "tpu"], "not available"),
        (["--processes", 3], "multiple of the 3"),
    ],
)
def test_a_wrong_setting_is_explained_and_leaves_no_folder(cli, toy_set, tmp_path, options, cause):
    arguments = ["train", toy_set, "--arch", "yolov8-n", "-o", tmp_path / "run", *options]
    assert cause in cli(*arguments, status=1).err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("native", "expected"), [(True, "bf16-mixed"), (False, "32-true")])
def test_bf16_is_used_only_where_the_processor_has_it(monkeypatch, native, expected):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert hardware.choose_precision("cpu", True) == expected


def test_a_set_can_be_repeated_or_left_out(cli, toy_set, tmp_path):
    extra = write_yolo_set(tmp_path / "extra", counts=(("train", 5), ("val", 2)))
    runs = {"alone": [], "without": [extra, "--set", "repeats={extra: 0}"]}
    for name, more in runs.items():
        cli(*command(toy_set, tmp_path / name, *more, "--set", "confidence=0.33", epochs=1))
    assert_same_weights(tmp_path / "alone", tmp_path / "without")
    assert hullsight.info(tmp_path / "alone")["confidence"] == 0.33

    recipe = load_recipe("default", {"repeats": {"extra": 3}, "batch_size": 1})
    data = load_training_data([extra], recipe)
    assert Batches(data.train, data.classes, recipe).steps_per_epoch == 15


@pytest.mark.parametrize(
    ("backbone", "last_frozen", "first_trained"),
    [("resnet18", "layer1.1.bn2", "layer2.0.conv1"), ("tinynet_e", "blocks.1.0.bn3", "blocks.2.0")],
)
def test_a_backbone_is_frozen_up_to_a_stride(backbone, last_frozen, first_trained):
    network = TimmBackbone(backbone, (16, 16, 16), download=False)
    network.freeze(4)
    sum(level.sum() for level in network(torch.rand(2, 3, 64, 64))).backward()
    names, trained = zip(
        *[(n, w.grad is not None) for n, w in network.body.named_parameters()], strict=True
    )
    first = trained.index(True)
    assert names[first - 1].startswith(last_frozen) and names[first].startswith(first_trained)
    assert all(trained[first:])


def test_hulls_are_not_invented_from_boxes(cli, toy_set, tmp_path):
    refusal = cli(*command(toy_set, tmp_path / "run", "--switch", "hulls=true"), status=1)
    assert "no training label has an outline" in refusal.err
    assert not (tmp_path / "run").exists()


def test_resuming_refuses_other_pixels_and_another_parent(cli, toy_run, tmp_path):
    data, run = write_yolo_set(tmp_path / "set"), tmp_path / "run"
    with interrupted_at(0):
        hullsight.train(data, output=run, from_model=toy_run, epochs=1, **QUICK)
    assert "parent=" in cli("train", "-o", run, "--resume", "--from", "overhead", status=1).err
    image = data / "images/train/train0.png"
    original = image.read_bytes()
    Image.open(image).rotate(180).save(image)
    assert "data has changed" in cli("train", "-o", run, "--resume", status=1).err
    image.write_bytes(original)
    cli("train", "-o", run, "--resume", "--from", toy_run, "--set", "cache_gb=1")


def test_a_run_that_stops_improving_stops_early(cli, toy_set, tmp_path, monkeypatch):
    scores = iter([0.2, 0.5, 0.4, 0.45, 0.9])
    monkeypatch.setattr(trainer.Trainer, "_validate", scripted_validation(scores))
    run = tmp_path / "run"
    assert "Stopping early" in cli(*command(toy_set, run, "--set", "patience=2", epochs=9)).err
    assert len(read_rows(run / "metrics.csv")) == 4
    cli("train", "-o", run, "--resume")
    assert len(read_rows(run / "metrics.csv")) == 4


def scripted_validation(scores):
    validate = trainer.Trainer._validate
    return lambda self: validate(self) | {"map50": next(scores), "map50_95": 0}


def test_tensorboard_gets_each_epoch_once(toy_run):
    logged = []
    for file in sorted((toy_run / "tensorboard").iterdir()):
        content = file.read_bytes()
        while content:  # TFRecord: a length, a checksum, the event and another checksum
            (length,) = struct.unpack("<Q", content[:8])
            event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
            values = [one for one in event.summary.value if one.tag == "loss/box_loss"]
            logged += [(event.step, one.simple_value) for one in values]
    rows = read_rows(toy_run / "metrics.csv")
    assert logged == [(int(r["epoch"]), pytest.approx(float(r["box_loss"]), 1e-4)) for r in rows]


@pytest.mark.parametrize(
    ("names", "settings", "expected"),
    [
        (("other", "unknown"), {}, ("tanker", "tug")),
        (("tanker", "ferry"), {"keep_classes": False}, ("tanker", "ferry")),
        (("junk", "dhow"), {}, ("junk", "dhow")),
    ],
)
def test_a_fine_tune_loses_no_class_without_a_word(
    tmp_path, monkeypatch, names, settings, expected
):
    warnings = []
    monkeypatch.setattr(
        "hullsight.training.config.log.warning", lambda *words: warnings.append(words)
    )
    data, recipe = write_yolo_set(tmp_path, names), load_recipe("fine-tune", settings)
    assert load_training_data([data], recipe, None, ("tanker", "tug")).classes == expected
    assert ("tug" in str(warnings)) == ("tug" not in expected)
