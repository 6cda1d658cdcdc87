"""What every reader does alike: check labels against their image, repair them and keep a record."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hullsight.core import geometry
from hullsight.core.classes import class_key
from hullsight.core.errors import InputError
from hullsight.core.geometry import Floats
from hullsight.datasets.dataset import SPLITS, Dataset, Fault, Label, Sample
from hullsight.imagery.sources import image_header

# A label with its location in its file, such as "labels/a.txt:3".
Located = tuple[str, Label]

# Formats round their coordinates; that is not worth a report.
_ROUNDING_PX = 1.0
_CAUSES_SHOWN = 10
_MAX_PX = 1e9
# From stored to upright pixels, for the EXIF orientations that swap width and height.
_TURNS = {5: [[0, 1], [1, 0]], 6: [[0, -1], [1, 0]], 7: [[0, -1], [-1, 0]], 8: [[0, 1], [-1, 0]]}


class DatasetBuilder:
    def __init__(self, path: Path, root: Path | None = None) -> None:
        self.path = path
        self._root = root or (path if path.is_dir() else path.parent)
        self._splits: dict[str, list[Sample]] = {}
        self._faults: list[Fault] = []
        self._spellings: dict[str, str] = {}
        self._unreadable: dict[str, list[str]] = {}

    def report(self, location: object, problem: str) -> None:
        self._faults.append(Fault(str(location), problem))

    def report_unreadable(self, split: str, file: Path, error: InputError) -> None:
        self._faults.append(Fault.unreadable(file, error))
        self._unreadable.setdefault(split, []).append(str(error))

    def report_unlabelled(self, images: Iterable[Path]) -> None:
        for folder, count in Counter(image.parent for image in images).items():
            self.report(folder, f"{count} images have no label file, and are not used")

    def add(
        self,
        split: str,
        image: Path,
        labels: Iterable[Located],
        *,
        drawn_on: tuple[float, float] | None = None,
        normalised: bool = False,
        image_id: int | str | None = None,
        source: str | None = None,
    ) -> None:
        """`drawn_on` is the image's size according to the labels, where the format states one."""
        try:
            width, height, orientation = image_header(image)
            labels = list(labels)  # without its labels, an image would teach that ships are sea
        except InputError as error:
            self.report_unreadable(split, image, error)
            return
        size = np.array([width, height], np.float64)
        matrix, shift = np.diag(size if normalised else np.ones(2)), np.zeros(2)
        if drawn_on and min(drawn_on) > 0 and drawn_on != (width, height):
            if drawn_on == (height, width) and orientation in _TURNS:
                matrix = np.array(_TURNS[orientation], np.float64)
                shift = size * (matrix.sum(1) < 0)
                self.report(image, "its labels ignore its EXIF orientation; turned with it")
            else:
                matrix = np.diag(size / drawn_on)
                stated = f"{drawn_on[0]:g} x {drawn_on[1]:g}"
                self.report(image, f"is {width} x {height}, not {stated}; labels scaled to fit")
        moved = not np.array_equal(matrix, np.eye(2))
        checked = (
            self._checked(location, label.mapped(matrix, shift) if moved else label, size)
            for location, label in labels
        )
        kept = tuple(label for label in checked if label is not None)
        self._splits.setdefault(split, []).append(
            Sample(image, width, height, kept, image_id, source, self._root)
        )

    def build(
        self,
        classes: Sequence[str] = (),
        category_ids: Mapping[int, str] | None = None,
        named_split: str | None = None,
    ) -> Dataset:
        """Without `classes`, they are the names in use, in alphabetical order, or else `ship`."""
        if not self._splits:
            causes = map(str, self._faults[:_CAUSES_SHOWN])
            raise InputError("\n".join([*causes, f"{self.path}: no usable images"]))
        splits = {name: self._splits[name] for name in SPLITS if name in self._splits}
        used = {label.name for part in splits.values() for one in part for label in one.labels}
        names = tuple(self._spelling(name) for name in [*classes, *sorted(used)])
        names = tuple(dict.fromkeys(names)) or ("ship",)
        ids, named_split = category_ids or {}, named_split if named_split in splits else None
        return Dataset(self.path, names, splits, self._faults, ids, named_split, self._unreadable)

    def _checked(self, location: str, label: Label, size: Floats) -> Label | None:
        if not (np.abs(label.box) < _MAX_PX).all() or geometry.box_sides(label.box).min() <= 0:
            self.report(location, "left out: its box has no area, or no end")
            return None
        clipped = label.box.clip(0, np.tile(size, 2))
        if geometry.box_sides(clipped).min() <= 0:
            self.report(location, "left out: it lies wholly outside its image")
            return None
        if np.abs(clipped - label.box).max() > _ROUNDING_PX:
            self.report(location, "clipped to its image")
        return replace(label, name=self._spelling(label.name), box=clipped)

    def _spelling(self, name: str) -> str:
        """Names that differ only in case are one class, under the spelling that came first."""
        return self._spellings.setdefault(class_key(name), " ".join(name.split()))
