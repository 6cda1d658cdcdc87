import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.scripted import BlobDetector, corners, sea
from support.toy_sets import write_coco_set

import hullsight
from hullsight import Ships

CATEGORIES = [{"id": 17, "name": "tanker"}, {"id": 1, "name": "cargo"}, {"id": 3, "name": "other"}]


def scored(cli, tmp_path, labels, detections, *options, images=1, categories=CATEGORIES):
    data = write_coco_set(tmp_path / "set", labels, categories, images, (900, 900))
    entries = [{"image_id": 1, "category_id": 17, "score": 0.9, **one} for one in detections]
    (tmp_path / "results.json").write_text(json.dumps(entries))
    capture = cli("eval", data, "--results", tmp_path / "results.json", "--json", *options)
    return json.loads(capture.out)


@pytest.mark.parametrize("seed", range(4))
def test_ap_agrees_with_pycocotools(cli, tmp_path, seed):
    rng = np.random.default_rng(seed)
    labels, detections = [], []
    for image in [1] * 150 + rng.integers(1, 7, 80).tolist():
        crowd = rng.random() < 0.03
        box = np.append(rng.uniform(0, 600, 2), rng.uniform(8, 60, 2) * (4 if crowd else 1))
        own = {"image_id": image, "category_id": int(rng.choice([1, 17]))}
        labels.append({**own, "bbox": box.tolist(), "area": 1, "iscrowd": int(crowd)})
        for _ in range(rng.integers(4)):
            guess = (box + rng.normal(0, 0.1, 4) * np.tile(box[2:], 2)).clip(1).tolist()
            wrong = {"category_id": 1} if rng.random() < 0.2 else {}
            detections.append({**own, **wrong, "bbox": guess, "score": round(rng.random(), 2)})
    report = scored(cli, tmp_path, labels, detections, images=7, categories=CATEGORIES[:2])

    truth = COCO(tmp_path / "set/annotations/instances_test.json")
    oracle = COCOeval(truth, truth.loadRes(detections), "bbox")
    oracle.params.maxDets, oracle.params.areaRng = [10_000], [[0, 1e10]]
    oracle.evaluate()
    oracle.accumulate()
    precision = oracle.eval["precision"][..., 0, 0]
    assert 0.1 < report["map50"] == pytest.approx(precision[0].mean(), abs=1e-9)
    assert report["map50_95"] == pytest.approx(precision.mean(), abs=1e-9)
    assert report["classes"]["tanker"]["map50"] == pytest.approx(precision[0, :, 1].mean())


def test_precision_recall_and_confusion_by_hand(cli, tmp_path):
    boxes = [[100 * index, 0, 50, 20] for index in range(6)]
    labels = [{"bbox": box} for box in boxes[:4]]
    detections = [
        {"bbox": boxes[0]},
        {"bbox": boxes[1]},
        {"bbox": boxes[2], "category_id": 1},
        {"bbox": boxes[3], "score": 0.1},
        {"bbox": boxes[5]},
    ]
    report = scored(cli, tmp_path, labels, detections, "--conf", 0.5, "-o", tmp_path / "plots")
    assert [report[name] for name in ("precision", "recall", "f1")] == pytest.approx(
        [2 / 3, 1 / 2, 4 / 7]
    )
    assert report["confusion_classes"] == ["cargo", "tanker", "background"]
    assert report["confusion_matrix"] == [[0, 0.25, 0], [0, 0.5, 1], [0, 0.25, 0]]
    assert "101" in report["ap_rule"]
    for name in ("pr_curve", "f1_curve", "confusion_matrix"):
        Image.open(tmp_path / "plots" / f"{name}.png").load()


