"""From what a user asks for to a finished run: planning a new one, or checking a resumed one."""

import filecmp
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hullsight.core.classes import UNTYPED_NAMES, class_key, is_vessel
from hullsight.core.errors import InputError, TrainingError
from hullsight.datasets.dataset import Dataset
from hullsight.datasets.digests import content_digest_of, digest_of
from hullsight.inference.loading import read_metadata
from hullsight.models.architecture import Architecture
from hullsight.models.metadata import ModelMetadata
from hullsight.training.anchoring import nearest_classes
from hullsight.training.config import (
    RunConfig,
    TrainingData,
    load_training_data,
    pool_training_data,
    read_training_sets,
)
from hullsight.training.launching import launch
from hullsight.training.recipe import INHERITED_SETTINGS, Recipe, load_recipe
from hullsight.training.run_folder import RunFolder
from hullsight.util.files import StrPath
from hullsight.util.settings import normal_key

log = logging.getLogger(__name__)

_MIN_SHIPS_FOR_CONFIDENCE = 200
_FINE_TUNE, _FEW_IMAGES, _MAX_FEW_IMAGES = "fine-tune", "few-images", 200
_NEW_CLASS_RATE = 4
_GENERIC_NAMES = {"ship", "ships", "boat", "boats", "vessel", "vessels"}


@dataclass(frozen=True)
class Request:
    """The arguments of `hullsight.train`. What is not given is empty."""

    data: tuple[Path, ...]
    classes: str | None
    arch: str | None
    parent: Path | None
    switches: Mapping[str, object]
    recipe: StrPath | None
    processes: int | None
    settings: Mapping[str, object]


def run_training(request: Request, output: Path, device: str, *, resume: bool) -> None:
    folder = RunFolder(output)
    resuming = resume and folder.config.exists()
    if resuming:
        config, data = _resumed(request, folder)
    elif not request.data:
        raise InputError(f"{output}: holds no run to resume" if resume else "name a dataset")
    else:
        folder.require_unused()
        config, data = _planned(request)
    launch(config, data, output, device, new=not resuming)
    if data.unreadable:
        raise InputError("\n".join([*data.unreadable, f"{output}: was trained without these"]))


def _planned(request: Request) -> tuple[RunConfig, TrainingData]:
    parent = read_metadata(request.parent) if request.parent else None
    if request.arch:
        architecture = Architecture.named(request.arch).switched(request.switches)
    elif parent:
        architecture = parent.architecture.switched(request.switches)
    else:
        raise InputError("give `arch` to train from scratch, or `from_model` to fine-tune a model")
    datasets = read_training_sets(request.data, request.classes)
    recipe = _chosen_recipe(request, parent, architecture, datasets)
    _require_parent(recipe, parent, architecture)
    data = pool_training_data(datasets, recipe, request.classes, parent.classes if parent else ())
    _require_hull_labels(architecture, parent, data)
    views = (recipe.view, parent.view if parent else "unknown", data.evident_view())
    inherited_terms = parent.terms if parent else ""
    resolved: dict[str, object] = {
        "view": next((view for view in views if view != "unknown"), "unknown"),
        "terms": inherited_terms
        if recipe.terms in inherited_terms
        else f"{inherited_terms} {recipe.terms}".strip(),
    }
    val_ships = sum(len(sample.labels) for sample in data.val)
    if parent and recipe.confidence is None and val_ships < _MIN_SHIPS_FOR_CONFIDENCE:
        log.info(
            "Keeping the model's confidence: %d validation ships are too few to set one",
            val_ships,
        )
        resolved["confidence"] = parent.confidence
    names = [(path if path.is_dir() else path.parent).name for path in request.data]
    config = RunConfig(
        data=request.data,
        data_digest=digest_of(data.samples),
        content_digest=content_digest_of(data.samples),
        class_choice=request.classes,
        parent=request.parent,
        training_data=tuple(dict.fromkeys([*(parent.training_data if parent else ()), *names])),
        classes=data.classes,
        nearest_classes=nearest_classes(request.parent, data.train, data.classes)
        if request.parent and recipe.gentle
        else {},
        processes=request.processes or 1,
        architecture=architecture,
        recipe=recipe.model_copy(update=resolved),
    )
    return config, data


