"""Writing YOLO labels."""

from collections.abc import Callable

import numpy as np
import yaml

from hullsight import geometry
from hullsight.datasets.dataset import Dataset, Label
from hullsight.datasets.writers import Files
from hullsight.geometry import Floats


def yolo_files(dataset: Dataset, shape: Callable[[Label], Floats]) -> Files:
    numbers = {name: number for number, name in enumerate(dataset.classes)}
    for split, samples in dataset.splits.items():
        for sample in samples:
            lines = []
            for label in sample.labels:
                values = np.ravel(shape(label) / [sample.width, sample.height])
                lines.append(
                    " ".join([str(numbers[label.name]), *(f"{v:.7f}" for v in values)]) + "\n"
                )
            yield f"labels/{split}/{sample.path.stem}.txt", "".join(lines)
    index = {split: f"images/{split}" for split in dataset.splits}
    names = {"names": dict(enumerate(dataset.classes))}
    yield "data.yaml", yaml.safe_dump({**index, **names}, sort_keys=False, allow_unicode=True)


def centre_and_sides(label: Label) -> Floats:
    return np.array([geometry.box_centres(label.box), geometry.box_sides(label.box)])
