"""Writing COCO labels."""

import json
from collections.abc import Mapping

import numpy as np

from hullsight import geometry
from hullsight.datasets.dataset import Dataset, Label
from hullsight.datasets.writers import Files


def coco_files(dataset: Dataset) -> Files:
    ids = {name: number for number, name in dataset.category_ids.items()}
    if not ids.keys() >= set(dataset.classes):
        ids = {name: number for number, name in enumerate(dataset.classes, 1)}
    has_keels = any(label.keel is not None for one in dataset.samples() for label in one.labels)
    extra = {"keypoints": ["bow", "stern"]} if has_keels else {}
    categories = [{"id": ids[name], "name": name, **extra} for name in dataset.classes]
    for split, samples in dataset.splits.items():
        own_ids = [sample.image_id for sample in samples]
        keeps_ids = None not in own_ids and len(set(own_ids)) == len(own_ids)
        images: list[dict[str, object]] = []
        annotations: list[dict[str, object]] = []
        for number, sample in enumerate(samples, 1):
            image_id = sample.image_id if keeps_ids else number
            size = {"width": sample.width, "height": sample.height}
            source = {"source": sample.source} if sample.source else {}
            images.append({"id": image_id, "file_name": sample.path.name, **size, **source})
            for label in sample.labels:
                owner = {"id": len(annotations) + 1, "image_id": image_id}
                annotations.append({**owner, "category_id": ids[label.name], **_coco_shape(label)})
        index = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
        yield f"annotations/instances_{split}.json", json.dumps(index)


def _coco_shape(label: Label) -> Mapping[str, object]:
    shape: dict[str, object] = {
        "bbox": np.append(label.box[:2], geometry.box_sides(label.box)).round(3).tolist(),
        "area": round(float(geometry.box_areas(label.box)), 3),
        "iscrowd": int(label.crowd),
        "segmentation": [] if label.outline is None else [label.outline.round(3).ravel().tolist()],
    }
    if label.keel is not None:
        points = [value for x, y in label.keel.round(3).tolist() for value in (x, y, 2)]
        shape |= {"keypoints": points, "num_keypoints": 2}
    return shape | ({"ignore": 1} if label.difficult else {})
