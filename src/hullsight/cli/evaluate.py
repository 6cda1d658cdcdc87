from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hullsight
from hullsight.cli.options import MODEL_HELP, Classes, Confidence, InferenceDevice, Json
from hullsight.cli.table import format_table
from hullsight.core.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Mapping

    from pydantic import BaseModel

    from hullsight.evaluation.differences import ModelComparison
    from hullsight.evaluation.scoring import Report

_SCORES = ("labels", "precision", "recall", "f1", "map50", "map50_95")
_FALSE_POSITIVES = ("false_alarms", "false_positives_per_image", "false_positives_per_km2")
_VERDICTS = {
    "better": "has a higher AP50 than",
    "unclear": "cannot be told by its AP50 from",
    "worse": "has a lower AP50 than",
}


def evaluate(
    data: Annotated[Path, typer.Argument(help="A dataset, or ground truth tracks.")],
    model: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", help=f"{MODEL_HELP} Several are compared with the first."),
    ] = None,
    results: Annotated[Path | None, typer.Option(help="Score this COCO results file.")] = None,
    tracks: Annotated[
        Path | None, typer.Option(help="Score these MOT tracks: a file, or a folder of them.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="Or several, as val,test. Default: test, or else val.")
    ] = None,
    classes: Classes = None,
    conf: Confidence = None,
    untyped: Annotated[
        list[str] | None,
        typer.Option(help='A class that means "a ship, type unknown". Default: other, unknown.'),
    ] = None,
    ignore_types: Annotated[
        bool, typer.Option("--ignore-types", help="Score every vessel as just a ship.")
    ] = False,
    device: InferenceDevice = "auto",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for the curves and the matrix.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score a model, another detector's results, or tracks against labels."""
    if tracks:
        given = model, results, split, classes, untyped, ignore_types, output
        if any(given) or conf is not None or device != "auto":
            raise InputError("--tracks takes only the ground truth and --json")
        scores = hullsight.evaluate_tracks(data, tracks)
        print(scores.model_dump_json(indent=2) if as_json else _table("", {"all": scores}, ()))
        return
    options: dict[str, Any] = {
        "results": results,
        "split": split,
        "classes": classes,
        "conf": conf,
        "ignore_types": ignore_types,
        "device": device,
        "output": output,
        **({"untyped": untyped} if untyped else {}),
    }
    if model and len(model) > 1:
        compared = hullsight.evaluate(data, tuple(model), **options)
        print(compared.model_dump_json(indent=2) if as_json else _differences(compared))
        *_, report = compared.reports.values()
    else:
        report = hullsight.evaluate(data, model[0] if model else None, **options)
        print(report.model_dump_json(indent=2) if as_json else _readable(report))
    if report.unreadable:
        raise InputError("\n".join([*report.unreadable, "the scores are of the other images"]))


def _differences(compared: "ModelComparison") -> str:
    first, caveats = next(iter(compared.reports)), []
    fields = ("confidence", *_SCORES, "false_positives_per_image")
    parts = [_table("model", compared.reports, fields)]
    for name, paired in compared.against_first.items():
        rows = [
            {f"{name} less {first}": one.metric}
            | {
                "difference": round(one.value, 3),
                "low": round(one.low, 3),
                "high": round(one.high, 3),
            }
            for one in paired.differences
        ]
        verdict = f"{name} {_VERDICTS[paired.verdict]} {first}."
        parts.append(f"{format_table(rows)}\n{verdict}" if rows else "")
        caveats = paired.caveats
    parts.append("\n".join(["Low and high are a 95% paired interval over the images.", *caveats]))
    return "\n\n".join(filter(None, parts))


def _readable(report: "Report") -> str:
    by_class: dict[str, BaseModel] = {"all": report}
    if len(report.classes) > 1:
        by_class |= {f"  {name}": scores for name, scores in report.classes.items()}
        by_class["any type"] = report.any_type
    groups = {"all": report, **report.sources}
    hulls = {name: group.hulls for name, group in groups.items() if group.hulls}
    parts = [
        _table("class", by_class, _SCORES),
        _table("source", report.sources, ("images", *_SCORES)),
        _table("false positives", groups, _FALSE_POSITIVES),
        _table("by centre", {name: group.by_centre for name, group in groups.items()}, ()),
        _table("size", report.sizes, ()),
        _table("hulls", hulls, ()),
        f"Precision, recall and F1 are at IoU 0.5 and confidence {report.confidence:g}.\n"
        f"AP rule: {report.ap_rule}.",
    ]
    return "\n\n".join(filter(None, parts))


def _table(heading: str, rows: "Mapping[str, BaseModel]", fields: tuple[str, ...]) -> str:
    def cells(scores: dict[str, Any]) -> dict[str, object]:
        return {name: scores[name] and round(scores[name], 3) for name in fields or scores}

    return format_table([{heading: name, **cells(dict(row))} for name, row in rows.items()])
