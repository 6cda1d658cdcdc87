"""The folder that `eval` writes: scores, detections and plots."""

import logging
from collections.abc import Iterable
from pathlib import Path

from hullsight.core.errors import MissingExtraError, OutputError, needs_extra
from hullsight.datasets.dataset import Dataset
from hullsight.evaluation.pipeline import Predicted, Scored
from hullsight.evaluation.scoring import Evaluation
from hullsight.outputs.coco_results import write_coco_results
from hullsight.util.files import write_text

log = logging.getLogger(__name__)

# None is the name of a run's file, so that a run folder can hold them.
_RESULTS_NAME, _SCORES_NAME, _DIFFERENCES_NAME = "results.json", "scores.json", "differences.json"


def require_no_input_in(folder: Path, inputs: Iterable[Path]) -> None:
    names = _RESULTS_NAME, _SCORES_NAME, _DIFFERENCES_NAME
    for given in inputs:
        if given.resolve() in [(folder / name).resolve() for name in names]:
            raise OutputError(f"{given}: is an input, which `output` would overwrite")


def write_evaluation(folder: Path, scored: Scored) -> None:
    for number, run in enumerate(scored.runs, 1):
        _write(folder / f"model-{number}" if scored.compared else folder, *run, scored.dataset)
    if scored.compared:
        write_text(folder / _DIFFERENCES_NAME, scored.compared.model_dump_json(indent=2))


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