def _chosen_recipe(
    request: Request,
    parent: ModelMetadata | None,
    architecture: Architecture,
    datasets: Sequence[Dataset],
) -> Recipe:
    if not parent or request.recipe not in (None, "", _FINE_TUNE, _FEW_IMAGES):
        return load_recipe(request.recipe or "default", request.settings)
    implied = parent.model_dump(include=INHERITED_SETTINGS)
    few = sum(len(dataset.splits["train"]) for dataset in datasets) <= _MAX_FEW_IMAGES
    default = _FEW_IMAGES if few and architecture == parent.architecture else _FINE_TUNE
    if (request.recipe or default) == _FINE_TUNE:
        return load_recipe(_FINE_TUNE, implied | dict(request.settings))
    if "epochs" in map(normal_key, request.settings):
        implied["epoch_megapixels"] = 0
    names = {class_key(name) for dataset in datasets for name in dataset.classes}
    new = names - {*map(class_key, parent.classes), *UNTYPED_NAMES}
    # A lone "boat" says nothing of types, and is no reason to unlearn them.
    generic = new & _GENERIC_NAMES
    if len(generic) == 1 and sum(map(is_vessel, parent.classes)) > 1 and not request.classes:
        implied["untyped"] = (*UNTYPED_NAMES, *generic)
        new -= generic
    if generic == names and len(names) == len(parent.classes) == 1:
        new -= generic  # the model's one class, by another name
    if new:  # these must be learnt, not held to the starting model
        implied |= {"blend": 0, "class_rate": _NEW_CLASS_RATE}
    return load_recipe(_FEW_IMAGES, implied | dict(request.settings))


def _require_parent(
    recipe: Recipe, parent: ModelMetadata | None, architecture: Architecture
) -> None:
    for setting in ("mined", "gentle", "distil_weight", "blend"):
        if not getattr(recipe, setting):
            continue
        if not parent:
            raise InputError(f"{setting}: needs `from_model`, the model to start from")
        if setting != "mined" and architecture != parent.architecture:
            raise InputError(f"{setting}: needs the starting model's architecture, unchanged")


def _require_hull_labels(
    architecture: Architecture, parent: ModelMetadata | None, data: TrainingData
) -> None:
    """A hull branch that nothing has taught would still report lengths and axes."""
    if not architecture.hulls or (parent and parent.architecture.hulls):
        return
    if not any(np.isfinite(label.hull).any() for one in data.train for label in one.labels):
        raise InputError(
            "hulls=true: no training label has an outline, an oriented box or bow and stern "
            "points to learn hulls from; leave it off, or start from a model that measures them"
        )


def _resumed(request: Request, folder: RunFolder) -> tuple[RunConfig, TrainingData]:
    config = folder.read_config()
    named = Architecture.named(request.arch) if request.arch else config.architecture
    implied = not request.recipe or (request.recipe == _FEW_IMAGES and config.recipe.gentle)
    kept = dict(config.recipe) if implied else {}
    if request.recipe == _FINE_TUNE:  # these were settled by the starting model
        kept = config.recipe.model_dump(include={*INHERITED_SETTINGS, "keep_classes"})
    recipe = load_recipe(request.recipe or "default", {**kept, **request.settings})
    architecture = named.switched(request.switches, version_1=config.format_version == 1)
    asked = dict(architecture) | dict(recipe)
    asked["processes"] = request.processes or config.processes
    stored = dict(config.architecture) | dict(config.recipe) | {"processes": config.processes}
    if request.parent and not _is_one_of(request.parent, folder.start, config.parent):
        asked["parent"], stored["parent"] = request.parent, config.parent
    free = {"terms", "cache_gb", *(["view"] if recipe.view == "unknown" else [])}
    free |= {"confidence"} if recipe.confidence is None else set()
    for name, value in asked.items():
        if value != stored[name] and name not in free:
            raise TrainingError(
                f"`resume`: this run has {name}={stored[name]}, not {value}. "
                "To go on with other settings, start a new run with `from_model`"
            )
    choice = request.classes or config.class_choice
    data = load_training_data(request.data or config.data, config.recipe, choice, config.classes)
    changed = config.content_digest and config.content_digest != content_digest_of(data.samples)
    if changed or digest_of(data.samples) != config.data_digest:
        raise TrainingError(f"{folder.path}: the data has changed since this run began")
    recipe = config.recipe.model_copy(update={"cache_gb": recipe.cache_gb})
    return config.model_copy(update={"recipe": recipe}), data


def _is_one_of(given: Path, *stored: Path | None) -> bool:
    return any(one and one.exists() and filecmp.cmp(given, one, shallow=False) for one in stored)
