"""Which images are not independent evidence: those of one scene, and those of the same ships."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hullsight.core.geometry import Indices
from hullsight.datasets.dataset import Sample
from hullsight.datasets.duplicates import group_duplicates
from hullsight.evaluation.matching import box_overlaps

_SAME_SHIP_IOU = 0.3


def scenes_of(samples: Sequence[Sample]) -> Indices:
    """A number for each image, which copies and the frames of a fixed camera share."""
    return group_duplicates(samples)[0]


def in_sequence(samples: Sequence[Sample], scenes: Indices) -> list[int]:
    """The images scene by scene, and by name within each, which for frames is by time."""
    return sorted(range(len(samples)), key=lambda index: (scenes[index], samples[index].path.name))


def repeats_of(samples: Sequence[Sample], scenes: Indices) -> Indices:
    """A number for each image, shared by successive frames in which most ships have not moved."""
    groups = np.zeros(len(samples), np.intp)
    for earlier, later in pairwise(in_sequence(samples, scenes)):
        repeat = scenes[earlier] == scenes[later] and _same_ships(samples[earlier], samples[later])
        groups[later] = groups[earlier] + (not repeat)
    return groups


def _same_ships(first: Sample, second: Sample) -> bool:
    overlaps = box_overlaps(first.boxes, second.boxes, np.zeros(len(second.labels), bool))
    staying = np.unique(overlaps.labels[overlaps.iou >= _SAME_SHIP_IOU])
    return 2 * len(staying) > max(len(first.labels), len(second.labels))
