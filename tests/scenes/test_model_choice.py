"""Without a model, each image gets the bundled one for its view."""

import json

import numpy as np
import pytest
from PIL import Image
from support.scripted import UTM, BlobDetector, sea, write_raster

import hullsight
from hullsight.core.errors import InputError
from hullsight.datasets.reading import read_dataset
from hullsight.imagery import sources
from hullsight.inference import views
from hullsight.scenes import model_choice

ABOVE = sea(200, 120, [(100, 80, 60, 12, 90)])
# A blue sky, in which the scripted detector sees nothing.
ASHORE = np.concatenate([np.full((40, 200, 3), (60, 120, 250), np.uint8), ABOVE[40:]])


class Shore(BlobDetector):
    identity, classes, confidence = "shore", ("cargo", "ship"), 0.7

    def find(self, pixels, min_score):
        self.min_score = min_score
        return hullsight.Ships.of(super().find(pixels, min_score).boxes, 0.8, "cargo")


@pytest.fixture
def loaded(monkeypatch):
    """The detectors that have been loaded, in order."""
    detectors = []

    def load(name, _device):
        detectors.append(Shore() if name == "shore" else BlobDetector())
        return detectors[-1]

    monkeypatch.setattr(model_choice, "load_detector", load)
    monkeypatch.setattr(views, "view_of", lambda p: "shore" if p[0, 0, 2] > 200 else "overhead")
    return detectors


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for name, pixels in ("a", ABOVE), ("b", ASHORE), ("c", ASHORE):
        Image.fromarray(pixels).save(tmp_path / f"in/{name}.png")
    return tmp_path / "in"


def test_each_image_gets_its_model_and_is_decoded_once(cli, loaded, folder, monkeypatch):
    decoded, read = [], sources.read_photo
    monkeypatch.setattr(sources, "read_photo", lambda path: decoded.append(path) or read(path))
    results, labels = folder.parent / "ships.json", folder.parent / "set"
    message = cli("detect", folder, "-o", results, "-o", labels, "--labels", "yolo").err
    assert "shore model for 2 images" in message
    assert f"overhead model for 1 image ({folder / 'a.png'})" in message
    assert len(decoded) == 3 and len(loaded) == 2 and loaded[1].min_score == Shore.confidence
    entries = [(one["image_id"], one["category_id"]) for one in json.loads(results.read_text())]
    assert entries == [("a", 2), ("b", 1), ("c", 1)]
    dataset = read_dataset(labels)
    assert dataset.classes == Shore.classes
    assert [one.labels[0].name for one in dataset.samples()] == ["ship", "cargo", "cargo"]


def test_overhead_images_alone_need_no_shore_model_and_keep_their_class_number(loaded, folder):
    hullsight.detect(folder / "a.png", output=folder / "ships.json")
    assert json.loads((folder / "ships.json").read_text())[0]["category_id"] == 1
    assert [one.identity for one in loaded] == ["blobs"]


def test_only_a_plain_image_is_judged_by_its_look(loaded, tmp_path):
    def model_of(image, **options):
        return hullsight.detect(image, **options).scenes[0].model

    infrared = np.random.default_rng(0).integers(0, 256, (120, 200), np.uint8)
    rgbn, rgba = np.dstack([ASHORE, infrared]), np.dstack([ASHORE, np.full_like(infrared, 255)])
    assert model_of(write_raster(tmp_path / "located.tif", ASHORE, **UTM)) == "overhead"
    assert model_of(write_raster(tmp_path / "rgbn.tif", rgbn)) == "overhead"
    assert model_of(rgbn) == model_of(rgbn, bands=[1, 2, 3]) == "overhead"
    assert model_of(ASHORE, gsd=1) == "overhead"
    assert model_of(write_raster(tmp_path / "plain.tif", ASHORE)) == "shore"
    assert model_of(write_raster(tmp_path / "rgba.tif", rgba)) == "shore"
    assert model_of(rgba) == model_of(Image.fromarray(ASHORE)) == "shore"
    assert model_of(ASHORE[..., ::-1], bands=[3, 2, 1]) == "shore"
    assert model_of(ASHORE, model=BlobDetector()) is None


def test_classes_of_one_model_are_not_silently_missed_by_the_other(cli, loaded, folder):
    outcome = cli("detect", folder, "--classes", "freighter=cargo")
    assert outcome.out.count("freighter") == 2 and "a.png), has none of --classes" in outcome.err
    with pytest.raises(InputError, match="none of `classes`"):
        hullsight.detect(folder / "a.png", classes="cargo")
    with pytest.raises(InputError, match="'zeppelin' is not one of"):
        hullsight.detect(folder, classes="zeppelin")


def test_a_tile_that_is_too_small_for_the_chosen_model_names_the_image(loaded, folder):
    with pytest.raises(InputError, match=r"a\.png: `tile` must be at least 480 px"):
        hullsight.detect(folder, tile=100)


def test_a_stopped_run_resumes_only_with_the_same_model(loaded, folder, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    output = folder.parent / "ships.csv"
    for model, calls in (None, 0), ("shore", 3):
        with monkeypatch.context() as patch:
            patch.setattr(Shore, "find", stop)
            with pytest.raises(KeyboardInterrupt):
                hullsight.detect(folder, output=output)
        loaded.clear()
        assert len(hullsight.detect(folder, model, output=output)) == 3
        assert loaded[0].calls == calls


def test_real_images_get_the_model_of_their_view(real_data):
    for view in ("overhead", "shore"):
        images = sorted((real_data / view / "images/val").iterdir())[::97][:4]
        assert {one.model for one in hullsight.detect(images).scenes} == {view}
