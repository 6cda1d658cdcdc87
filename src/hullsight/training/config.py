"""What a run will do: its resolved settings, and the data that they lead to."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveInt

from hullsight.core.classes import class_key, split_untyped
from hullsight.core.errors import InputError
from hullsight.core.geometry import DIRECTION
from hullsight.datasets.classes import choose_classes
from hullsight.datasets.dataset import Dataset, Sample
from hullsight.datasets.reading import read_dataset
from hullsight.imagery.sources import RASTER_SUFFIXES, Source, is_photo, thumbnail
from hullsight.models.architecture import Architecture
from hullsight.models.metadata import FORMAT_VERSION, View
from hullsight.training.hold_out import hold_out
from hullsight.training.recipe import EVERY_SOURCE, Recipe
from hullsight.util.progress import Progress

log = logging.getLogger(__name__)


class RunConfig(BaseModel):
    """A run folder's `config.yaml`: all that a resumed run needs besides its checkpoint."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = FORMAT_VERSION
    data: tuple[Path, ...]
    data_digest: str
    content_digest: str | None = None
    class_choice: str | None = None
    parent: Path | None
    training_data: tuple[str, ...]
    classes: tuple[str, ...]
    # For a new class, the parent's from which it starts.
    nearest_classes: dict[str, str] = {}
    processes: PositiveInt
    architecture: Architecture
    recipe: Recipe


@dataclass(frozen=True)
class TrainingData:
    train: list[Sample]
    val: list[Sample]
    classes: tuple[str, ...]
    untyped: set[str]
    unreadable: tuple[str, ...] = ()

    @property
    def samples(self) -> list[Sample]:
        return self.train + self.val

    def scored(self, recipe: Recipe) -> list[Sample]:
        """The validation images. Against a loose label, a right box would be a false positive."""
        return [one for one in self.val if not recipe.is_loose(one.origins)] or self.val

    def evident_view(self) -> View:
        """Only from above are images georeferenced, or do keels point up and down the image."""
        keels = [label for one in self.train for label in one.labels if label.keel is not None]
        upright = [45 < (label.hull[DIRECTION] + 90) % 180 < 135 for label in keels]
        raster = next((s for s in self.train if s.path.suffix.lower() in RASTER_SUFFIXES), None)
        if raster is not None:
            with Source(raster.path).open() as scene:
                if scene.georeference is not None:
                    return "overhead"
        return "overhead" if len(keels) >= 10 and np.mean(upright) > 0.25 else "unknown"


def load_training_data(
    paths: Sequence[Path],
    recipe: Recipe,
    class_choice: str | None = None,
    known_classes: Sequence[str] = (),
) -> TrainingData:
    datasets = read_training_sets(paths, class_choice)
    return pool_training_data(datasets, recipe, class_choice, known_classes)


def read_training_sets(paths: Sequence[Path], class_choice: str | None) -> list[Dataset]:
    datasets = choose_classes([read_dataset(path) for path in paths], class_choice)
    for dataset in datasets:
        if "train" not in dataset.splits:
            raise InputError(
                f"{dataset.path}: has no train split, only {', '.join(dataset.splits)}"
            )
    return datasets


def pool_training_data(
    datasets: Sequence[Dataset],
    recipe: Recipe,
    class_choice: str | None,
    known_classes: Sequence[str],
) -> TrainingData:
    """`known_classes` are the starting model's."""
    train = [sample for dataset in datasets for sample in dataset.splits["train"]]
    val = [sample for dataset in datasets for sample in dataset.splits.get("val", ())]
    known = {name for one in train + val for name in one.origins}
    mined = set(recipe.mined) - {EVERY_SOURCE}
    for setting, named in (("repeats", set(recipe.repeats)), ("mined", mined)):
        if unknown := named - known:
            raise InputError(f"{setting}: no image has a source or folder named {min(unknown)}")
    train, val = (
        [one for one in samples if recipe.repeats_of(one.origins)] for samples in (train, val)
    )
    unreadable = [
        cause
        for one in datasets
        for name in ("train", "val")
        for cause in one.unreadable.get(name, ())
    ]
    train, val = (_without_damaged(samples, unreadable) for samples in (train, val))
    if not any(not label.ignored for sample in train for label in sample.labels):
        paths = ", ".join(str(dataset.path) for dataset in datasets)
        raise InputError(f"{paths}: no labelled ships to train on")
    if not any(sample.labels for sample in val):
        train, val = hold_out(train, few=recipe.gentle)
    names = [name for dataset in datasets for name in dataset.classes]
    keys, known_keys = set(map(class_key, names)), set(map(class_key, known_classes))
    # Data that shares no class with the model names ships in another way altogether.
    related = keys & known_keys or keys <= set(map(class_key, recipe.untyped))
    if recipe.keep_classes and related and not class_choice:
        names += known_classes
    elif dropped := [name for name in known_classes if class_key(name) not in keys]:
        log.warning(
            "The new model will lack these classes, as the data does: %s", ", ".join(dropped)
        )
    classes, untyped = split_untyped(names, recipe.untyped)
    if untyped:
        log.info("Labels of class %s teach a ship but no type", ", ".join(sorted(untyped)))
    return TrainingData(train, val, tuple(classes), untyped, tuple(unreadable))


def _without_damaged(samples: list[Sample], unreadable: list[str]) -> list[Sample]:
    """A truncated photo has a sound header. It is better found now than hours into a run."""
    sound, progress = [], Progress("Checking images", len(samples))
    for sample in samples:
        try:
            if is_photo(sample.path):
                thumbnail(sample.path, 8)
            sound.append(sample)
        except InputError as error:
            log.warning("%s; left out", error)
            unreadable.append(str(error))
        progress.advance()
    return sound
