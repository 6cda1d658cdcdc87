"""Where two copies of a dataset's labels, in COCO and in YOLO, disagree."""

import numpy as np

from hullsight.core.classes import class_key
from hullsight.core.geometry import box_sides
from hullsight.datasets.dataset import Dataset, Label, Sample

# Formats round, and a YOLO polygon's box need not be the box that COCO states.
_TOLERANCE_PX, _TOLERANCE_FRACTION = 2.0, 0.05


def differences(coco: Dataset, yolo: Dataset) -> list[str]:
    """One line for each image. Those that only COCO has are not lost, and do not count."""
    ours, theirs = _by_name(coco), _by_name(yolo)
    found = []
    for key, sample in theirs.items():
        if key not in ours:
            if sample.labels:
                found.append(f"{sample.path.name}, which COCO's {key[0]} split lacks")
        elif not _agree(ours[key].labels, sample.labels):
            counts = len(ours[key].labels), len(sample.labels)
            what = "other boxes or classes" if counts[0] == counts[1] else "{} and {} labels"
            found.append(f"{sample.path.name}, with {what.format(*counts)}")
    return found


def _by_name(dataset: Dataset) -> dict[tuple[str, str], Sample]:
    return {(split, one.path.stem): one for split, part in dataset.splits.items() for one in part}


def _agree(coco: tuple[Label, ...], yolo: tuple[Label, ...]) -> bool:
    """YOLO cannot mark a crowd or a difficult object, so converters keep or drop them."""
    needed = np.array([not label.ignored for label in coco], bool)
    if not needed.sum() <= len(yolo) <= len(coco):
        return False
    boxes = np.array([label.box for label in coco]).reshape(-1, 4)
    names = np.array([class_key(label.name) for label in coco])
    limits = _TOLERANCE_PX + _TOLERANCE_FRACTION * box_sides(boxes).max(1)
    for label in yolo:
        errors = np.abs(boxes - label.box).max(1)
        if label.outline is not None:  # an oriented box reaches further than the hull in it
            errors = np.abs((boxes - label.box).reshape(-1, 2, 2).mean(1)).max(1) / 2
        fitting = (errors <= limits) & (names == class_key(label.name))
        if not fitting.any():
            return False
        needed &= ~fitting
    return not needed.any()
