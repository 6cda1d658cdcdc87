import json

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from support import formats
from support.formats import BOX, CORNERS, HULL, put
from support.scripted import BlobDetector
from support.toy_sets import write_coco_set

import hullsight
from hullsight.datasets.reading import read_dataset

FORMATS = ["yolo", "yolo-obb", "coco", "voc", "dota"]
CATEGORIES = [
    {"id": 17, "name": "<b>&=tug"},
    {"id": 1, "name": "ore carrier"},
    {"id": 3, "name": "漁船"},
]


@pytest.mark.parametrize("to", FORMATS)
def test_names_and_boxes_survive_a_round_trip(cli, tmp_path, to):
    labels = [{"category_id": one["id"], "bbox": [10 * one["id"], 20, 9, 30]} for one in CATEGORIES]
    source = write_coco_set(tmp_path / "source", labels, CATEGORIES, images=2)
    cli("data", "convert", source, "--to", to, "-o", tmp_path / "there")
    cli("data", "convert", tmp_path / "there", "--to", "coco", "-o", tmp_path / "back")
    back = COCO(tmp_path / "back/annotations/instances_test.json")
    found = {
        back.cats[one["category_id"]]["name"].replace("-", " "): one["bbox"]
        for one in back.anns.values()
    }
    assert found == {one["name"]: [10 * one["id"], 20, 9, 30] for one in CATEGORIES}
    assert len(back.imgs) == 2
    assert not any(one["segmentation"] for one in back.anns.values())


@pytest.mark.parametrize(
    ("to", "lost"),
    [
        ("coco", []),
        ("yolo", ["1 outlines", "1 bow", '1 "difficult"', "1 crowd"]),
        ("voc", ["1 outlines", "1 bow", "1 crowd", "1 boxes' fractions"]),
        ("dota", ["1 outlines; they become oriented", "1 bow", "1 crowd"]),
    ],
)
def test_what_the_target_cannot_hold_is_said(tmp_path, to, lost):
    outline = [*CORNERS.ravel(), *CORNERS[[0, 3]].mean(0)]
    labels = [
        {"segmentation": [outline], "keypoints": [130, 30, 2, 70, 70, 2]},
        {"bbox": [0, 0, 9, 9], "ignore": 1},
        {"bbox": [0, 50, 40, 40], "iscrowd": 1},
    ]
    category = {"id": 1, "name": "ship", "keypoints": ["bow", "stern"]}
    source = write_coco_set(tmp_path / "source", labels, [category])
    said = hullsight.convert_data(source, to=to, output=tmp_path / "out")
    assert len(said) == len(lost) and all(map(str.startswith, said, lost))
    (sample,) = read_dataset(tmp_path / "out").samples()
    assert [label.difficult for label in sample.labels[:2]] == [False, to != "yolo"]
    assert (sample.labels[0].keel is not None) == (to == "coco")


@pytest.mark.parametrize("to", FORMATS)
def test_detections_become_labels_to_correct(tmp_path, to):
    for name in ("a.png", "deeper/a.png", "a_2.png"):
        put(tmp_path / "in" / name)
    hullsight.detect(
        tmp_path / "in",
        BlobDetector(),
        output=[tmp_path / "set/ships.csv", tmp_path / "set"],
        labels=to,
    )
    samples = list(read_dataset(tmp_path / "set").samples())
    assert len(samples) == 3
    for (label,) in (sample.labels for sample in samples):
        np.testing.assert_allclose(label.box, BOX, atol=1.1)
        if to not in ("yolo", "voc"):
            np.testing.assert_allclose(label.hull, HULL, atol=0.6)


def test_nothing_is_written_into_a_set_or_over_another(cli, tmp_path):
    source, other = formats.yolo(tmp_path / "source"), formats.voc(tmp_path / "other")
    assert (
        "never written to"
        in cli("data", "convert", source, "--to", "voc", "-o", source / "voc", status=1).err
    )
    assert "never written to" in cli("data", "check", source, "-o", source / "report", status=1).err
    assert "not empty" in cli("data", "split", source, "-o", other, status=1).err


@pytest.fixture(scope="module")
def cameras(tmp_path_factory):
    """Seventy unrelated views, and five frames from each of six fixed cameras."""
    root, rng = tmp_path_factory.mktemp("cameras"), np.random.default_rng(0)
    for view in range(76):
        coast = cv2.resize(rng.integers(0, 200, (18, 32), np.uint8), (160, 90))
        coast[50:] = 60
        for frame in range(5 if view < 6 else 1):
            pixels = (
                (coast * rng.uniform(0.7, 1.2) + rng.normal(0, 3, coast.shape))
                .clip(0, 255)
                .astype(np.uint8)
            )
            pixels[44:58, 20 * frame : 20 * frame + 50] = 240
            split = "val" if frame == 4 and view < 2 else "train"
            (root / "images" / split).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(root / "images" / split / f"view{view}_{frame}.jpg")
            put(root / "labels" / split / f"view{view}_{frame}.txt", "0 0.5 0.5 0.2 0.2")
    put(root / "data.yaml", "train: images/train\nval: images/val\nnames: [ship]")
    return root


def test_frames_of_one_camera_in_two_splits_are_reported(cli, cameras, tmp_path):
    leaks = json.loads(cli("data", "check", cameras, "-o", tmp_path, "--json").out)["leaks"]
    assert [{split: len(paths) for split, paths in leak.items()} for leak in leaks] == [
        {"train": 4, "val": 1}
    ] * 2


@pytest.mark.parametrize(("ratio", "sizes"), [("8:1:1", [80, 10, 10]), ("6:3:1", [60, 30, 10])])
def test_a_split_is_seeded_exact_and_keeps_each_camera_together(
    cli, cameras, tmp_path, ratio, sizes
):
    def made(name, seed):
        cli("data", "split", cameras, "--ratio", ratio, "--seed", seed, "-o", tmp_path / name)
        return [
            {one.path.stem for one in part}
            for part in read_dataset(tmp_path / name).splits.values()
        ]

    splits = made("a", 1)
    assert list(map(len, splits)) == sizes
    assert sum(len({stem.partition("_")[0] for stem in part}) for part in splits) == 76
    assert splits == made("b", 1) != made("c", 2)
