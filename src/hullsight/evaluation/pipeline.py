"""From a dataset and a model, or a file of results, to scores."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hullsight.core.classes import class_key, is_vessel, split_untyped
from hullsight.core.errors import InputError
from hullsight.datasets.classes import ClassChoice, choose_classes
from hullsight.datasets.dataset import Dataset
from hullsight.evaluation.comparison import Comparison
from hullsight.evaluation.differences import Evidence, ModelComparison
from hullsight.evaluation.outcome import Paired
from hullsight.evaluation.prediction import Prediction, predict
from hullsight.evaluation.results_file import read_results
from hullsight.evaluation.scenes import scenes_of
from hullsight.evaluation.scoring import LOWEST_SCORE, Evaluation, score
from hullsight.inference.detector import Detector
from hullsight.inference.loading import as_detector
from hullsight.util.files import StrPath

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Predicted:
    """Every image's detections, the classes that they could have had, and their confidence."""

    images: Sequence[Prediction]
    classes: Sequence[str]
    confidence: float | None


@dataclass(frozen=True)
class Scored:
    """Each model's detections and scores. `compared` is there only if it was asked for."""

    dataset: Dataset
    runs: list[tuple[Predicted, Evaluation]]
    compared: ModelComparison | None


class Benchmark:
    """The chosen splits and classes of a dataset, against which detections are scored."""

    def __init__(
        self,
        dataset: Dataset,
        splits: Sequence[str | None],
        classes: str | None,
        untyped: Sequence[str],
        *,
        ignore_types: bool,
    ) -> None:
        self._whole, self._ignore_types = dataset, ignore_types
        (chosen,) = choose_classes([dataset], classes)
        self._choice = ClassChoice(classes) if classes else None
        self._splits = list(dict.fromkeys(map(chosen.choose_split, splits)))
        self._samples = [one for name in self._splits for one in chosen.splits[name]]
        self._classes, self._untyped = split_untyped(chosen.classes, untyped)
        self._labelled = any(sample.labels for sample in self._samples)
        self.unreadable = [one for name in self._splits for one in chosen.unreadable.get(name, ())]
        named = " and ".join(self._splits)
        log.info("Scoring the %s split: %d images", named, len(self._samples))
        if not self._labelled:
            log.warning("The %s split has no labels, so every detection is a false positive", named)

    def evaluate(
        self,
        models: Sequence[StrPath | Detector],
        results: Path | None,
        confidence: float | None,
        device: str,
        *,
        compare: bool,
    ) -> Scored:
        # All are loaded first, so that a mistyped name costs no time.
        detectors = [as_detector(one, device) for one in models]
        found = [self._run(one, confidence) for one in detectors]
        if results:
            found = [self._read(results, confidence)]
        runs, compared = [(one, self._score(one)) for one in found], None
        if compare:
            names = _model_names(models)
            compared = ModelComparison(
                reports={name: one.report for name, (_, one) in zip(names, runs, strict=True)},
                against_first=dict(zip(names[1:], self._against_first(found), strict=True)),
            )
        return Scored(self._whole, runs, compared)

    def _run(self, detector: Detector, confidence: float | None) -> Predicted:
        if self._labelled and not self._ignore_types:
            self._check_classes(self._renamed(detector.classes))
        confidence = detector.confidence if confidence is None else confidence
        min_score = min(confidence, LOWEST_SCORE)
        images = predict(self._samples, detector, min_score, unreadable=self.unreadable)
        if not images:
            raise InputError("\n".join(self.unreadable))
        self._samples = [one.sample for one in images]  # so the next model skips the unreadable
        return self._chosen(images, detector.classes, confidence)

    def _read(self, results: Path, confidence: float | None) -> Predicted:
        samples = [one for name in self._splits for one in self._whole.splits[name]]
        given = read_results(results, samples, self._whole)
        by_path = {one.path: ships for one, ships in zip(samples, given, strict=True)}
        images = [Prediction(sample, by_path[sample.path]) for sample in self._samples]
        classes = sorted({name for one in images for name in one.ships.classes})
        return self._chosen(images, classes, confidence)

    def _score(self, predicted: Predicted) -> Evaluation:
        names = self._names(predicted.classes)
        evaluation = score(self._compared(predicted.images), names, predicted.confidence)
        evaluation.report.unreadable = self.unreadable
        return evaluation

    def _against_first(self, models: Sequence[Predicted]) -> list[Paired]:
        """How each model after the first differs from it, on the images that all could read."""
        shared, samples = set(self._samples), self._samples
        if self._ignore_types:
            samples = [_typeless(one).sample for one in models[-1].images]
        evidence, measured = Evidence(samples, scenes_of(samples)), []
        for model in models:
            comparisons = self._compared([one for one in model.images if one.sample in shared])
            measured.append(evidence.measure(comparisons, self._names(()), model.confidence or 0))
        return [evidence.compare(measured[0], other) for other in measured[1:]]

    def _compared(self, images: Sequence[Prediction]) -> list[Comparison]:
        if self._ignore_types:
            return [Comparison(_typeless(one)) for one in images]
        return [Comparison(one, self._untyped) for one in images]

    def _names(self, predicted: Sequence[str]) -> list[str]:
        names, _ = split_untyped([*self._classes, *predicted], self._untyped)
        return ["ship"] if self._ignore_types else names

    def _chosen(
        self, images: Sequence[Prediction], classes: Sequence[str], confidence: float | None
    ) -> Predicted:
        if self._choice:
            images = [one._replace(ships=self._choice.apply(one.ships)) for one in images]
        return Predicted(images, self._renamed(classes), confidence)

    def _renamed(self, names: Sequence[str]) -> list[str]:
        return self._choice.names(names) if self._choice else list(names)

    def _check_classes(self, predicted: Sequence[str]) -> None:
        known = set(map(class_key, predicted))
        missing = [name for name in self._classes if class_key(name) not in known]
        if len(missing) == len(self._classes):
            raise InputError(
                f"{self._whole.path}: none of its classes ({', '.join(self._classes)}) is one of "
                f"the model's ({', '.join(predicted)}); `ignore_types` scores every vessel as "
                "just a ship"
            )
        if missing:
            log.warning("The model lacks these classes, which so score 0: %s", ", ".join(missing))


def _model_names(models: Sequence[StrPath | Detector]) -> list[str]:
    """As they were given, with their number where that would not tell them apart."""
    given = [str(one) if isinstance(one, str | os.PathLike) else "detector" for one in models]
    return [
        name if given.count(name) == 1 else f"{name} ({number})"
        for number, name in enumerate(given, 1)
    ]


def _typeless(image: Prediction) -> Prediction:
    sample, ships, area_km2 = image
    labels = tuple(replace(label, name="ship") for label in sample.labels if is_vessel(label.name))
    vessels = ships[np.array([is_vessel(name) for name in ships.classes], bool)]
    renamed = replace(vessels, classes=np.full(len(vessels), "ship", object))
    return Prediction(replace(sample, labels=labels), renamed, area_km2)
