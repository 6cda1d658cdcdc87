"""`hullsight eval`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, Unpack, overload

from hullsight.core.classes import UNTYPED_NAMES
from hullsight.core.errors import InputError, MissingExtraError, OutputError, needs_extra
from hullsight.datasets.dataset import Dataset
from hullsight.datasets.reading import read_dataset
from hullsight.evaluation.differences import ModelComparison
from hullsight.evaluation.pipeline import Benchmark, Predicted
from hullsight.evaluation.scoring import Evaluation, Report
from hullsight.inference.detector import Detector
from hullsight.inference.loading import as_detector
from hullsight.outputs.coco_results import write_coco_results
from hullsight.util.files import StrPath, write_text

log = logging.getLogger(__name__)

_RESULTS_NAME, _SCORES_NAME, _COMPARISON_NAME = "results.json", "scores.json", "comparison.json"


Model = StrPath | Detector


class _Options(TypedDict, total=False):
    results: StrPath | None
    split: str | None
    classes: str | None
    conf: float | None
    untyped: Sequence[str]
    ignore_types: bool
    device: str
    output: StrPath | None


@overload
def evaluate(data: StrPath, model: Model | None = None, **options: Unpack[_Options]) -> Report: ...
@overload
def evaluate(
    data: StrPath, model: list[Model] | tuple[Model, ...], **options: Unpack[_Options]
) -> ModelComparison: ...
def evaluate(
    data: StrPath,
    model: Model | list[Model] | tuple[Model, ...] | None = None,
    *,
    results: StrPath | None = None,
    split: str | None = None,
    classes: str | None = None,
    conf: float | None = None,
    untyped: Sequence[str] = UNTYPED_NAMES,
    ignore_types: bool = False,
    device: str = "auto",
    output: StrPath | None = None,
) -> Report | ModelComparison:
    """Scores a model, or another detector's results, against a dataset's ground truth.

    Args:
        data: A dataset in any format that Hullsight reads. It may hold only empty images.
        model: A bundled name, a run folder, a model file or a `Detector`. A list of them gives
            their `reports`, and the paired difference of each `against_first`.
        results: A COCO results file, in place of a model.
        split: The split, or several joined by commas. By default `test`, else `val`.
        classes: The classes to keep, merge or rename, such as "ship=tanker+cargo".
        conf: The confidence for precision, recall and false positives; by default the model's.
        untyped: The class names that mean "a ship, type unknown".
        ignore_types: Score every vessel as just a ship.
        device: Where the model runs: "cpu", "cuda", or "auto" for CUDA wherever it works.
        output: A folder for the scores, the detections and the plots.

    Example:
        >>> report = hullsight.evaluate("demo/dataset", "overhead")
        >>> list(report.classes), 0 <= report.map50 <= 1
        (['ship'], True)
        >>> both = hullsight.evaluate("demo/dataset", ["overhead", "overhead"])
        >>> [one.verdict for one in both.against_first.values()]
        ['unclear']
    """
    models = list(model) if isinstance(model, list | tuple) else [model] if model else []
    if bool(models) == (results is not None):
        raise InputError("give either `model` or `results`")
    if conf is not None and not 0 <= conf <= 1:
        raise InputError(f"`conf` {conf}: must be from 0 to 1")
    written = [
        Path(output, name).resolve()
        for name in (_RESULTS_NAME, _SCORES_NAME, _COMPARISON_NAME)
        if output
    ]
    for given in filter(None, (results, data)):
        if Path(given).resolve() in written:
            raise OutputError(f"{given}: is an input, which `output` would overwrite")
    dataset = read_dataset(data)
    splits = [name.strip() for name in split.split(",")] if split else [None]
    benchmark = Benchmark(dataset, splits, classes, untyped, ignore_types=ignore_types)
    # All are loaded first, so that a mistyped name costs no time.
    detectors = [as_detector(one, device) for one in models]
    runs = [benchmark.run(one, conf) for one in detectors]
    if results is not None:
        runs = [benchmark.read(Path(results), conf)]
    evaluations = [benchmark.score(one) for one in runs]
    if not isinstance(model, list | tuple) or not models:
        if output:
            _write(Path(output), runs[0], evaluations[0], dataset)
        return evaluations[0].report
    names = _names(models)
    compared = ModelComparison(
        reports={name: one.report for name, one in zip(names, evaluations, strict=True)},
        against_first=dict(zip(names[1:], benchmark.against_first(runs), strict=True)),
    )
    if output:
        for number, (predicted, evaluation) in enumerate(zip(runs, evaluations, strict=True), 1):
            _write(Path(output, f"model-{number}"), predicted, evaluation, dataset)
        write_text(Path(output, _COMPARISON_NAME), compared.model_dump_json(indent=2))
    return compared


def _names(models: Sequence[Model]) -> list[str]:
    """As they were given, with their number where that would not tell them apart."""
    given = [str(one) if isinstance(one, str | os.PathLike) else "detector" for one in models]
    return [
        name if given.count(name) == 1 else f"{name} ({number})"
        for number, name in enumerate(given, 1)
    ]


def _write(folder: Path, predicted: Predicted, evaluation: Evaluation, dataset: Dataset) -> None:
    images = [(one.sample.path, one.ships) for one in predicted.images]
    write_coco_results(folder / _RESULTS_NAME, images, predicted.classes, dataset)
    write_text(folder / _SCORES_NAME, evaluation.report.model_dump_json(indent=2))
    log.info("Wrote the scores and detections to %s", folder)
    try:
        with needs_extra("plots", "Drawing the curves and the confusion matrix"):
            from hullsight.viz.evaluation_plots import draw_plots
    except MissingExtraError as error:
        log.warning("%s", error)
    else:
        draw_plots(folder, evaluation)
