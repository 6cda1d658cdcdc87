"""What is kept of one finished run: enough for the table, without the images."""

import csv
import io
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from hullsight.ablation import slices
from hullsight.core.classes import class_key
from hullsight.core.errors import InputError
from hullsight.core.geometry import Pixels
from hullsight.datasets.dataset import Sample
from hullsight.evaluation.comparison import Comparison
from hullsight.evaluation.curves import MatchAccumulator
from hullsight.evaluation.image_matches import ImageMatches
from hullsight.evaluation.prediction import Prediction, predict
from hullsight.evaluation.scoring import LOWEST_SCORE
from hullsight.imagery.scene import ArrayScene, Picture, Scene, Window
from hullsight.imagery.sources import Source
from hullsight.inference.detector import Detector
from hullsight.models.metadata import ModelMetadata
from hullsight.util.files import write_bytes


class Record(BaseModel):
    """`protocol` is all that must be equal for two runs to be compared."""

    protocol: dict[str, object]
    metadata: ModelMetadata
    history: list[dict[str, float]]


@dataclass(frozen=True)
class Result:
    record: Record
    matches: dict[str, ImageMatches]

    def save(self, path: Path) -> None:
        arrays = {
            f"{name}/{part}": values
            for name, sliced in self.matches.items()
            for part, values in vars(sliced).items()
        }
        content = io.BytesIO()
        np.savez_compressed(content, record=self.record.model_dump_json(), **arrays)
        write_bytes(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as stored:
                matches = {
                    name: ImageMatches(
                        *(stored[f"{name}/{part.name}"] for part in fields(ImageMatches))
                    )
                    for name in slices.SLICES
                }
                return cls(Record.model_validate_json(str(stored["record"])), matches)
        except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path}: is damaged; delete it to score that run again") from error


def read_history(run: Path) -> list[dict[str, float]]:
    """A run's losses and validation scores, epoch by epoch."""
    with (run / "metrics.csv").open(encoding="utf-8", newline="") as file:
        return [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(file)]


def measure(
    samples: Sequence[Sample], detector: Detector, untyped: set[str]
) -> dict[str, ImageMatches]:
    """A slice ignores the other ships, but is charged with every false positive."""
    matches: dict[str, list[list[MatchAccumulator]]] = {name: [] for name in slices.SLICES}

    def add(name: str, prediction: Prediction) -> None:
        comparison = Comparison(prediction, untyped)
        matches[name].append([comparison.match_class(class_key(one)) for one in detector.classes])

    for sample, ships, _ in predict(samples, detector, LOWEST_SCORE):
        with Source(sample.path).open() as scene:
            kinds = slices.kinds_of_ship(sample, scene)
        for name, chosen in kinds.items():
            labels = zip(sample.labels, chosen, strict=True)
            only = tuple(replace(one, difficult=one.difficult or not on) for one, on in labels)
            add(name, Prediction(replace(sample, labels=only), ships))
    for name, effect in ((slices.FOG, slices.in_fog), (slices.DARK, slices.in_the_dark)):
        altered = partial(_Altered, effect=effect)
        for prediction in predict(samples, detector, LOWEST_SCORE, altered=altered):
            add(name, prediction)
    return {name: ImageMatches.of(images) for name, images in matches.items()}


class _Altered(Scene):
    def __init__(self, scene: Scene, effect: Callable[[Pixels], Pixels]) -> None:
        self._scene, self._effect = scene, effect
        self.width, self.height, self.georeference = scene.width, scene.height, scene.georeference

    def read(self, window: Window, size: tuple[int, int]) -> Picture:
        pixels, valid = self._scene.read(window, size)
        return Picture(self._effect(pixels), valid)

    def exposed(self, picture: Picture) -> Picture:
        return self._exposure_source.exposed(picture)

    @cached_property
    def _exposure_source(self) -> Scene:
        """A model that normalises exposure must measure it on the altered photo."""
        scene = self._scene
        return ArrayScene(self._effect(scene.pixels)) if isinstance(scene, ArrayScene) else scene
