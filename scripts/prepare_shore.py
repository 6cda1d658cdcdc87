"""Builds the shore model's training set: prepare_shore.py DATA MORE TEACHER OUT

DATA and MORE hold the public sets (see docs/models.md). TEACHER is the model that labels what
they leave unlabelled. Every box and outline that this adds is model-labelled.
"""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import labelling
import numpy as np
import shapely
import waterfronts

from hullsight.core import geometry
from hullsight.core.geometry import Floats
from hullsight.datasets.dataset import Dataset, Label, Sample
from hullsight.datasets.reading import read_dataset
from hullsight.datasets.writing import write_dataset
from hullsight.inference.detector import Detector
from hullsight.inference.loading import load_detector
from hullsight.util import console

_MAX_OF_A_KIND, _CUT_OUTS_OF_A_TYPE, _WATERFRONTS = 900, 170, 5000
# Spotters' photos that were squeezed square were about 3:2.
_SQUEEZED, _RESTORED = (256, 256), (352, 240)
_UNSCREENED = ("vessel5", "types", "spotters")
_LAND = ("towncams", "landscapes", "dasha", "inlandwater")


def boxed(folder: Path, detector: Detector, scratch: Path) -> Iterator[Sample]:
    """The teacher gives the box, and the photo's owner the type. Its other boxes are ignored."""
    images = json.loads((folder / "annotations/instances_train.json").read_text())["images"]
    by_name, counts = {one["file_name"]: one for one in images}, Counter[str]()
    for sample in labelling.read_split(folder):
        image = by_name[sample.path.name]
        if counts[image["kind"]] == _MAX_OF_A_KIND:
            continue
        pixels = labelling.pixels_of(sample)
        if pixels.shape[:2] == _SQUEEZED:
            pixels = cv2.resize(pixels, _RESTORED, interpolation=cv2.INTER_CUBIC)
        ships = labelling.detected(pixels, detector, 0.15)
        large = ships[geometry.box_sides(ships.boxes)[:, 0] > 0.45 * pixels.shape[1]]
        if not len(large) or large.scores[0] < 0.45:
            continue
        box, counts[image["kind"]] = large.boxes[0], counts[image["kind"]] + 1
        inside = geometry.box_intersections(ships.boxes, box) / geometry.box_areas(ships.boxes)
        others = [Label("other", one, difficult=True) for one in ships.boxes[inside < 0.6]]
        labels = [Label(image["type"], box), *others]
        yield labelling.saved(pixels, labels, scratch / sample.path.name, "spotters")


def to_cut_out(samples: Sequence[Sample]) -> list[tuple[int, int]]:
    """Whole, sharp ships that no other overlaps, up to a limit for each type."""
    chosen, counts = [], Counter[str]()
    for image in np.random.default_rng(0).permutation(len(samples)).tolist():
        sample = samples[image]
        for number, label in enumerate(sample.labels[:3]):
            whole = (label.box[:2] > 2).all() and label.box[2] < sample.width - 2
            alone = (geometry.box_intersections(sample.boxes, label.box) > 0).sum() == 1
            sharp = geometry.box_sides(label.box).max() >= 64 and not label.ignored
            wanted = _CUT_OUTS_OF_A_TYPE * (2 if label.name == "cargo" else 1)
            if whole and alone and sharp and sample.source != "splitport":
                counts[label.name] += 1
                chosen += [(image, number)] * (counts[label.name] <= wanted)
    return chosen


def is_ship(label: Label, outline: Floats) -> bool:
    return bool(0.25 < shapely.Polygon(outline).area / geometry.box_areas(label.box) < 0.85)


def composites(samples: Sequence[Sample], scratch: Path) -> Iterator[Sample]:
    rng = np.random.default_rng(0)
    ships = [
        waterfronts.cut_out(labelling.pixels_of(sample), label)
        for sample in samples
        for label in sample.labels
        if label.outline is not None
    ]
    lone = [one for one in samples if one.source == "spotters" and len(one.labels) == 1]
    afloat = [one for one in lone if one.boxes[0, 3] < 0.72 * one.height]
    lands = [[one for one in samples if one.source == name and not one.labels] for name in _LAND]
    for number in range(_WATERFRONTS):
        land, water = lands[rng.choice(len(_LAND), p=[0.35, 0.35, 0.1, 0.2])], rng.choice(afloat)
        pixels, labels = waterfronts.compose(
            labelling.pixels_of(rng.choice(land)),
            labelling.pixels_of(water)[int(water.boxes[0, 3]) + 6 : -8],
            [ships[index] for index in rng.integers(len(ships), size=rng.integers(2, 8))],
            rng,
        )
        yield labelling.saved(pixels, labels, scratch / f"waterfronts_{number}.jpg", "waterfronts")


def main(data: Path, more: Path, teacher: Path, out: Path) -> None:
    detector = load_detector(teacher)
    sets = [data / "shore", more / "shore-more", more / "shore-empty"]
    train = [one for folder in sets for one in labelling.read_split(folder)]
    val = [one for folder in sets for one in labelling.read_split(folder, "val")]
    with tempfile.TemporaryDirectory() as scratch:
        screened = [one for one in train if one.source not in _UNSCREENED]
        train = [one for one in train if one.source in _UNSCREENED]
        train += labelling.ignoring_likely_boats(screened, detector, ["towncams"], "other")
        train += boxed(more / "shore-unboxed", detector, Path(scratch))
        train = labelling.with_outlines(train, to_cut_out(train), (204, 128), is_ship)
        train += list(composites(train, Path(scratch)))
        # Cameras on masts look down on roofs and cars, which the photos of land hardly show.
        from_above = labelling.read_split(more / "overhead-empty")
        train += [one for one in from_above if one.source in ("inland", "carparks")]
        classes = read_dataset(data / "shore").classes
        write_dataset(Dataset(out, classes, {"train": train, "val": val}), out, "coco")


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    console.show_messages()
    main(*map(Path, sys.argv[1:]))
