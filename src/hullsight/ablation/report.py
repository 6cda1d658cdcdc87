"""An ablation's table as Markdown."""

import re
from collections.abc import Iterable, Sequence

from hullsight.ablation.slices import ALL
from hullsight.ablation.statistics import Difference, Score, Table
from hullsight.evaluation.image_matches import METRICS

TITLES = dict(zip(METRICS, ("precision", "recall", "F1", "mAP50", "mAP50-95"), strict=True))
_VERDICTS = {None: "unknown: one seed", False: "no", True: "yes"}


def as_markdown(table: Table) -> str:
    sizes = ["row", "seeds", "parameters", "GFLOPs"]
    scores = [
        [row.name, row.seeds, f"{row.parameters:,}", f"{row.gflops:.1f}"]
        + [_score(row.scores[ALL][metric]) for metric in METRICS]
        + [f"{row.frames_a_second:.0f}" if row.frames_a_second else ""]
        for row in table.rows
    ]
    differences = [
        [row.name, TITLES[metric], _interval(gap), _noise(gap), _VERDICTS[gap.exceeds_noise]]
        for row in table.rows
        for metric in ("map50", "map50_95")
        if (gap := row.scores[ALL][metric].difference)
    ]
    names = [name for name, count in table.ships.items() if count and name != ALL]
    sliced = [
        [row.name] + [_sliced(row.scores[name]["map50_95"]) for name in names] for row in table.rows
    ]
    parts = [
        "Per cent, as the mean and standard deviation over the seeds.",
        _grid([*sizes, *TITLES.values(), "frames/s"], scores),
        "Differences from the first row, with 95% paired bootstrap intervals over the images.",
        _grid(["row", "score", "difference", "seed noise", "exceeds both"], differences),
        "mAP50-95 by slice, with the number of its ships. Bold differences exceed both noises.",
        _grid(["row", *(f"{name} ({table.ships[name]})" for name in names)], sliced),
    ]
    if table.pending:
        parts.append(f"Runs still to be made: {len(table.pending)}.")
    return "\n\n".join(parts) + "\n"


def _score(score: Score) -> str:
    return f"{100 * score.mean:.1f}" + (
        "" if score.spread is None else f" ± {100 * score.spread:.1f}"
    )


def _interval(gap: Difference) -> str:
    return f"{100 * gap.value:+.1f} ({100 * gap.low:+.1f} to {100 * gap.high:+.1f})"


def _noise(gap: Difference) -> str:
    return "" if gap.seed_noise is None else f"{100 * gap.seed_noise:.1f}"


def _sliced(score: Score) -> str:
    if score.difference is None:
        return _score(score)
    return ("**{}**" if score.difference.exceeds_noise else "{}").format(
        _interval(score.difference)
    )


def _grid(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    # A row's name is the user's, and stays text.
    named = [
        [re.sub(r"[\\|*_<>\[\]`&]", r"\\\g<0>", " ".join(str(name).split())), *rest]
        for name, *rest in rows
    ]
    lines = [header, ["---"] * len(header), *named]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
