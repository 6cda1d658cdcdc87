"""Recognising a labelled set by its layout."""

import logging
from pathlib import Path

from hullsight.datasets import coco, vectors, yolo
from hullsight.datasets.dataset import Dataset
from hullsight.errors import InputError
from hullsight.files import StrPath

log = logging.getLogger(__name__)

_FAULTS_SHOWN = 10


def read_dataset(given: StrPath) -> Dataset:
    dataset = _read(Path(given))
    for fault in dataset.faults[:_FAULTS_SHOWN]:
        log.warning("%s", fault)
    if len(dataset.faults) > _FAULTS_SHOWN:
        log.warning("%s: %d more faults", given, len(dataset.faults) - _FAULTS_SHOWN)
    return dataset


def _read(path: Path) -> Dataset:
    if not path.exists():
        raise InputError(f"{path}: no such dataset")
    if path.suffix.lower() in yolo.INDEX_SUFFIXES:
        return yolo.read_yolo(path)
    # COCO goes before YOLO because it says more: outlines, keypoints, sources.
    if coco.find_indexes(path) if path.is_dir() else path.suffix.lower() == ".json":
        return coco.read_coco(path)
    if path.is_dir() and (index := yolo.find_index(path)):
        return yolo.read_yolo(index)
    if any(labels for _, labels in vectors.find_pairs(path)):
        return vectors.read_vector_set(path)
    raise InputError(
        f"{path}: not a dataset; expected COCO .json files, a YOLO data.yaml, "
        "or rasters with vector files of the same names"
    )
