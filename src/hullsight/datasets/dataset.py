"""A dataset in memory, whatever format it came in."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from hullsight.core import geometry
from hullsight.core.errors import InputError
from hullsight.core.geometry import BEAM, Floats

SPLITS = ("train", "val", "test")
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True, eq=False)
class Label:
    """One object, in pixels of the upright image. `keel` is the bow and the stern, as [2, 2].

    Detections on a `difficult` object or inside a `crowd` count neither for nor against.
    """

    name: str
    box: Floats
    outline: Floats | None = None
    keel: Floats | None = None
    difficult: bool = False
    crowd: bool = False

    @classmethod
    def outlined(cls, name: str, outline: Floats, *, difficult: bool = False) -> Self:
        box = geometry.bounding_boxes(outline)
        return cls(name, box, unless_just_the_box(outline, box), difficult=difficult)

    @property
    def ignored(self) -> bool:
        return self.difficult or self.crowd

    @cached_property
    def hull(self) -> Floats:
        """As much of the hull as this label knows."""
        around = np.full(5, np.nan) if self.outline is None else geometry.hull_around(self.outline)
        if self.keel is None:
            return around
        hull = geometry.hull_between(*self.keel)
        hull[BEAM] = around[BEAM]
        return hull

    def mapped(self, matrix: Floats, shift: Floats) -> Self:
        """Under a scaling, mirroring or quarter turn, which keeps a box a box."""
        return replace(
            self,
            box=geometry.bounding_boxes(self.box.reshape(2, 2) @ matrix.T + shift),
            outline=None if self.outline is None else self.outline @ matrix.T + shift,
            keel=None if self.keel is None else self.keel @ matrix.T + shift,
        )


@dataclass(frozen=True, eq=False)
class Sample:
    path: Path
    width: int
    height: int
    labels: tuple[Label, ...]
    image_id: int | str | None = None
    source: str | None = None
    # The folder of the dataset that it was read from.
    root: Path | None = None

    @property
    def boxes(self) -> Floats:
        return np.array([label.box for label in self.labels]).reshape(-1, 4)

    @property
    def origins(self) -> set[str]:
        """Its source, its dataset's folder and the folders below that: what a recipe can name."""
        names = [self.source]
        if self.root:
            # A YOLO index may list images beside its own folder.
            below = Path(os.path.relpath(self.path.parent, self.root)).parts
            names += [Path(os.path.abspath(self.root)).name, *below]  # noqa: PTH100
        return {name for name in names if name and name != ".."}


@dataclass(frozen=True)
class Fault:
    """Something wrong in a dataset, where it is, and what was done about it."""

    location: str
    problem: str

    @classmethod
    def unreadable(cls, file: Path, error: InputError) -> Self:
        return cls(str(file), f"left out: {str(error).removeprefix(f'{file}: ')}")

    @property
    def is_loss(self) -> bool:
        return self.problem.startswith("left out")

    def __str__(self) -> str:
        return f"{self.location}: {self.problem}"


@dataclass(frozen=True)
class Dataset:
    path: Path
    classes: tuple[str, ...]
    splits: Mapping[str, Sequence[Sample]]
    faults: Sequence[Fault] = ()
    category_ids: Mapping[int, str] = field(default_factory=dict)
    # The split whose own index file the user named.
    named_split: str | None = None
    # For each split, the images or label files that cannot be read, with the cause.
    unreadable: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def samples(self) -> Iterator[Sample]:
        return (sample for samples in self.splits.values() for sample in samples)

    def choose_split(self, asked: str | None) -> str:
        """The split to score: the one asked for, or else the one most held out."""
        if asked is None:
            return self.named_split or next(name for name in SPLITS[::-1] if name in self.splits)
        name = split_in(asked) or asked
        if name not in self.splits:
            raise InputError(f"{self.path}: has no '{asked}' split, only {', '.join(self.splits)}")
        return name


def unless_just_the_box(outline: Floats, box: Floats) -> Floats | None:
    """Converters write a box's own corners as its "polygon", which says nothing of the hull."""
    to_nearest_edge = np.abs(outline[:, None] - box.reshape(2, 2)).min(1)
    return (
        None
        if (to_nearest_edge <= 0.01 * geometry.box_sides(box)).all() and len(outline) > 3
        else outline
    )


def split_in(text: str) -> str | None:
    """The split of a name or path. A folder of just that name outranks one that mentions it.

    So `training-data/val2017` is `val`, and `train/test-site` is `train`.
    """
    parts = [re.findall(r"[a-z]+", part.lower()) for part in Path(text).parts]
    words = [word for part in sorted(parts, key=lambda part: len(part) == 1) for word in part]
    return next((_SPLIT_WORDS[word] for word in reversed(words) if word in _SPLIT_WORDS), None)


def split_of(file: Path, root: Path) -> str | None:
    """By the folders below `root`, or else by `root`'s own name."""
    own_name = Path(os.path.abspath(root)).name  # noqa: PTH100
    return split_in(str(file.relative_to(root).parent)) or split_in(own_name)