def test_a_ship_of_unknown_type_is_left_out_of_the_types_scores(cli, tmp_path):
    typed, found, missed = ([x, 0, 50, 20] for x in (0, 100, 200))
    labels = [
        {"bbox": typed},
        {"bbox": found, "category_id": 3},
        {"bbox": missed, "category_id": 3},
    ]
    report = scored(cli, tmp_path, labels, [{"bbox": found, "score": 0.95}, {"bbox": typed}])
    assert (list(report["classes"]), report["map50"], report["precision"]) == (["tanker"], 1, 1)
    assert report["any_type"]["recall"] == pytest.approx(2 / 3)


def test_no_detections_score_zero(cli, tmp_path):
    report = scored(cli, tmp_path, [{"bbox": [0, 0, 9, 9]}], [])
    assert (report["map50"], report["f1"], report["labels"]) == (0, 0, 1)


def test_results_of_another_split_are_refused(cli, tmp_path):
    data = write_coco_set(tmp_path / "set", [{"bbox": [0, 0, 9, 9]}], CATEGORIES)
    entry = {"image_id": 99, "category_id": 17, "score": 1, "bbox": [0, 0, 9, 9]}
    (tmp_path / "r.json").write_text(json.dumps([entry]))
    assert "such as 99" in cli("eval", data, "--results", tmp_path / "r.json", status=1).err


def test_a_model_with_none_of_the_classes_is_refused(cli, toy_set):
    assert "--ignore-types" in cli("eval", toy_set, "-m", "overhead", status=1).err


def test_hull_errors_by_hand(tmp_path):
    true = [(150, 80, 100, 20, 90), (400, 80, 100, 20, 90), (650, 80, 100, 20, 90)]
    labels = []
    for hull in true:
        outline = corners(*hull)
        keypoints = [*outline[:2].mean(0), 2, *outline[2:].mean(0), 2]
        box = [*outline.min(0), *np.ptp(outline, axis=0)]
        chamfered = np.vstack([outline[1:], outline[0] + [0, 5], outline[0] - [5, 0]])
        labels.append(
            {"bbox": box, "keypoints": keypoints, "segmentation": [chamfered.ravel().tolist()]}
        )
    category = {"id": 1, "name": "ship", "keypoints": ["bow", "stern"]}
    data = write_coco_set(tmp_path, labels, [category], size=(800, 160))
    Image.fromarray(sea(800, 160)).save(data / "images/test/im1.png")

    class Scripted(BlobDetector):
        reach_px = 800

        def find(self, pixels, min_score):
            hulls = [(150, 80, 104, 20, 92), (400, 80, 110, 22, 273), (650, 80, 101, 20, 0)]
            boxes = [(x - 50, 70, x + 50, 90) for x, *_ in true]
            return Ships.of(boxes, [0.9, 0.8, 0.7], "ship", hulls, [True, True, False])

    hulls = hullsight.evaluate(data, Scripted()).hulls
    assert (hulls.length_error, hulls.axis_error_deg) == pytest.approx((0.04, 3))
    assert (hulls.heading_given, hulls.bow_correct) == pytest.approx((2 / 3, 1 / 2))
    assert hulls.oriented_ap50 == pytest.approx(67 / 101)


def test_eval_scores_what_detect_writes(cli, real_data, tmp_path):
    index = json.loads((real_data / "overhead/annotations/instances_val.json").read_text())
    index["images"] = index["images"][::25]
    kept = {image["id"] for image in index["images"]}
    index["annotations"] = [one for one in index["annotations"] if one["image_id"] in kept]
    (tmp_path / "val.json").write_text(json.dumps(index))
    for image in index["images"]:
        (tmp_path / image["file_name"]).symlink_to(
            real_data / "overhead/images/val" / image["file_name"]
        )
    results = tmp_path / "out/results.json"
    cli("detect", tmp_path, "--conf", 0.001, "--coco-ids", tmp_path, "-o", results)
    direct = hullsight.evaluate(tmp_path, "overhead")
    assert direct.map50 > 0.5
    assert hullsight.evaluate(tmp_path, results=results).map50_95 == pytest.approx(
        direct.map50_95, abs=1e-3
    )
    assert len(COCO(tmp_path / "val.json").loadRes(str(results)).anns) > 0
