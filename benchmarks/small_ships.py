"""The bundled models on small ships: python benchmarks/small_ships.py DATA [--split val]

These are the two scores that `hullsight eval` has no rule for. Boxes of a few pixels cannot be
held to an overlap of a half.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import hullsight
from hullsight.datasets.reading import read_dataset
from hullsight.geometry import box_centres, box_iou
from hullsight.inference.loading import load_detector


def found_and_true(samples, model):
    scenes = hullsight.detect([sample.path for sample in samples], model, conf=0.02).scenes
    for sample, scene in zip(samples, scenes, strict=True):
        ships = scene.ships[scene.ships.classes != "buoy"]
        yield ships, np.array([label.box for label in sample.labels]).reshape(-1, 4)


def precision_recall(pairs, is_hit, confidence):
    hits = found = true = 0
    for ships, boxes in pairs:
        same = is_hit(ships.boxes[ships.scores >= confidence], boxes)
        hits += same[linear_sum_assignment(same, maximize=True)].sum()
        found, true = found + len(same), true + len(boxes)
    return hits / max(found, 1), hits / true


def report(title, samples, model, is_hit):
    detector = load_detector(model)
    pairs = list(found_and_true(samples, detector))
    print(f"{title}: {sum(len(boxes) for _, boxes in pairs)} ships")
    for confidence in (detector.confidence, 0.1, 0.2, 0.3, 0.4, 0.5):
        precision, recall = precision_recall(pairs, is_hit, confidence)
        f1 = 2 * precision * recall / max(precision + recall, 1e-9)
        print(f"  at {confidence:.2f}: precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--overhead", default="overhead")
    parser.add_argument("--shore", default="shore")
    options = parser.parse_args()
    ports = read_dataset(options.data / "sentinel2").splits
    report(
        "Sentinel-2, a centre within 6 px",
        [port for split in dict.fromkeys(["val", options.split]) for port in ports[split]],
        options.overhead,
        lambda found, true: cdist(box_centres(found), box_centres(true)) <= 6,
    )
    frames = read_dataset(options.data / "shore").splits[options.split]
    report(
        "CORAL, any vessel at IoU 0.3",
        [frame for frame in frames if frame.source == "coral"],
        options.shore,
        lambda found, true: box_iou(found[:, None], true[None]) >= 0.3,
    )


if __name__ == "__main__":
    main()
