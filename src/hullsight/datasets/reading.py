"""Recognising a dataset by its layout."""

import logging
from dataclasses import replace
from pathlib import Path

from hullsight.core.errors import InputError
from hullsight.datasets.comparison import differences
from hullsight.datasets.dataset import Dataset, Fault
from hullsight.datasets.formats import airbus, coco, dota, vectors, voc, yolo
from hullsight.util.files import StrPath

log = logging.getLogger(__name__)

_FAULTS_SHOWN = 10


def read_dataset(given: StrPath) -> Dataset:
    """Like `recognise`, and says what was wrong."""
    dataset = recognise(Path(given))
    for fault in dataset.faults[:_FAULTS_SHOWN]:
        log.warning("%s", fault)
    if others := dataset.faults[_FAULTS_SHOWN:]:
        log.warning("%s: %d more faults; `hullsight data check` lists all", given, len(others))
    return dataset


def recognise(path: Path) -> Dataset:
    if not path.exists():
        raise InputError(f"{path}: no such dataset")
    if path.suffix.lower() in yolo.INDEX_SUFFIXES:
        return yolo.read_yolo(path)
    index = yolo.find_index(path) if path.is_dir() else None
    # COCO goes before YOLO because it says more: outlines, keypoints, sources.
    if coco.find_indexes(path) if path.is_dir() else path.suffix.lower() == ".json":
        dataset = coco.read_coco(path)
        return _unless_disputed(dataset, index) if index else dataset
    if index:
        return yolo.read_yolo(index)
    if path.is_dir() and (files := dota.find_label_files(path)):
        return dota.read_dota(path, files)
    if tables := airbus.find_tables(path):
        return airbus.read_airbus(path, tables)
    if any(labels for _, labels in vectors.find_pairs(path)):
        return vectors.read_vectors(path)
    if path.is_dir() and (files := voc.find_label_files(path)):
        return voc.read_voc(path, files)
    raise InputError(
        f"{path}: not a dataset; expected COCO .json files, a YOLO data.yaml, "
        "DOTA's labelTxt, VOC or HRSC2016 .xml files, the Airbus CSV, "
        "or rasters with vector files of the same names"
    )


def _unless_disputed(dataset: Dataset, index: Path) -> Dataset:
    """Either copy of the labels may be the one that was corrected, so neither wins."""
    try:
        other = yolo.read_yolo(index)
    except InputError as error:
        fault = Fault(
            str(index), f"not compared with the COCO labels: {str(error).splitlines()[-1]}"
        )
        return replace(dataset, faults=[*dataset.faults, fault])
    if found := differences(dataset, other):
        raise InputError(
            f"{dataset.path}: its COCO and YOLO labels disagree on {len(found)} images, such as "
            f"{found[0]}; name the one to use, {coco.find_indexes(dataset.path)[0]} or {index}"
        )
    return dataset
