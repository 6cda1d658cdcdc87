"""Dividing a dataset into train, val and test."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hullsight.core.errors import InputError
from hullsight.core.geometry import Floats, Indices
from hullsight.datasets.dataset import SPLITS, Dataset, Sample
from hullsight.datasets.duplicates import group_duplicates

log = logging.getLogger(__name__)


def parse_ratio(text: str) -> Floats:
    parts = text.strip().split(":")
    if (
        len(parts) not in (2, 3)
        or not all(re.fullmatch(r"\d+(\.\d+)?", part) for part in parts)
        or not float(parts[0])
    ):
        raise InputError(f"`ratio` {text}: write train:val:test, such as 8:1:1 or 6:3:1")
    fractions = np.array([*map(float, parts), 0][:3])
    return np.asarray(fractions / fractions.sum(), np.float64)


def resplit(
    datasets: Sequence[Dataset], fractions: Floats, seed: int, *, ignore_duplicates: bool
) -> Dataset:
    """The datasets' images, pooled and divided anew."""
    samples = [sample for dataset in datasets for sample in dataset.samples()]
    groups = np.arange(len(samples))
    if not ignore_duplicates:
        groups, damaged = group_duplicates(samples)
        for fault in damaged:
            log.warning("%s: is damaged, and was not compared with the others", fault.location)
    splits = divide(samples, groups, fractions, seed)
    sizes = np.array([len(part) for part in splits.values()])
    if np.abs(sizes - fractions * len(samples)).max() > 1 + 0.02 * len(samples):
        largest = np.unique(groups, return_counts=True)[1].max()
        log.warning("%d near-duplicates must stay together, so the splits miss `ratio`", largest)
    names = tuple(dict.fromkeys(name for dataset in datasets for name in dataset.classes))
    causes = [cause for one in datasets for part in one.unreadable.values() for cause in part]
    return replace(datasets[0], classes=names, splits=splits, unreadable={"train": causes})


def divide(
    samples: Sequence[Sample], groups: Indices, fractions: Floats, seed: int
) -> dict[str, list[Sample]]:
    """Whole groups, largest first, each to a split drawn in proportion to the room it has left."""
    rng = np.random.default_rng(seed)
    numbers, sizes = np.unique(groups, return_counts=True)
    room = np.diff(np.round(np.cumsum([0, *fractions]) * len(samples)))
    assigned, splits = {}, {split: list[Sample]() for split in SPLITS}
    for index in np.argsort(-sizes, kind="stable"):
        fitting = room * (room >= sizes[index])
        chosen = (
            rng.choice(len(room), p=fitting / fitting.sum()) if fitting.any() else room.argmax()
        )
        assigned[numbers[index]] = SPLITS[chosen]
        room[chosen] -= sizes[index]
    for sample, group in zip(samples, groups, strict=True):
        splits[assigned[group]].append(sample)
    return splits
