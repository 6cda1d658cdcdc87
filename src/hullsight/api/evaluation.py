"""`hullsight eval`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, Unpack, overload

from hullsight.core.classes import UNTYPED_NAMES
from hullsight.core.errors import InputError
from hullsight.datasets.reading import read_dataset
from hullsight.evaluation.differences import ModelComparison
from hullsight.evaluation.pipeline import Benchmark
from hullsight.evaluation.scoring import Report
from hullsight.inference.detector import Detector
from hullsight.outputs.evaluation_folder import require_no_input_in, write_evaluation
from hullsight.util.files import StrPath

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
    if output:
        require_no_input_in(Path(output), [Path(one) for one in (results, data) if one])
    splits = [name.strip() for name in split.split(",")] if split else [None]
    benchmark = Benchmark(read_dataset(data), splits, classes, untyped, ignore_types=ignore_types)
    compare = bool(models) and isinstance(model, list | tuple)
    given = None if results is None else Path(results)
    scored = benchmark.evaluate(models, given, conf, device, compare=compare)
    if output:
        write_evaluation(Path(output), scored)
    return scored.compared or scored.runs[0][1].report
