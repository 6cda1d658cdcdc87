"""A set's labels as the text of each format's files. Paths are relative to the set's folder."""

import json
from collections.abc import Callable, Iterator, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import yaml

from hullsight import geometry
from hullsight.datasets.dataset import Dataset, Label, Sample
from hullsight.geometry import Floats

# Each file's path and text.
Files = Iterator[tuple[str, str]]


def four_corners(label: Label) -> Floats:
    if label.outline is None:
        return geometry.box_corners(label.box[None]).reshape(4, 2)
    if len(label.outline) == 4:
        return label.outline
    return geometry.hull_corners(geometry.hull_around(label.outline)[None]).reshape(4, 2)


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


def voc_files(dataset: Dataset) -> Files:
    for split, samples in dataset.splits.items():
        yield f"ImageSets/Main/{split}.txt", "".join(f"{one.path.stem}\n" for one in samples)
        for sample in samples:
            yield f"Annotations/{sample.path.stem}.xml", _voc_document(sample)


def _voc_document(sample: Sample) -> str:
    def add(parent: Element, **children: object) -> Element:
        for tag, value in children.items():
            SubElement(parent, tag).text = str(value)
        return parent

    root = add(Element("annotation"), folder="JPEGImages", filename=sample.path.name)
    add(SubElement(root, "size"), width=sample.width, height=sample.height, depth=3)
    for label in sample.labels:
        element = add(SubElement(root, "object"), name=label.name, difficult=int(label.difficult))
        left, top, right, bottom = map(round, label.box.tolist())
        corners = {
            "xmin": left + 1,
            "ymin": top + 1,
            "xmax": max(right, left + 1),
            "ymax": max(bottom, top + 1),
        }
        add(SubElement(element, "bndbox"), **corners)
    indent(root)
    return tostring(root, "unicode") + "\n"


def dota_files(dataset: Dataset) -> Files:
    for split, samples in dataset.splits.items():
        for sample in samples:
            lines = [
                " ".join(f"{value:.2f}" for value in four_corners(label).ravel())
                + f" {'-'.join(label.name.split())} {int(label.difficult)}\n"
                for label in sample.labels
            ]
            yield f"{split}/labelTxt/{sample.path.stem}.txt", "".join(lines)
