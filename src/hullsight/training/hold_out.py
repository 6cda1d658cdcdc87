"""Validation images for a dataset that has none."""

import logging
from collections.abc import Sequence
from itertools import groupby

from hullsight.datasets.dataset import Sample
from hullsight.evaluation.outcome import MIN_IMAGES
from hullsight.evaluation.scenes import in_sequence, scenes_of

log = logging.getLogger(__name__)

_ONE_IN = 10


def hold_out(samples: list[Sample], *, few: bool) -> tuple[list[Sample], list[Sample]]:
    """The training and the validation images: a tenth, or a fifth of `few`."""
    if sum(bool(sample.labels) for sample in samples) < (MIN_IMAGES if few else _ONE_IN):
        log.warning("Too few images to hold any out: the scores shown are of the training images")
        return samples, samples
    ordered = sorted(samples, key=lambda sample: not sample.labels)
    held = _ends_of_scenes(ordered) if few else set(range(0, len(ordered), _ONE_IN))
    log.warning("No validation labels: holding out %d of the training images", len(held))
    train = [sample for index, sample in enumerate(ordered) if index not in held]
    return train, [ordered[index] for index in sorted(held)]


def _ends_of_scenes(samples: Sequence[Sample]) -> set[int]:
    """Each scene's last frames, which are the least like the rest. Every scene is still learnt."""
    scenes, held = scenes_of(samples), set[int]()
    order = sorted(in_sequence(samples, scenes), key=lambda index: not samples[index].labels)
    passed = 0
    for _, group in groupby(order, lambda index: (bool(samples[index].labels), scenes[index])):
        frames = list(group)
        passed += len(frames)
        held.update(frames[::-1][: passed // MIN_IMAGES - len(held)])
    return held
