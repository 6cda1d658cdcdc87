"""Writing a dataset into a new folder, in any of the label formats."""

import logging
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hullsight.core.errors import InputError, OutputError
from hullsight.datasets.dataset import Dataset
from hullsight.datasets.formats.coco import coco_files
from hullsight.datasets.formats.common import Files, four_corners
from hullsight.datasets.formats.dota import dota_files
from hullsight.datasets.formats.voc import voc_files
from hullsight.datasets.formats.yolo import centre_and_sides, yolo_files
from hullsight.util.files import new_folder
from hullsight.util.progress import Progress

log = logging.getLogger(__name__)


class _Format(NamedTuple):
    image_folder: str
    write: Callable[[Dataset], Files]
    holds: frozenset[str]


def check_target(folder: Path, format_name: str, images: Sequence[Path]) -> None:
    if format_name.lower() not in FORMATS:
        raise InputError(f"{format_name}: not a label format; use {', '.join(FORMATS)}")
    for image in images:
        if image.suffix.lower() == ".vrt":
            raise OutputError(f"{image}: only points at other files, so it cannot go into {folder}")


def copy_dataset(dataset: Dataset, folder: Path, format_name: str) -> list[str]:
    """Like `write_dataset`, and then fails if the copy lacks files that could not be read."""
    losses = write_dataset(dataset, folder, format_name)
    sizes = ", ".join(f"{len(part)} {split}" for split, part in dataset.splits.items())
    log.info("Wrote %s: %s", folder, sizes)
    if unreadable := [cause for causes in dataset.unreadable.values() for cause in causes]:
        raise InputError("\n".join([*unreadable, f"{folder}: was written without these"]))
    return losses


def write_dataset(dataset: Dataset, folder: Path, format_name: str) -> list[str]:
    """Copies the images too. Says, and returns, what the format cannot hold."""
    originals = [sample.path for sample in dataset.samples()]
    check_target(folder, format_name, originals)
    form = FORMATS[format_name.lower()]
    losses = _losses(dataset, form.holds)
    stems = _distinct_stems(originals)
    splits = {
        split: [
            replace(
                sample,
                path=Path(form.image_folder.format(split=split), next(stems) + sample.path.suffix),
                labels=tuple(
                    one for one in sample.labels if not one.crowd or "crowd" in form.holds
                ),
            )
            for sample in samples
        ]
        for split, samples in dataset.splits.items()
        if samples
    }
    placed, progress = replace(dataset, splits=splits), Progress("Copying images", len(originals))
    with new_folder(folder) as staging:
        for original, sample in zip(originals, placed.samples(), strict=True):
            (staging / sample.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, staging / sample.path)
            progress.advance()
        for name, text in form.write(placed):
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_text(text, "utf-8")
    for loss in losses:
        log.warning("%s cannot hold %s", format_name, loss)
    return losses


def _distinct_stems(images: Sequence[Path]) -> Iterator[str]:
    """Label files go by the stem alone, and some disks ignore letter case."""
    original, uses = {image.stem.casefold() for image in images}, Counter[str]()
    for image in images:
        key = image.stem.casefold()
        uses[key] += 1
        while uses[key] > 1 and f"{key}_{uses[key]}" in original:
            uses[key] += 1
        yield image.stem if uses[key] == 1 else f"{image.stem}_{uses[key]}"


def _losses(dataset: Dataset, holds: frozenset[str]) -> list[str]:
    labels = [label for sample in dataset.samples() for label in sample.labels]
    outlines = [len(label.outline) for label in labels if label.outline is not None]
    used = {label.name for label in labels}
    counts = {
        "hull": (len(outlines), "outlines; only their boxes are kept"),
        "outline": (
            sum(corners != 4 for corners in outlines) * ("hull" in holds),
            "outlines; they become oriented boxes",
        ),
        "keel": (sum(label.keel is not None for label in labels), "bow and stern points"),
        "difficult": (
            sum(one.difficult for one in labels),
            '"difficult" marks; those will now be scored',
        ),
        "crowd": (sum(label.crowd for label in labels), "crowd regions; they are left out"),
        "source": (sum(bool(one.source) for one in dataset.samples()), "images' sources"),
        "unused": (len(set(dataset.classes) - used), "classes that have no labels"),
        "fractions": (
            sum(bool((one.box % 1).any()) for one in labels),
            "boxes' fractions of a pixel; they are rounded",
        ),
        "spaces": (sum(" " in name for name in used), "class names with spaces; they get hyphens"),
    }
    return [
        f"{count} {what}" for key, (count, what) in counts.items() if count and key not in holds
    ]


_YOLO_HOLDS = frozenset({"unused", "fractions", "spaces"})
FORMATS = {
    "coco": _Format(
        "images/{split}",
        coco_files,
        _YOLO_HOLDS | {"hull", "outline", "keel", "difficult", "crowd", "source"},
    ),
    "yolo": _Format("images/{split}", partial(yolo_files, shape=centre_and_sides), _YOLO_HOLDS),
    "yolo-obb": _Format(
        "images/{split}", partial(yolo_files, shape=four_corners), _YOLO_HOLDS | {"hull"}
    ),
    "voc": _Format("JPEGImages", voc_files, frozenset({"difficult", "spaces"})),
    "dota": _Format("{split}/images", dota_files, frozenset({"hull", "difficult", "fractions"})),
}
